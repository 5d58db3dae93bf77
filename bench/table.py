# SPDX-License-Identifier: BSD-2-Clause
"""Makes the operator's table and its plot: what each kernel costs, beside the first.

Each image needs the programs in bench/guest, zpool(8), and the modules nullfs and zfs. With
RERAND it also needs kldrerand, and if_em as a module, which then moves. docs/figures.md describes
the workloads. Counts of instructions say nothing of cache, TLB or branch predictor costs.
"""

import argparse
import json
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from guests import PROGRAMS, measure
from plot import draw
from results import GROUPS, ROWS, Column, markdown

WORKLOADS = Path(__file__).with_name("workloads.sh")


@dataclass
class Guest:
    column: Column
    image: Path
    tunables: list[str]


def guest(argument: str, unit: str) -> Guest:
    found = re.fullmatch(r"(\w[\w +.-]*)=([^,]+)((?:,[^,=]+=[^,]*)*)", argument)
    if not found:
        raise ValueError("expected NAME=IMAGE[,TUNABLE=VALUE]..., or an earlier table.json")
    if not Path(found[2]).is_file():
        raise ValueError("no such image")
    return Guest(Column(found[1], unit), Path(found[2]), found[3].split(",")[1:])


def earlier(path: Path, unit: str) -> list[Column]:
    try:
        columns = [Column(**each) for each in json.loads(path.read_text())["columns"]]
        units = {column.unit for column in columns for row in ROWS if column.median(row)}
    except (KeyError, TypeError, ValueError):
        raise ValueError("not a table.json with these workloads; measure its images anew") from None
    if units != {unit}:
        raise ValueError(f"its figures are not {unit}; see --wall-time")
    return columns


def as_json(columns: list[Column]) -> str:
    base = columns[0]
    ratios = {c.name: {row: c.ratios(row, base)[1] for row in ROWS} for c in columns}
    means = {c.name: {g.title: c.mean(g, base) for g in GROUPS if g.averaged} for c in columns}
    whole = {"ratios": ratios, "means": means, "columns": list(map(asdict, columns))}
    return json.dumps(whole, indent=1) + "\n"


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "kernels",
        nargs="+",
        metavar="NAME=IMAGE",
        help="any ,TUNABLE=VALUE may follow; or an earlier table.json, whose columns are kept",
    )
    add("-o", dest="output", type=Path, required=True, help="where table.md, .json and .png go")
    add("--runs", type=int, default=3, help="of each workload in a boot; default: %(default)s")
    add("--boots", type=int, default=1, help="of each image, in turns; default: %(default)s")
    add("--wall-time", action="store_true", help="measure time, under bhyve on FreeBSD")
    add("--cpus", type=int, default=1, help="with --wall-time; default: %(default)s")
    add("--backend", choices=("bhyve", "qemu"), help="with --wall-time; default: adelie-vm's")
    return parser


def main() -> None:
    parser = options()
    args = parser.parse_args()
    if min(args.runs, args.boots, args.cpus) < 1:
        parser.error("--runs, --boots and --cpus must be at least 1")
    unit = "nanoseconds" if args.wall_time else "instructions"
    backend = args.backend or (None if args.wall_time else "qemu")
    machine = ["--device=nvme", f"--cpus={args.cpus}", *[f"--backend={backend}"] * bool(backend)]
    machine += ["--count-instructions"] * (not args.wall_time)

    columns: list[Column] = []
    guests: list[Guest] = []
    for argument in args.kernels:
        try:
            if argument.endswith(".json"):
                columns += earlier(Path(argument), unit)
            else:
                guests.append(guest(argument, unit))
                columns.append(guests[-1].column)
        except (OSError, ValueError) as problem:
            parser.error(f"{argument}: {problem}")
    if len({column.name for column in columns}) < len(columns):
        parser.error("each kernel needs a name of its own")
    try:
        args.output.mkdir(parents=True, exist_ok=True)
    except OSError as problem:
        parser.error(f"-o: {problem}")

    script = f"unit={unit} runs={args.runs} programs={PROGRAMS}\n{WORKLOADS.read_text()}"
    # A machine's speed drifts, so the images take turns.
    for each in guests * args.boots:
        print(f"booting {each.column.name}", file=sys.stderr, flush=True)
        settings = (f"--set={tunable}" for tunable in each.tunables)
        try:
            each.column.add(measure(each.image, script, *machine, *settings))
        except ValueError as problem:
            raise SystemExit(f"{each.image}: {problem}") from None
        # A later failure then loses nothing.
        (args.output / "table.json").write_text(as_json([c for c in columns if c.runs]))

    (args.output / "table.json").write_text(as_json(columns))
    (args.output / "table.md").write_text(markdown(columns))
    if len(columns) > 1:
        draw(columns, args.output / "table.png")
    print(markdown(columns), end="")


if __name__ == "__main__":
    main()
