# SPDX-License-Identifier: BSD-2-Clause
"""Has Spin search every state of each model/*.pml, as written and with a bug put in."""

import subprocess
from pathlib import Path

import pytest

MODELS = Path(__file__).resolve().parent / "model"
TWO_SLOTS = "SLOTS=2 MOVES=3"
THREE_SLOTS = "SLOTS=3 MOVES=2"
ONE_CPU = "CPUS=1 MOVES=2"
TWO_CPUS = "CPUS=2 MOVES=1"
LIVES = "LIVES=4"


def search(model, macros, directory):
    def run(*command):
        done = subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True)
        return done.stdout

    defines = [f"-D{macro}" for macro in macros.split()]
    run("spin", "-Pclang -E -x c", *defines, "-a", MODELS / f"{model}.pml")
    run("clang", "-w", "-DSAFETY", "pan.c", "-o", "pan")
    return run("./pan", "-n", "-w22")


@pytest.mark.parametrize(
    ("model", "macros"),
    [
        ("mappings", TWO_SLOTS),
        ("mappings", THREE_SLOTS),
        ("stacks", ONE_CPU),
        ("stacks", TWO_CPUS),
        ("kruiser", LIVES),
    ],
)
def test_holds(model, macros, tmp_path):
    report = search(model, macros, tmp_path)
    assert "errors: 0" in report
    assert "Search not completed" not in report
    assert "too small" not in report


@pytest.mark.parametrize(
    ("model", "macros"),
    [
        ("mappings", f"NO_RECHECK {TWO_SLOTS}"),
        ("mappings", f"NO_LOCK {TWO_SLOTS}"),
        ("mappings", f"NO_FENCE {TWO_SLOTS}"),
        ("mappings", f"ENTERED_FIRST {TWO_SLOTS}"),
        ("mappings", f"ONE_COUNT {TWO_SLOTS}"),
        ("mappings", f"EXIT_UNCOUNTED {TWO_SLOTS}"),
        ("stacks", f"NO_POP_COUNT {ONE_CPU}"),
        ("stacks", f"PLAIN_HEAD {ONE_CPU}"),
        ("stacks", f"GIVE_BACK_EARLY {ONE_CPU}"),
        ("stacks", f"DROP_DISPLACED {ONE_CPU}"),
        ("stacks", f"STORE_HEAD {ONE_CPU}"),
        ("stacks", f"KEEP_STALE {ONE_CPU}"),
        ("kruiser", f"PUBLISH_BEFORE_CANARIES {LIVES}"),
        ("kruiser", f"PUBLISH_BEFORE_ENTRY {LIVES}"),
        ("kruiser", f"ADD_AGAIN {LIVES}"),
        ("kruiser", f"NO_LAST_CHECK {LIVES}"),
        ("kruiser", f"REUSE_BEFORE_RETIRING {LIVES}"),
        ("kruiser", f"LATE_RECEIPT {LIVES}"),
        ("kruiser", f"FLAG_FOR_VERSION {LIVES}"),
        ("kruiser", f"NO_ENTRY_RECHECK {LIVES}"),
        ("kruiser", f"NO_DAMAGE_RECHECK {LIVES}"),
        ("kruiser", f"NO_CONFIRMATION {LIVES}"),
    ],
)
def test_finds_bug(model, macros, tmp_path):
    assert "assertion violated" in search(model, macros, tmp_path)
