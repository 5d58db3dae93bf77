# SPDX-License-Identifier: BSD-2-Clause
"""Times Lua and SQLite built plain, with clang's kCFI, and with cfi-tables."""

import argparse
import json
import resource
import statistics
import tempfile
from pathlib import Path

from programs import BUILD, PROGRAMS, Program, run

COMPILERS = {
    "plain": ["clang-19", "-O2"],
    "kCFI": ["clang-19", "-O2", "-fsanitize=kcfi"],
    "calls alone": [str(BUILD / "bin/cfi-tables"), "cc", "--returns=unchecked", "-O2"],
    "cfi-tables": [str(BUILD / "bin/cfi-tables"), "cc", "-O2"],
}


def user_seconds(program: Program, binary: Path, rounds: int) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    program.exercise(binary, rounds)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def compare(program: Program, scratch: Path, runs: int, rounds: int) -> None:
    binaries = {name: program.build(cc, scratch / name) for name, cc in COMPILERS.items()}
    expected = program.exercise(binaries["plain"])
    times: dict[str, list[float]] = {}
    for name, binary in binaries.items():
        try:
            if program.exercise(binary) != expected:
                raise RuntimeError("its output differs from the plain build's")
            times[name] = []
        except RuntimeError as problem:
            # kCFI stops a program that calls a function through another type.
            print(f"{program.name:8}{name:12}fails: {str(problem).splitlines()[0].rstrip(':')}")

    # Taking turns spreads the machine's noise over all the builds.
    for _ in range(runs):
        for name, samples in times.items():
            samples.append(user_seconds(program, binaries[name], rounds))
    for name, samples in times.items():
        median = statistics.median(samples)
        print(
            f"{program.name:8}{name:12}{median:8.3f}{min(samples):8.3f}{max(samples):8.3f}"
            f"{median / statistics.median(times['plain']):8.3f}"
        )
    report = run([COMPILERS["cfi-tables"][0], "report", "--json", binaries["cfi-tables"]])
    calls = json.loads(report)["calls"]
    print(
        f"{program.name:8}mean targets at {calls['sites']} call sites: "
        f"{calls['mean_targets']:.1f}; by signature {calls['signature_mean_targets']:.1f}"
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=positive, default=9, help="timed runs of each build")
    parser.add_argument("--rounds", type=positive, default=5, help="workload rounds in a run")
    args = parser.parse_args()
    print(f"{'user seconds':20}{'median':>8}{'least':>8}{'most':>8}{'ratio':>8}")
    for program in PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            compare(program, Path(scratch), args.runs, args.rounds)


if __name__ == "__main__":
    main()
