# SPDX-License-Identifier: BSD-2-Clause
"""Real programs behave the same hardened as plain, and their policy is complete and tight."""

import json
import shutil

import pytest
from programs import BUILD, PROGRAMS, run

TOOL = BUILD / "bin/cfi-tables"

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="the sources come from apt")


@pytest.fixture(
    scope="module",
    params=[pytest.param(p, id=p.name, marks=pytest.mark.xdist_group(p.name)) for p in PROGRAMS],
)
def program(request):
    return request.param


@pytest.fixture(scope="module")
def hardened(program, tmp_path_factory):
    return program.build([TOOL, "cc", "-O2"], tmp_path_factory.mktemp("hardened") / program.name)


def test_output_equals_a_plain_build(program, hardened, tmp_path):
    expected = program.exercise(program.build(["clang-19", "-O0"], tmp_path / "plain"))
    assert expected.endswith("done\n")
    # A violation aborts, which exercise() raises.
    assert program.exercise(hardened) == expected


def test_every_indirect_transfer_is_accounted_for(hardened):
    run([TOOL, "verify", hardened])


def test_policy_is_tighter_than_signatures(hardened):
    calls = json.loads(run([TOOL, "report", "--json", hardened]))["calls"]
    assert calls["sites"] > 10
    assert calls["mean_targets"] < calls["signature_mean_targets"]
