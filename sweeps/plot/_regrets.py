"""The figure of the estimators' regrets."""

from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from sweeps.analysis.columns import numbers, size_column
from sweeps.analysis.curves import largest
from sweeps.analysis.total_regret import estimator_names
from sweeps.plot._labels import as_text, number, size_label, size_symbol
from sweeps.plot._plot import Plot, open_plot
from sweeps.plot._selection import NothingToDrawError, Ns, Variant, choose, drawable
from sweeps.plot._style import MARKERS

_ORACLES: dict[str, tuple[str, dict[str, Any]]] = {
    "vs_pi": ("against PI", {"linestyle": "-"}),
    "vs_separable": ("against separable", {"linestyle": ":", "markerfacecolor": "white"}),
}


def estimators(
    table: Any,
    column: str | None = None,
    *,
    ax: Axes | None = None,
    n: Ns = None,
    variant: Variant = None,
    legend: bool = True,
    **kwargs: Any,
) -> Axes:
    """Draw each estimator's regret against the permutation-invariant and the separable oracle.

    The x axis is n, at the largest size, or the size if there is only one n. Bars are standard errors.
    A regret that is not positive is left out, and of several seeds' values the largest is drawn.

    Parameters
    ----------
    table : pyarrow.Table, pandas.DataFrame or dict
        A sweep's table, or any part of it.
    column : {"vs_pi", "vs_separable"}, optional
        The one regret to draw. By default, both.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.
    n : int or list of int, optional
        The n to draw. By default, all.
    variant : dict, optional
        Values of settings that single out the rows to draw, such as {"design": "uniform"}.
    legend : bool, default True
        Whether to add a legend.
    **kwargs : dict
        Keywords of `Axes.plot`. A `label` starts each of this call's legend entries.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> table = {"size": [2, 2], "n": [10, 100], "pi_mse": [5, 57],
    ...          "npmle_vs_pi": [2.1, 4.2], "npmle_vs_separable": [1.7, 3.8]}
    >>> sweeps.plot.estimators(table, "vs_pi").get_xlabel()
    '$n$'
    """
    if column is not None and column not in _ORACLES:
        raise ValueError(f"column must be 'vs_pi' or 'vs_separable', not {column!r}.")
    group = choose(table, ["pi_mse"], variant, n)
    rows = group.table.filter(np.isfinite(drawable(group.table, "pi_mse")))
    if not (names := estimator_names(rows)):
        raise NothingToDrawError("The table has no columns from the measure `estimators`.")
    sizes, ns = numbers(rows, size_column(rows)), numbers(rows, "n")
    if np.ptp(ns) == 0:
        along, fixed = size_column(rows), [f"$n = {number(ns[0])}$"]
    elif np.ptp(ns[sizes == sizes.max()]) > 0:
        along, fixed = "n", [f"${size_symbol(group)} = {number(sizes.max())}$"]
        rows = rows.filter(sizes == sizes.max())
    else:  # scattered points
        along, fixed = "n", ["largest regret at each $n$"]
    oracles = _ORACLES if column is None else {column: _ORACLES[column]}
    with open_plot(ax, group, along, legend, kwargs) as plot:
        plot.description += fixed
        for name, colour, marker in zip(names, plot.colours(len(names)), cycle(MARKERS), strict=False):
            plot.series_key(as_text(name), color=colour, marker=marker)
            for oracle, (_, style) in oracles.items():
                _draw_regret(plot, rows, f"{name}_{oracle}", along, color=colour, marker=marker, **style)
        for label, style in oracles.values():
            plot.key(label, marker="o", **style)
        return plot.finish("$n$" if along == "n" else size_label(group), "regret")


def _draw_regret(plot: Plot, table: pa.Table, column: str, along: str, **style: Any) -> None:
    rows = largest(table.filter(numbers(table, column) > 0), column, along)
    x, values, errors = (numbers(rows, name) for name in (along, column, f"{column}_error"))
    plot.line(x, values, linewidth=plot.scale, **style)
    if len(x):
        plot.ax.vlines(x, values - errors, values + errors, colors=[style["color"]], linewidth=plot.scale)
