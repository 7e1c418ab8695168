"""Figures of how the worst case over a class grows with the size."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from permmix.bounds import permutation_bound
from sweeps.analysis.columns import as_table, numbers, size_column
from sweeps.analysis.curves import curves, evenly_spaced
from sweeps.analysis.elbows import local_exponents
from sweeps.analysis.transitions import Regimes, Transitions
from sweeps.plot._labels import column_label, number, size_label, size_symbol, symbols
from sweeps.plot._lines import Lines, few, open_lines
from sweeps.plot._plot import open_plot
from sweeps.plot._rates import predicted_elbows
from sweeps.plot._selection import NothingToDrawError, Ns, Variant, choose, drawable
from sweeps.plot._style import NEUTRAL

# Choices of appearance, all safe to change.
_NEAR_CEILING = 0.9  # the ceiling is drawn once the upper bound reaches this share of it
_ENLARGED_RANGE = 100  # the factor that the enlarged values span
_MAX_ELBOWS, _MAX_COLLAPSED_CURVES = 100, 12


def bracket(
    table: Any,
    column: str = "worst",
    *,
    ax: Axes | None = None,
    n: Ns = None,
    variant: Variant = None,
    legend: bool = True,
    **kwargs: Any,
) -> Axes:
    """Draw the lower and upper bound on the worst case V* against the size, with a band between them.

    A dotted line marks the ceiling log(nⁿ/n!) where the upper bound comes near it.

    Parameters
    ----------
    table : pyarrow.Table, pandas.DataFrame or dict
        A sweep's table, or any part of it.
    column : str, default "worst"
        The bracket, whose ends are the columns with the suffixes `_lower` and `_upper`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.
    n : int or list of int, optional
        The n to draw. By default, up to four of the table's.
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
    >>> size, n = np.tile([1.0, 2, 4, 8, 16], 2), np.repeat([100, 10**6], 5)
    >>> lower = np.minimum(size**2, size * np.sqrt(np.log(n)))
    >>> table = {"size": size, "n": n, "worst_lower": lower, "worst_upper": 3 * lower}
    >>> sweeps.plot.bracket(table, n=100).get_ylabel()
    '$V^*$'
    """
    table = as_table(table)
    if f"{column}_lower" not in table.column_names:
        column = column.removesuffix("_lower").removesuffix("_upper")
    group = choose(table, [f"{column}_lower", f"{column}_upper"], variant, n)
    lower, upper = drawable(group.table, f"{column}_lower"), numbers(group.table, f"{column}_upper")
    upper[upper > 1e100] = np.nan
    log_y = not (lower < 0).any()
    with open_lines(ax, group, n, legend, kwargs, bracket=column) as lines:
        lines.bound(lower, "lower bound", is_upper=False, log_y=log_y)
        lines.bound(upper, "upper bound", is_upper=True, log_y=log_y)
        for series in lines.series:
            (x, low), (_, high) = lines.envelope(series, lower, np.fmin), lines.envelope(series, upper)
            low = np.where(low > 0, low, np.nan) if log_y else low
            lines.plot.band(x, low, high, series.colour)
            if len(x) == 1:
                lines.plot.ax.vlines(x, low, high, colors=[series.colour], linewidth=0.6)
        if column == "worst" and not lines.against_n:
            _draw_ceilings(lines)
        return lines.finish(f"{column}_lower", column_label(column), log_y, empty_corner=True)


def enlarged_bracket(table: pa.Table, *, ax: Axes, legend: bool) -> Axes:
    """The report's second panel of `bracket`: the largest values, if they take a small part of the first."""
    lower, sizes = drawable(table, "worst_lower"), numbers(table, size_column(table))
    largest = table.filter(sizes >= sizes[lower >= np.nanmax(lower) / _ENLARGED_RANGE].min())
    if len(largest) >= len(table) * 2 / 3:
        raise NothingToDrawError("The largest values already fill the figure.")
    bracket(largest, ax=ax, legend=legend)
    ax.title.set_text("the largest values, enlarged")
    return ax


