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
    "jump form": [str(BUILD / "bin/cfi-tables"), "cc", "--returns=jump", "-O2"],
}


def seconds(program: Program, binary: Path, rounds: int) -> float:
    """User and system time together: their sum is exact, and their split is only sampled."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program.exercise(binary, rounds)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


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

    # A machine's speed drifts, so each run is compared with the plain one of its turn.
    for _ in range(runs):
        for name, samples in times.items():
            samples.append(seconds(program, binaries[name], rounds))
    for name, samples in times.items():
        ratios = [ours / plain for ours, plain in zip(samples, times["plain"], strict=True)]
        figures = statistics.median(samples), *statistics.quantiles(ratios)
        print(f"{program.name:8}{name:12}" + "".join(f"{each:8.3f}" for each in figures))
    report = run([COMPILERS["cfi-tables"][0], "report", "--json", binaries["cfi-tables"]])
    calls, returns = (json.loads(report)[part] for part in ("calls", "returns"))
    print(
        f"{program.name:8}mean targets at {calls['sites']} call sites: "
        f"{calls['mean_targets']:.1f}; by signature {calls['signature_mean_targets']:.1f}; "
        f"per return {returns['mean_targets']:.0f}"
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=positive, default=41, help="timed runs of each build")
    parser.add_argument("--rounds", type=positive, default=1, help="workload rounds in a run")
    args = parser.parse_args()
    if args.runs < 2:
        parser.error("quartiles need at least two runs")
    print(f"{'':20}{'seconds':>8}{'quartiles of the ratio':>24}")
    for program in PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            compare(program, Path(scratch), args.runs, args.rounds)


if __name__ == "__main__":
    main()
