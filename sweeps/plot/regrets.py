"""Figures of the estimators' regrets."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from sweeps.analysis.columns import numbers
from sweeps.analysis.curves import largest
from sweeps.analysis.groups import Group
from sweeps.analysis.total_regret import estimator_names
from sweeps.plot.style import KEY, SERIES, log_axes, number, plain, symbols, title


def estimators(axes: Axes, group: Group) -> None:
    """Against n at the largest size, or against the size if there is only one n."""
    table = group.table.filter(np.isfinite(numbers(group.table, "pi_mse")))
    along, held = ("n", "size") if len(table["n"].unique()) > 1 else ("size", "n")
    level = numbers(table, held).max()
    table = table.filter(numbers(table, held) == level)
    for name, (colour, marker) in zip(estimator_names(table), SERIES, strict=False):
        _curve(axes, table, f"{name}_vs_pi", along, color=colour, marker=marker, label=plain(name))
        _curve(axes, table, f"{name}_vs_separable", along, color=colour, marker=marker, mfc="none", ls=":")
    axes.plot([], [], "o-", color=KEY, label="against PI")
    axes.plot([], [], "o:", color=KEY, mfc="none", label="against separable")
    if not any(
        np.size(line.get_xydata()) for line in axes.lines
    ):  # the usual limits of an empty axis include 0
        axes.set(xlim=(1, 10), ylim=(0.1, 10))
    names = {"n": "n", "size": symbols(group).size}
    log_axes(axes, f"${names[along]}$", "regret")
    axes.set_title(f"{title(group)}; ${names[held]} = {number(level)}$")
    axes.grid()


def _curve(axes: Axes, table: pa.Table, column: str, along: str, **style: Any) -> None:
    """Of several seeds' values it takes the largest."""
    rows = largest(table.filter(numbers(table, column) > 0), column, along)
    x, values, errors = (numbers(rows, name) for name in (along, column, f"{column}_error"))
    axes.errorbar(x, values, errors, lw=1, **style)