def exponents(
    table: Any,
    column: str = "worst_lower",
    *,
    ax: Axes | None = None,
    n: Ns = None,
    variant: Variant = None,
    legend: bool = True,
    **kwargs: Any,
) -> Axes:
    """Draw the local growth exponent, the slope of log value against log size, with its error as a band.

    Dotted lines mark the slopes of the three regimes, as measured at the largest n drawn.

    Parameters
    ----------
    table : pyarrow.Table, pandas.DataFrame or dict
        A sweep's table, or any part of it.
    column : str, default "worst_lower"
        The column whose growth is drawn.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.
    n : int or list of int, optional
        The n to draw. By default, up to four of the table's.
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
    >>> size, n = np.tile([1.0, 2, 4, 8, 16], 2), np.repeat([100, 10**6], 5)
    >>> lower = np.minimum(size**2, size * np.sqrt(np.log(n)))
    >>> sweeps.plot.exponents({"size": size, "n": n, "worst_lower": lower}).get_yscale()
    'linear'
    """
    group = choose(table, [column], variant, n, seeds=False)
    sloped = [curve for curve in curves(group.table, column) if len(curve.sizes) > 2]
    sloped = [curve for curve in sloped if len(local_exponents(curve)[0])]
    if not sloped:
        raise NothingToDrawError(f"A local exponent takes three sizes with positive {column!r} at one n.")
    with open_plot(ax, group, size_column(group.table), legend, kwargs) as plot:
        chosen = [sloped[index] for index in few(len(sloped), plot, n)]
        for curve, colour in zip(chosen, plot.colours(len(chosen)), strict=True):
            sizes, slopes, errors = local_exponents(curve)
            x = sizes / curve.size_factor
            plot.line(x, slopes, color=colour, marker="." if len(x) < 10 else "")
            plot.band(x, slopes - errors, slopes + errors, colour)
            plot.series_key(f"$n = {number(curve.n)}$", color=colour)
            plot.ax.update_datalim([(x[0], 0)])
        if column == "worst_lower":
            for slope in Regimes(chosen[-1]).slopes:
                if np.isfinite(slope.value):
                    plot.ax.axhline(slope.value, color=NEUTRAL, ls=":", lw=0.9 * plot.scale, label="regimes")
        ylabel = "local exponent" if plot.small else f"local exponent of {column_label(column)}"
        return plot.finish(size_label(group), ylabel, log_y=False)


def second_elbow(
    table: Any,
    *,
    ax: Axes | None = None,
    n: Ns = None,
    variant: Variant = None,
    legend: bool = True,
    **kwargs: Any,
) -> Axes:
    """Draw the second elbow against log n, with a fitted power of log n and the paper's rate.

    Bars are the elbows' intervals. An open marker is an elbow that is too flat to enter the fit.

    Parameters
    ----------
    table : pyarrow.Table, pandas.DataFrame or dict
        A sweep's table, or any part of it.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.
    n : int or list of int, optional
        The n to draw and to fit. By default, all.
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
    >>> size, n = np.tile([1.0, 2, 4, 8, 16], 2), np.repeat([100, 10**6], 5)
    >>> lower = np.minimum(size**2, size * np.sqrt(np.log(n)))
    >>> table = {"size": size, "n": n, "worst_lower": lower, "any_n_lower": size**2}
    >>> sweeps.plot.second_elbow(table).get_xscale()
    'log'
    """
    group = choose(table, ["worst_lower", "any_n_lower"], variant, n)
    transitions = Transitions.of(group)
    measured = [regimes for regimes in transitions.regimes if regimes.second.size > 0]
    if len(measured) < 2:
        raise NothingToDrawError("Fewer than two n have sizes on both sides of their second elbow.")
    measured = [measured[index] for index in evenly_spaced(len(measured), _MAX_ELBOWS)]
    ns = np.array([regimes.curve.n for regimes in measured], dtype=float)
    factors = np.array([regimes.curve.size_factor for regimes in measured])
    sizes, lower, upper = np.array([regimes.second for regimes in measured]).T / factors
    fitted, log_ns, family = np.array([regimes.in_fit for regimes in measured]), np.log(ns), symbols(group)
    with open_plot(ax, group, "log_n", legend, kwargs) as plot:
        (colour,) = plot.colours(1)
        marks = {"color": colour, "marker": "D", "linestyle": "none"}
        plot.ax.vlines(log_ns, lower, upper, colors=[colour], linewidth=plot.scale)
        plot.line(log_ns[fitted], sizes[fitted], **marks)
        plot.series_key("measured", **marks)
        if not fitted.all():
            plot.line(log_ns[~fitted], sizes[~fitted], markerfacecolor="white", **marks)
            plot.key("left out of the fit", marker="D", markerfacecolor="white", linestyle="none")
        power, error = transitions.exponent
        if np.isfinite(power):
            formula = rf"{transitions.scale:#.3g}\,(\log\,n)^{{{power:.2f} \pm {max(error, 0.01):.2f}}}"
            fit = transitions.scale * log_ns**power / factors
            plot.ax.plot(log_ns, fit, color=colour, zorder=1.9, label=f"${family.size} = {formula}$")
        if (predicted := predicted_elbows(group, ns)) is not None:
            label = rf"predicted, ${family.size} \asymp {family.second_elbow}$"
            plot.ax.plot(log_ns, predicted[1] / factors, "--", color=colour, lw=0.9 * plot.scale, label=label)
        return plot.finish(r"$\log\,n$", f"second elbow in ${size_symbol(group)}$")


