# SPDX-License-Identifier: BSD-2-Clause
"""Runs a benchmark's script in a guest that counts instructions."""

import subprocess
from pathlib import Path

VM = Path(__file__).resolve().parents[1] / "release/adelie-vm"


def counts(image: Path, script: str, *options: str) -> dict[str, int]:
    """Each line that the script prints is a name and a number."""
    runner = [str(VM), "run", f"--image={image}", "--count-instructions", *options]
    done = subprocess.run([*runner, "--", "sh", "-c", script], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{image}: the benchmark failed")
    return {name: int(n) for name, n in map(str.split, done.stdout.strip().splitlines())}
