# SPDX-License-Identifier: BSD-2-Clause
"""However a pointer travels, its call is allowed, and a decoy of the same type is not.

PROPERTY_SEEDS=N tries more random programs than the usual few.
"""

import os
import random
import signal
import subprocess
from pathlib import Path

import pytest
from generator import CARRIERS, random_chains, shortest_chains, write_program

TOOL = Path(os.environ.get("BUILD", Path(__file__).parents[2] / "build")) / "bin/cfi-tables"
SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", 6)))

each_level = pytest.mark.parametrize("level", ["-O0", "-O2"])


def check(chains, rng, level, directory, *options):
    program = directory / "program"
    sources = write_program(chains, rng, directory)
    subprocess.run(
        [TOOL, "cc", *options, level, "-w", "-fno-strict-aliasing", *sources, "-o", program],
        check=True,
    )
    subprocess.run([TOOL, "verify", program], check=True)
    symbols = subprocess.check_output(["nm", "--defined-only", program], text=True)
    address = {line.split()[2]: int(line.split()[0], 16) for line in symbols.splitlines()}

    def run(n, skew):
        return subprocess.run([program, str(n), str(skew)], capture_output=True, text=True)

    problems = []
    for n, chain in enumerate(chains):
        name = f"chain {n}, {' '.join(map(str, chain))}"
        legal = run(n, 0)
        stray = run(n, address[f"decoy{n}"] - address[f"target{n}"])
        if legal.returncode != 0:
            problems.append(f"unsound: {name}: status {legal.returncode} {legal.stderr[:80]!r}")
        elif stray.returncode != -signal.SIGABRT or "may not reach" not in stray.stderr:
            problems.append(f"imprecise: {name}: status {stray.returncode}")
    assert not problems, "\n".join([f"in {directory}:", *problems])


@each_level
@pytest.mark.parametrize("carrier", CARRIERS)
def test_each_kind_alone(carrier, level, tmp_path):
    check(shortest_chains(carrier), random.Random(carrier), level, tmp_path)


@each_level
def test_each_kind_under_the_kernels_rule(level, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("typed-words\n")
    chains = [chain for chain in shortest_chains("fn") if not chain[-1].kind.untyped]
    check(chains, random.Random(0), level, tmp_path, f"--rules={rules}")


@each_level
@pytest.mark.parametrize("seed", SEEDS)
def test_random_chains(seed, level, tmp_path):
    rng = random.Random(seed)
    check(random_chains(rng, 20), rng, level, tmp_path)
