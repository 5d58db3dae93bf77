# SPDX-License-Identifier: BSD-2-Clause
"""The operator's table: its rows, their statistics, and its Markdown."""

import statistics
from dataclasses import dataclass, field

from guests import Samples

UNITS = ("instructions", "nanoseconds")


@dataclass(frozen=True)
class Group:
    title: str
    # What the guest calls each row, and what the table does.
    rows: dict[str, str]
    averaged: bool = False


_CALLS = "null-call read write open-close pipe context-switch fork exec mmap-fault tcp-loopback"
SYSTEM_CALLS = Group("system calls", {name: name for name in _CALLS.split()}, averaged=True)
APPLICATIONS = Group(
    "applications",
    {
        "sqlite": "SQLite",
        "build": "parallel build",
        "ufs": "files on UFS",
        "zfs": "files on ZFS",
        "http": "HTTP server",
        "tcp": "TCP through if_em",
        "udp": "small UDP through if_em",
    },
    averaged=True,
)
# Never choose what to inline, or tune anything else, from a profile of these.
UNTUNED = Group(
    "other work",
    {
        "tmpfs": "files on tmpfs",
        "walk": "listing a tree",
        "local": "local sockets",
        "tcp6": "TCP over IPv6",
        "raw": "raw NVMe reads",
    },
    averaged=True,
)
LOADING = Group(
    "boot and kldload",
    {
        "boot": "boot",
        "kldload-nullfs": "nullfs",
        "kldload-zfs": "zfs",
        "kldload-beside-zfs": "nullfs, beside zfs",
    },
)
SIZES = Group(
    "sizes",
    {"memory": "memory after boot", "kernel-loaded": "kernel, loaded", "kernel-file": "its file"},
)
GROUPS = (SYSTEM_CALLS, APPLICATIONS, UNTUNED, LOADING, SIZES)
ROWS = [row for group in GROUPS for row in group.rows]


@dataclass
class Column:
    """One kernel's runs. Where the kernel's part is sampled, that is given for each."""

    name: str
    unit: str
    runs: dict[str, list[float]] = field(default_factory=dict)
    in_kernel: dict[str, list[float]] = field(default_factory=dict)

    def add(self, boot: Samples) -> None:
        if missing := [row for row in [*ROWS, "tsc-hertz"] if row not in boot]:
            raise ValueError(f"no figure for {', '.join(missing)}; install bench/guest anew")
        for row in ROWS:
            # These are in the time-stamp counter's own steps.
            timed = row in SYSTEM_CALLS.rows and self.unit == "nanoseconds"
            scale = 1e9 / boot["tsc-hertz"][0][0] if timed else 1
            for total, *kernel in boot[row]:
                if total <= 0:
                    raise ValueError(f"{row} took {total:g} {self.unit}")
                self.runs.setdefault(row, []).append(total * scale)
                if kernel and self.unit == "instructions":
                    self.in_kernel.setdefault(row, []).append(kernel[0])

    def median(self, row: str) -> float:
        return statistics.median(self.runs[row])

    def ratios(self, row: str, base: "Column") -> tuple[float, float, float]:
        """The least, median and greatest run, over the baseline's median."""
        runs, over = self.runs[row], base.median(row)
        return min(runs) / over, self.median(row) / over, max(runs) / over

    def mean(self, group: Group, base: "Column") -> float:
        return statistics.geometric_mean(self.ratios(row, base)[1] for row in group.rows)

    def kernel_share(self, row: str) -> float:
        return min(1, sum(self.in_kernel[row]) / sum(self.runs[row]))


def amount(value: float, unit: str) -> str:
    if unit == "bytes":
        return f"{value / 2**20:.1f} MiB"
    if unit == "nanoseconds":
        return f"{value:,.0f} ns" if value < 1e7 else f"{value / 1e6:,.0f} ms"
    return f"{value:,.0f}" if value < 1e6 else f"{value / 1e6:,.1f} M"


def change(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if ratio < 2 else f"{ratio:.1f} times"


def cell(column: Column, base: Column, group: Group, row: str) -> str:
    low, middle, high = column.ratios(row, base)
    if group is SIZES:
        text = amount(column.median(row), "bytes")
    elif column is base:
        text = amount(column.median(row), column.unit)
    else:
        text = change(middle)
    spread = f"{(high - low) / 2 / middle:.1%}"
    return text if spread == "0.0%" else f"{text} ±{spread}"


def markdown(columns: list[Column]) -> str:
    """A table for each group. The first column is the baseline."""
    base, *others = columns
    tables = []
    for group in GROUPS:
        shares = group in (APPLICATIONS, UNTUNED) and base.unit == "instructions"
        title = group.title if group is SIZES else f"{group.title}, in {base.unit}"
        lines = [[title, *["in the kernel"] * shares, *(column.name for column in columns)]]
        lines += [["---"] * len(lines[0])]
        for row, label in group.rows.items():
            share = [f"{base.kernel_share(row):.0%}"] if shares else []
            lines += [[label, *share, *(cell(column, base, group, row) for column in columns)]]
        if group.averaged:
            means = (change(column.mean(group, base)) for column in others)
            lines += [["geometric mean", *[""] * (1 + shares), *means]]
        tables.append("".join(f"| {' | '.join(line)} |\n" for line in lines))
    return "\n".join(tables)
