# SPDX-License-Identifier: BSD-2-Clause
"""Counts the instructions that one move of a module adds to a guest.

The image needs the programs in bench/guest. The guest has one CPU, so the counts leave out
the other CPUs' part in a shootdown, and they say nothing of refilling the TLB.
"""

import argparse
import subprocess
from pathlib import Path

VM = Path(__file__).resolve().parents[1] / "release/adelie-vm"
SCRIPT = 'kldload -n "$@" && /usr/libexec/adelie/moves "$@"'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("modules", nargs="+")
    args = parser.parse_args()
    guest = ["sh", "-c", SCRIPT, "sh", *args.modules]
    done = subprocess.run([VM, "run", "--image", args.image, "--count-instructions", "--", *guest])
    if done.returncode != 0:
        raise SystemExit(f"{args.image}: the benchmark failed")


if __name__ == "__main__":
    main()
