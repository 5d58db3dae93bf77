# SPDX-License-Identifier: BSD-2-Clause
"""Counts the instructions of a null ioctl into a module, for each way of building it.

Every image needs the program in bench/guest and the modules in bench/null. What moving adds
is given as a share of the baseline's count, so that the other protections are left out of it.
The counts say nothing of cache, TLB or branch predictor costs.
"""

import argparse
import subprocess
from pathlib import Path

VM = Path(__file__).resolve().parents[1] / "release/adelie-vm"
MEASURE = """
for kind; do
    kldload null_$kind
    [ $kind = pinned ] || kldrerand enable null_$kind
    /usr/libexec/adelie/syscalls -i /dev/nullioctl
    kldunload null_$kind
done
"""
KINDS = {"pinned": "pinned", "wrappers": "wrappers", "full": "stacks and keys"}


def count(image: Path, kinds: list[str]) -> list[int]:
    command = ["sh", "-ec", MEASURE, "sh", *kinds]
    done = subprocess.run(
        [VM, "run", "--image", image, "--count-instructions", "--", *command],
        stdout=subprocess.PIPE,
    )
    if done.returncode != 0:
        raise SystemExit(f"{image}: the benchmark failed")
    return [int(line.split()[1]) for line in done.stdout.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="an image with GENERIC")
    parser.add_argument("images", type=Path, nargs="+", help="images with options RERAND")
    args = parser.parse_args()
    (base,) = count(args.baseline, ["pinned"])
    print(f"{args.baseline.stem:32}{base:6}")
    for image in args.images:
        counts = count(image, list(KINDS))
        for name, n in zip(KINDS.values(), counts, strict=True):
            more = n - counts[0]
            print(f"{image.stem:16}{name:16}{n:6}{more:+6}{more / base:8.1%}")


if __name__ == "__main__":
    main()
