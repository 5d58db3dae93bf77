#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Load a guest in five ways at once, with every protection on, and judge what became of it.

docs/guests.md says what the image needs, and what fails the test.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
FEATURES = {"cfi_tables", "cfi_returns", "cfi_state", "rerand", "kaiser", "kruiser", "lxfi"}
WORKERS = ("network", "disk", "modules", "memory", "suites")
ALARMS = ("cfi.violations", "lxfi.violations", "kruiser.findings", "kruiser.lost")
PAGE = 4096
# Processes and cached files get their pages from this zone too. The kernel's count as wired.
PAGE_ALLOCATOR = "vm pgcache"
# One kind of memory leaks if it grows in every phase, and by this much in all.
STEADY_BYTES = 256 << 10
# Wired memory, less the buffer cache, may not grow by more than this in any manner.
WIRED_BYTES = 16 << 20
# For the boot, and for each phase's last rounds.
SPARE_SECONDS = 1200
# FreeBSD's pipe_overcommit tests ask for 10,000 pipes, which must leave the other workers some.
TUNABLES = ("kern.ipc.maxpipekva=512m", "kern.maxfiles=65536")


class Case(NamedTuple):
    result: str
    name: str
    reason: str = ""


@dataclass
class Phase:
    rounds: dict[str, int] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    sysctl: dict[str, int] = field(default_factory=dict)
    memory: Counter[str] = field(default_factory=Counter)
    moves: int = 0

    def read(self, kind: str, text: str) -> None:
        if kind == "worker":
            name, rounds, _ = text.split()
            self.rounds[name] = int(rounds)
        elif kind == "case":
            self.cases.append(Case(*text.split(maxsplit=2)))
        elif kind == "sysctl":
            self.sysctl = {k: int(v) for k, v in (word.split("=") for word in text.split())}
            self.memory["CFI's tables"] = self.sysctl["security.cfi.table_bytes"]
        elif kind == "malloc":
            for each in json.loads(text)["vmstat"]["malloc-statistics"]["memory"]:
                self.memory[f"malloc type {each['type'].strip()}"] += each["memory-use"]
        elif kind == "zones":
            for each in json.loads(text)["vmstat"]["memory-zone-statistics"]["zone"]:
                if each["name"] != PAGE_ALLOCATOR:
                    self.memory[f"zone {each['name']}"] += each["size"] * each["used"]
        elif kind == "rerand":
            self.moves = sum(each["moves"] for each in json.loads(text)["kldrerand"]["module"])

    def wired(self) -> int:
        return self.sysctl["vm.stats.vm.v_wire_count"] * PAGE - self.sysctl["vfs.bufspace"]

    def activity(self) -> dict[str, int]:
        """What counts from the boot, and has to rise in each phase."""
        wakeups = self.sysctl["vm.stats.vm.v_pdwakeups"]
        return {"no module moved": self.moves, "the page daemon never woke": wakeups}


def read_phases(lines: Iterable[str]) -> Iterator[Phase]:
    """Yield each phase as its last line arrives."""
    phase = Phase()
    for line in lines:
        kind, _, text = line.strip().partition(" ")
        if kind == "kernel":
            print(line.strip(), flush=True)
            if missing := FEATURES - set(text.split()):
                sys.exit(f"endure: the kernel lacks {', '.join(sorted(missing))}")
        phase.read(kind, text)
        if kind == "rerand":
            yield phase
            phase = Phase()


def faults(phase: Phase, before: Phase | None) -> Iterator[str]:
    for alarm in ALARMS:
        if count := phase.sysctl.get(f"security.{alarm}"):
            yield f"security.{alarm} is {count}"
    for name in WORKERS:
        if not phase.rounds.get(name):
            yield f"the {name} worker made no progress"
    if not phase.cases:
        yield "none of FreeBSD's tests ran"
    for complaint, count in phase.activity().items():
        if count <= (before.activity()[complaint] if before else 0):
            yield complaint


def judge(phases: list[Phase]) -> Iterator[str]:
    """The first phase fills the caches, so growth is counted from its end."""
    for number, (before, phase) in enumerate(zip([None, *phases], phases, strict=False), 1):
        yield from (f"phase {number}: {fault}" for fault in faults(phase, before))
    if not any(case.result == "passed" for phase in phases for case in phase.cases):
        yield "none of FreeBSD's tests passed"
    for name in phases[-1].memory:
        sizes = [phase.memory[name] for phase in phases]
        if all(a < b for a, b in pairwise(sizes)) and sizes[-1] - sizes[0] > STEADY_BYTES:
            yield f"{name} grew in every phase: {', '.join(map(str, sizes))} bytes"
    if (growth := phases[-1].wired() - phases[0].wired()) > WIRED_BYTES:
        yield f"wired memory grew by {growth >> 10} KiB"


def describe(number: int, phase: Phase) -> str:
    rounds = ", ".join(f"{count} {name}" for name, count in phase.rounds.items())
    results = ", ".join(f"{n} {r}" for r, n in Counter(c.result for c in phase.cases).items())
    failed = "".join(
        f"\n  {result}: {name}: {reason!r}"
        for result, name, reason in phase.cases
        if result in ("failed", "broken")
    )
    return (
        f"phase {number}: rounds: {rounds}; cases: {results}; "
        f"{phase.moves} moves so far; {phase.wired() >> 10} KiB wired{failed}"
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("image", type=Path)
    add("--seconds", type=int, default=3600, help="of load, in all")
    add("--phases", type=int, default=6, help="memory is measured after each")
    add("--cpus", type=int, default=4, help="of the guest")
    add("--memory", type=int, default=768, help="of the guest, in MiB")
    add("--period", type=int, default=20, help="milliseconds between a module's moves")
    add("--modules", default="nullfs fdescfs geom_zero if_disc cc_htcp", help="to load and unload")
    add("--suites", default="fifo file posixshm vfs kqueue vm kern", help="in /usr/tests/sys")
    add("--console", type=Path, default=Path("endurance.console"), help="the console's log")
    args = parser.parse_args()
    if args.phases < 3 or args.seconds < args.phases:
        parser.error("growth shows only over three phases or more, each of a second or more")
    return args


def main() -> None:
    args = arguments()
    settings = [args.phases, args.seconds // args.phases, args.period, args.modules, args.suites]
    command = [HERE.parents[1] / "release/adelie-vm", "run", "--image", args.image, "--monitor"]
    command += ["--cpus", args.cpus, "--memory", args.memory, "--device", "nvme"]
    command += ["--console", args.console, *(f"--set={tunable}" for tunable in TUNABLES)]
    command += ["--timeout", args.seconds + SPARE_SECONDS * args.phases]
    command += ["--", "sh", "-c", (HERE / "guest.sh").read_text(), "guest.sh", *settings]

    phases: list[Phase] = []
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, errors="replace") as guest:
        assert guest.stdout
        try:
            for phase in read_phases(guest.stdout):
                phases.append(phase)
                print(describe(len(phases), phase), flush=True)
            guest.wait()
        finally:
            guest.terminate()
    problems = list(judge(phases)) if len(phases) >= 3 else []
    if guest.returncode != 0 or len(phases) < args.phases:
        problems.append(f"adelie-vm exited with {guest.returncode} after {len(phases)} phases")
    if problems:
        sys.exit("\n".join(f"endure: {problem}" for problem in problems))
    print("passed")


if __name__ == "__main__":
    main()
