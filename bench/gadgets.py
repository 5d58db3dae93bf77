# SPDX-License-Identifier: BSD-2-Clause
"""Counts a binary's gadgets with ROPgadget: all, and those that a permitted transfer can start."""

import argparse
import bisect
import subprocess
import sys
from collections.abc import Iterator


def output(*command: str) -> Iterator[str]:
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    except OSError as problem:
        sys.exit(f"gadgets: {command[0]}: {problem.strerror}")
    with process:
        yield from process.stdout or ()
    if process.returncode:
        sys.exit(f"gadgets: {command[0]} failed with status {process.returncode}")


def gadgets(binary: str) -> Iterator[tuple[int, str]]:
    # Without --all, one address would stand for every copy of a sequence.
    for line in output("ROPgadget", "--all", "--binary", binary):
        address, colon, instructions = line.rstrip().partition(" : ")
        if colon and address.startswith("0x"):
            yield int(address, 16), instructions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a kernel or a program that cfi-tables linked")
    parser.add_argument("--list", action="store_true", help="print the reachable gadgets too")
    arguments = parser.parse_args()

    # Starts and ends take turns, so an address is reachable if an odd number precede it.
    ranges = output("cfi-tables", "report", "--reachable", arguments.binary)
    bounds = [int(word, 16) for line in ranges for word in line.split()]
    found = list(gadgets(arguments.binary))
    reachable = [each for each in found if bisect.bisect_right(bounds, each[0]) % 2]

    if arguments.list:
        for address, instructions in sorted(reachable):
            print(f"{address:#x} : {instructions}")
    print(f"{'':10}{'addresses':>12}{'distinct':>12}")
    for name, some in ("all", found), ("reachable", reachable):
        addresses, distinct = {each[0] for each in some}, {each[1] for each in some}
        print(f"{name:10}{len(addresses):12,}{len(distinct):12,}")


if __name__ == "__main__":
    main()