def collapse(
    table: Any,
    *,
    ax: Axes | None = None,
    n: Ns = None,
    variant: Variant = None,
    legend: bool = True,
    **kwargs: Any,
) -> Axes:
    """Draw the lower bound on V* over log n, against the size over the second elbow.

    The curves coincide if the second elbow grows with n as assumed. For Gaussian means and Poisson rates
    that is the paper's rate, and for other families the measured elbow. Sizes below the first elbow are
    left out, as V* does not depend on n there.

    Parameters
    ----------
    table : pyarrow.Table, pandas.DataFrame or dict
        A sweep's table, or any part of it.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.
    n : int or list of int, optional
        The n to draw. By default, up to twelve of the table's.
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
    >>> size, n = np.tile([1.0, 2, 4, 8, 16], 2), np.repeat([100, 10**6], 5)
    >>> lower = np.minimum(size**2, size * np.sqrt(np.log(n)))
    >>> table = {"family": ["gaussian"] * 10, "size": size, "n": n, "worst_lower": lower}
    >>> len(sweeps.plot.collapse(table).get_legend().get_texts())
    2
    """
    group = choose(table, ["worst_lower"], variant, n)
    family = symbols(group)
    usable = [Regimes(curve) for curve in curves(group.table) if (curve.lower > 0).sum() > 1 and curve.n > 1]
    if not family.second_elbow:
        usable = [regimes for regimes in usable if regimes.second.size > 0]
    if len(usable) < (2 if n is None else 1):
        raise NothingToDrawError("A collapse takes two n, each with several sizes and a second elbow.")
    with open_plot(ax, group, "size_over_second_elbow", legend, kwargs) as plot:
        if n is None:
            most = _MAX_COLLAPSED_CURVES if plot.inches[1] > 2 else 4
            usable = [usable[index] for index in evenly_spaced(len(usable), most)]
        predicted = predicted_elbows(group, np.array([regimes.curve.n for regimes in usable]))
        elbows = [regimes.second.size for regimes in usable] if predicted is None else predicted[1]
        for regimes, elbow, colour in zip(usable, elbows, plot.colours(len(usable)), strict=True):
            curve = regimes.curve
            past = ~(curve.sizes < regimes.first.size)  # all of them if there is no first elbow
            heights = np.where(curve.lower > 0, curve.lower, np.nan) / np.log(curve.n)
            plot.line(curve.sizes[past] / elbow, heights[past], color=colour, linewidth=0.9 * plot.scale)
            plot.series_key(f"$n = {number(curve.n)}$", color=colour)
        divisor = family.second_elbow or r"\mathrm{second\ elbow}"
        return plot.finish(
            rf"${family.size} \,/\, {divisor}$", r"lower bound on $V^* / \log\,n$", empty_corner=True
        )


def _draw_ceilings(lines: Lines) -> None:
    ns, upper = numbers(lines.table, "n"), numbers(lines.table, "worst_upper")
    dots: dict[str, Any] = {"linestyle": ":", "linewidth": 0.9 * lines.plot.scale}
    for series in lines.series:
        ceiling = permutation_bound(int(ns[series.rows[0]]))
        if (upper[series.rows] > _NEAR_CEILING * ceiling).any():
            lines.plot.ax.axhline(ceiling, color=series.colour, **dots)
            lines.plot.key(r"$\log(n^n/n{!})$", **dots)
