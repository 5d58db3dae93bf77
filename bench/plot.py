# SPDX-License-Identifier: BSD-2-Clause
"""Draws the operator's table: a panel for each group, and a bar for each kernel."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from results import GROUPS, SIZES, Column, Group, change


def panel(axes: Axes, group: Group, base: Column, others: list[Column]) -> None:
    height = 0.8 / len(others)
    for place, column in enumerate(others):
        ratios = [column.ratios(row, base) for row in group.rows]
        bars = axes.barh(
            [row - 0.4 + (place + 0.5) * height for row in range(len(ratios))],
            [middle - 1 for _, middle, _ in ratios],
            height,
            xerr=list(zip(*((mid - low, high - mid) for low, mid, high in ratios), strict=True)),
            error_kw={"linewidth": 0.8},
            label=column.name,
        )
        labels = [change(middle) for _, middle, _ in ratios]
        axes.bar_label(bars, labels, padding=3, fontsize=7)
    axes.set_yticks(range(len(group.rows)), list(group.rows.values()))
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(f"{group.title}, in {'bytes' if group is SIZES else base.unit}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)


def draw(columns: list[Column], path: Path) -> None:
    base, *others = columns
    figure = Figure((11, 6 + 2 * len(others)), layout="constrained")
    panels = figure.subplot_mosaic("ab;ac;de", height_ratios=(7, 5, 4))
    for axes, group in zip(panels.values(), GROUPS, strict=True):
        panel(axes, group, base, others)
    figure.suptitle(f"Cost over {base.name}: the median run, and the range of runs")
    figure.legend(*panels["a"].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(path, dpi=120)
