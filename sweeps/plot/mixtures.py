"""Figures of what is measured on a design's mixture."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from permmix._numerics.types import Floats
from sweeps.analysis.columns import column_type, numbers
from sweeps.analysis.groups import Group
from sweeps.plot.lines import Lines
from sweeps.plot.style import COLOURS, FAILED, KEY, log_axes, number, plain, symbols, title

_ORDERS = (1, 2, 4, 8)


def spectra(axes: Axes, group: Group) -> None:
    """−log(1 − λ) for a few eigenvalues at one n, each under its cap."""
    table, ns = group.table, numbers(group.table, "n")
    known = entry(table, "log_gaps", 0) < 0
    # The n with the most spectra, and of those the largest.
    levels, counts = np.unique(ns[known], return_counts=True)
    n = levels[counts == counts.max()][-1]
    table = table.filter(ns == n).sort_by("size")
    sizes = numbers(table, "size")
    leading = -entry(table, "log_gaps", 0)
    floor = leading[leading > 0].min() / 100
    for k, colour in zip(_ORDERS, COLOURS, strict=True):
        values, caps = -entry(table, "log_gaps", k - 1), entry(table, "partition_diameters", k - 1)
        if not (values > floor).any():
            continue
        axes.plot(sizes[values > floor], values[values > floor], "o", ms=3, color=colour, label=f"$k = {k}$")
        if (caps > 0).any():
            axes.plot(sizes, caps, "--", color=colour, lw=0.9, marker="_" if np.ptp(sizes) == 0 else "", ms=9)
    if (entry(table, "partition_diameters", 0) > 0).any():
        axes.plot([], [], "--", color=KEY, lw=0.9, label=r"cap, $\mathrm{D}_k(\mathcal{P})$")
    failed = (table["status"].to_numpy() == "failed") & table["log_gaps"].is_null().to_numpy()
    if failed.any():
        foot = np.full(failed.sum(), 0.02)
        axes.plot(sizes[failed], foot, transform=axes.get_xaxis_transform(), label="failed", **FAILED)
    log_axes(axes, f"${symbols(group).size}$", r"$-\log(1 - \lambda_{k+1})$")
    axes.set_title(f"{title(group)}; $n = {number(n)}$")
    axes.grid()


def divergence(axes: Axes, group: Group) -> None:
    label = r"$\log(1 + \chi^2(\mathbb{P}_n \Vert\, \mathbb{Q}_n))$"
    _bounded(Lines(axes, group), "log1p_chi2", label, "worst_upper", "class's upper bound")


def regret(axes: Axes, group: Group) -> None:
    label = (
        r"$\mathrm{MSE}(\theta, \hat\theta^{\mathrm{S}}) - \mathrm{MSE}(\theta, \hat\theta^{\mathrm{PI}})$"
    )
    _bounded(Lines(axes, group), "regret_gap", label, "regret_gap_bound", "upper bound")


def measure(axes: Axes, subject: tuple[Group, str]) -> None:
    """Any other column of numbers, on a log axis if it is positive."""
    group, column = subject
    lines, log_y = Lines(axes, group), not (numbers(group.table, column) <= 0).any()
    lines.points(column, log_y)
    lines.finish(column, plain(column), log_y)


def entry(table: pa.Table, column: str, index: int) -> Floats:
    """One place in a column of lists, NaN where there is none."""
    if not pa.types.is_list(column_type(table, column)):
        return np.full(len(table), np.nan)
    lists = table[column]
    long_enough = pc.if_else(pc.greater(pc.list_value_length(lists), index), lists, None)
    return numbers(pa.table({column: pc.list_element(long_enough, index)}), column)


def _bounded(lines: Lines, column: str, label: str, bound: str, bound_label: str) -> None:
    bounds = numbers(lines.group.table, bound)
    if (bounds > 0).any():
        lines.line(bounds, bound_label, ls="--", lw=0.9)
    lines.points(column)
    lines.finish(column, label)
