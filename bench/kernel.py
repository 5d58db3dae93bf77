# SPDX-License-Identifier: BSD-2-Clause
"""Counts the instructions of the system-call set in guests, each beside the first.

Every image needs the program in bench/guest. The counts say nothing of cache, TLB or
branch predictor costs.
"""

import argparse
import statistics
from pathlib import Path

from counting import counts

PROGRAM = "/usr/libexec/adelie/syscalls"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="an image with GENERIC")
    parser.add_argument("images", type=Path, nargs="+")
    args = parser.parse_args()
    base = counts(args.baseline, PROGRAM)
    others = [counts(image, PROGRAM) for image in args.images]

    print(f"{'':16}{args.baseline.stem:>10}", *(f"{i.stem:>18}" for i in args.images))
    for name, n in base.items():
        print(f"{name:16}{n:10}", *(f"{o[name]:10}{o[name] / n:8.3f}" for o in others))
    means = (statistics.geometric_mean(o[name] / n for name, n in base.items()) for o in others)
    print(f"{'geometric mean':26}", *(f"{mean:18.3f}" for mean in means))


if __name__ == "__main__":
    main()
