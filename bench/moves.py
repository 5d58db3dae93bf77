# SPDX-License-Identifier: BSD-2-Clause
"""Counts the instructions that one move of a module adds to a guest.

The image needs the programs in bench/guest. The guest has one CPU, so the counts leave out
the other CPUs' part in a shootdown, and they say nothing of refilling the TLB.
"""

import argparse
import shlex
from pathlib import Path

from guests import PROGRAMS, counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("modules", nargs="+")
    args = parser.parse_args()
    modules = shlex.join(args.modules)
    for name, n in counts(args.image, f"kldload -n {modules}; {PROGRAMS}/moves {modules}").items():
        print(name, n)


if __name__ == "__main__":
    main()
