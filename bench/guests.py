# SPDX-License-Identifier: BSD-2-Clause
"""Runs a benchmark's script in a guest, and reads the figures that it prints."""

import math
import subprocess
from pathlib import Path

VM = Path(__file__).resolve().parents[1] / "release/adelie-vm"
PROGRAMS = "/usr/libexec/adelie"

# For each name, the numbers on each of its lines.
Samples = dict[str, list[list[float]]]


def parse(output: str) -> Samples:
    """Each line is a name and some numbers. Raises ValueError for any other."""
    samples: Samples = {}
    for name, *words in filter(None, map(str.split, output.splitlines())):
        try:
            numbers = list(map(float, words))
        except ValueError:
            numbers = []
        if not numbers or not all(map(math.isfinite, numbers)):
            raise ValueError(f"expected a name and numbers, not {' '.join([name, *words])!r}")
        samples.setdefault(name, []).append(numbers)
    return samples


def measure(image: Path, script: str, *options: str) -> Samples:
    """Boot once, with options for adelie-vm. The script stops at its first failure."""
    command = [str(VM), "run", f"--image={image}", *options, "--", "sh", "-ec", script]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}{image}: the benchmark failed")
    try:
        return parse(done.stdout)
    except ValueError as problem:
        raise SystemExit(f"{image}: {problem}") from None


def counts(image: Path, script: str, *options: str) -> dict[str, int]:
    """The first number for each name, from a guest that counts instructions."""
    samples = measure(image, script, "--count-instructions", *options)
    return {name: int(lines[0][0]) for name, lines in samples.items()}
