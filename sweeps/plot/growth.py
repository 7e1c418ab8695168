"""How the worst case over a class grows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.axes import Axes

from permmix.bounds import permutation_bound
from sweeps.analysis.columns import numbers
from sweeps.analysis.curves import evenly_spaced
from sweeps.analysis.elbows import local_exponents
from sweeps.analysis.transitions import Transitions
from sweeps.plot.lines import Lines, few
from sweeps.plot.rates import predicted_elbows
from sweeps.plot.style import COLOURS, KEY, MEASURED, VALUE, log_axes, number, symbols, title


def enlarged_bracket(whole: Axes, close: Axes, found: Transitions) -> None:
    """The small values span many decades, so the large ones are drawn again."""
    bracket(whole, found)
    bracket(close, replace(found, group=replace(found.group, table=top_decades(found.group.table))))
    close.set(title="the largest values, enlarged", ylabel="")


def top_decades(table: pa.Table) -> pa.Table:
    """The rows from the first size at which the lower bound is a hundredth of its largest value."""
    lower, sizes = numbers(table, "worst_lower"), numbers(table, "size")
    return table.filter(sizes >= sizes[lower >= np.nanmax(lower) / 100].min())


def bracket(axes: Axes, found: Transitions) -> None:
    lines, table = Lines(axes, found.group), found.group.table
    lower, upper = numbers(table, "worst_lower"), numbers(table, "worst_upper")
    lines.line(lower, "lower bound")
    lines.line(upper, "upper bound", ls="--", lw=0.9)
    reached = False
    for n, rows, colour in lines.series():
        x, low, high = lines.x[rows], lower[rows], upper[rows]
        axes.fill_between(x, low, high, low > 0, color=colour, alpha=0.08, lw=0)
        if np.ptp(x) == 0:
            axes.vlines(x, low, high, color=colour, alpha=0.3, lw=4)
        if not lines.against_n and (high > 0.9 * permutation_bound(int(n))).any():
            axes.axhline(permutation_bound(int(n)), color=colour, ls=":", lw=0.9)
            reached = True
    if reached:
        lines.key(r"$\log(n^n/n!)$", ls=":", lw=0.9)
    lines.finish("worst_lower", f"${VALUE}$")


def exponents(axes: Axes, found: Transitions) -> None:
    """The local exponent against size, with the plateaus that were found."""
    drawn = [one for one in found.regimes if len(local_exponents(one.curve)[0])]
    for row, colour in zip(few(len(drawn)), COLOURS, strict=False):
        sizes, slopes, errors = local_exponents(drawn[row].curve)
        label, marker = f"$n = {number(drawn[row].curve.n)}$", "." if len(sizes) < 10 else ""
        axes.plot(sizes, slopes, color=colour, marker=marker, label=label)
        axes.fill_between(sizes, slopes - errors, slopes + errors, color=colour, alpha=0.1, lw=0)
    # The lines alone decide the axis, as the error at a kink is wide.
    heights = np.concatenate([line.get_ydata() for line in axes.lines])
    axes.set_ylim(min(heights.min(), 0) - 0.1, max(heights.max(), 0) * 1.08 + 0.1)
    for slope in drawn[-1].slopes:
        if np.isfinite(slope.value):
            label = f"slopes found\nat $n = {number(drawn[-1].curve.n)}$"
            axes.axhline(slope.value, color=KEY, ls=":", lw=0.9, label=label)
    size = symbols(found.group).size
    log_axes(axes, f"${size}$", rf"$\mathrm{{d}}\,\log\,V \,/\, \mathrm{{d}}\,\log\,{size}$", log_y=False)
    axes.set_title(f"{title(found.group)}: $V$ is the lower bound on ${VALUE}$")
    axes.grid()


def second_elbow(axes: Axes, found: Transitions) -> None:
    """The second elbow against log n, with its fit and the paper's rate."""
    phases = [one for one in found.regimes if np.isfinite(one.second.size)]
    phases = [phases[row] for row in evenly_spaced(len(phases), 100)]
    ns = np.array([one.curve.n for one in phases], dtype=float)
    sizes, lower, upper = np.array([one.second for one in phases]).T
    x, (_, size, rate) = np.log(ns), symbols(found.group)
    axes.vlines(x, lower, upper, color=MEASURED)
    fitted = np.array([one.in_fit for one in phases])
    for rows, face, label in ((fitted, MEASURED, "measured"), (~fitted, "white", "left out of the fit")):
        if rows.any():
            axes.plot(x[rows], sizes[rows], "D", color=MEASURED, mfc=face, label=label)
    power, error = found.exponent
    if np.isfinite(power):
        label = rf"fit, ${found.scale:#.3g}\,(\log\,n)^{{{power:.2f} \pm {max(error, 0.01):.2f}}}$"
        axes.plot(x, found.scale * x**power, color=COLOURS[0], label=label, zorder=1)
    if (elbows := predicted_elbows(found.group, ns)) is not None:
        axes.plot(x, elbows[1], "--", color="black", label=rf"predicted, ${size} \asymp {rate}$")
    log_axes(axes, r"$\log\,n$", f"${size}$ at the second elbow")
    axes.set_title(title(found.group))
    axes.grid()


def collapse(axes: Axes, found: Transitions) -> None:
    """The curves rescaled by the paper's second elbow, or by the measured one in a family that has none."""
    _, size, rate = symbols(found.group)
    phases = [one for one in found.regimes if (one.curve.lower > 0).any() and (rate or one.second.size > 0)]
    phases = [phases[row] for row in evenly_spaced(len(phases), 12)]
    ns = np.array([one.curve.n for one in phases], dtype=float)
    elbows = predicted_elbows(found.group, ns)
    scales = [one.second.size for one in phases] if elbows is None else elbows[1]
    for one, scale, colour in zip(
        phases, scales, colormaps["viridis"](np.linspace(0, 0.9, len(ns))), strict=True
    ):
        curve = one.curve
        # The first phase does not depend on n, so it cannot collapse.
        past = ~(curve.sizes < one.first.size)
        y = np.where(curve.lower > 0, curve.lower, np.nan)[past] / np.log(curve.n)
        axes.plot(
            curve.sizes[past] / scale, y, ".-", color=colour, ms=2, lw=0.9, label=f"$n = {number(curve.n)}$"
        )
    log_axes(axes, rf"${size} \,/\, {rate}$" if rate else f"${size}$ / second elbow", r"$V \,/\, \log\,n$")
    axes.set_title(f"{title(found.group)}: $V$ is the lower bound on ${VALUE}$")
    axes.grid()
