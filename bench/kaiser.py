# SPDX-License-Identifier: BSD-2-Clause
"""Counts the instructions of a null system call and of compute-bound programs, in guests.

GENERIC runs without and with vm.pmap.pti, and then a kernel with only "options KAISER". Each
image needs the programs in bench/guest. The counts say nothing of what a switch of page tables
costs the TLB.
"""

import argparse
from pathlib import Path

from guests import PROGRAMS, counts

COMMANDS = {
    "awk": "awk 'BEGIN { for (i = 0; i < 1000000; i++) sum += i * i % 7 }'",
    "bc": "bc -lq -e 'scale = 1500; x = 4 * a(1)' -e quit",
    "bzip2": "bzip2 -fk /tmp/input",
    "sha512": "sha512 -qc $(sha512 -q /tmp/input) $(jot -b /tmp/input 16)",
    "xz": "xz -fk -3 -T1 /tmp/input",
}


def count(image: Path, *options: str) -> dict[str, int]:
    # The first run of each reads its files from the disk.
    script = ["jot 200000 >/tmp/input", f"{PROGRAMS}/syscalls | grep null-call"]
    for name, command in COMMANDS.items():
        script += [f"{command} >/dev/null", f"printf '{name} '"]
        script += [f"{PROGRAMS}/meter instructions {command}"]
    return counts(image, "; ".join(script), *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generic", type=Path, help="an image with GENERIC")
    parser.add_argument("kaiser", type=Path, help="an image with options KAISER")
    args = parser.parse_args()
    base = count(args.generic, "--set=vm.pmap.pti=0")
    others = [count(args.generic, "--set=vm.pmap.pti=1"), count(args.kaiser)]

    print(f"{'':10}{'GENERIC':>12}{'vm.pmap.pti=1':>22}{'KAISER':>22}")
    for name, n in base.items():
        print(f"{name:10}{n:12}", *(f"{o[name]:11}{o[name] / n - 1:+10.3%}" for o in others))


if __name__ == "__main__":
    main()
