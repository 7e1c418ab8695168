"""Figures over the plane of (size, n)."""

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LogNorm, Normalize

from permmix._numerics.types import Floats
from permmix.mixture import MAX_N
from sweeps.analysis.columns import numbers
from sweeps.analysis.curves import evenly_spaced
from sweeps.analysis.transitions import Transitions, witness_steps
from sweeps.plot.rates import predicted_elbows
from sweeps.plot.style import FAILED, MEASURED, VALUE, log_axes, log_ticks, number, symbols, title

_MOST_CELLS = 600  # along an axis
_MOST_ROWS = 25  # that get a mark of their own
_CONTOURS = (1e-4, 1e-2, 1, 3, 10, 30, 100, 300, 1000)
_HALO = [patheffects.withStroke(linewidth=2.6, foreground="white")]


def phase_map(left: Axes, right: Axes, found: Transitions) -> None:
    """The lower end of the bracket over (size, n), beside how far above it the upper end lies."""
    plane = _Plane(found)
    lower, upper = plane.field("lower", blend=True), plane.field("upper", blend=True)
    scale = LogNorm(*_range(lower))
    plane.paint(left, lower, scale, "viridis")
    plane.paint(right, upper / lower, Normalize(1, max(2, _range(upper / lower)[1])), "Blues")
    # Colour alone hides the growth past the first elbow, as the values below it span many decades.
    levels = [level for level in _CONTOURS if (lower < level).any() and (lower > level).any()]
    if min(lower.shape) > 1 and levels:
        shades = ["white" if scale(level) < 0.45 else "black" for level in levels]
        contours = left.contour(
            plane.sizes,
            plane.ns,
            np.log(lower),
            np.log(levels),
            colors=shades,
            linewidths=0.4,
            linestyles="-",
        )
        left.clabel(contours, fmt=lambda level: f"{np.exp(level):g}", fontsize=8)
    _predicted(left, found)
    _measured(left, found, "first", "o")
    _measured(left, found, "second", "D")
    plane.mark_failures(left)
    if len({tuple(curve.sizes) for curve in found.curves}) > 1:
        sizes, ns = numbers(found.group.table, "size"), numbers(found.group.table, "n")
        right.plot(sizes, ns, "k.", ms=2, mew=0, rasterized=True, label="computed point")
    left.set_title(f"{title(found.group)}: lower bound on ${VALUE}$")
    right.set(title="upper bound / lower bound", ylabel="")
    right.tick_params(labelleft=False)


def witness(axes: Axes, found: Transitions) -> None:
    """How many atoms the witness has, and where it gains one."""
    # Small classes all have two atoms.
    start = min(curve.sizes[curve.atoms > 2].min(initial=np.inf) for curve in found.curves) / 8
    plane = _Plane(found, start)
    atoms = plane.field("atoms", blend=False)
    bar = plane.paint(axes, atoms, LogNorm(*_range(atoms)), "cividis")
    counts = np.unique(np.geomspace(*_range(atoms), 5).round())
    bar.set_ticks(counts.tolist(), labels=[f"{count:g}" for count in counts])
    x, y = [], []
    for curve, bottom, top in zip(plane.curves, plane.y[:-1], plane.y[1:], strict=True):
        steps = witness_steps(curve)
        for size in np.sqrt(steps["size_lower"] * steps["size_upper"]):
            x += [size, size, np.nan]
            y += [bottom, top, np.nan]
    if x:
        axes.plot(x, y, color="white", lw=0.7, solid_capstyle="butt")
        outline = [patheffects.withStroke(linewidth=3.5, foreground="0.25")]
        axes.plot([], [], "|", color="white", ms=9, path_effects=outline, label="gains an atom")
    _measured(axes, found, "second", "D")
    plane.mark_failures(axes)
    axes.set_title(f"{title(found.group)}: atoms in the witness")


class _Plane:
    """The cells of a map: a row for each n, and a column for each size that any n has."""

    def __init__(self, found: Transitions, start: float = 0) -> None:
        self.group, curves = found.group, found.curves
        self.curves = [curves[row] for row in evenly_spaced(len(curves), _MOST_CELLS)]
        sizes = np.unique(numbers(self.group.table, "size"))
        sizes = sizes[sizes >= start]
        self.sizes = sizes if len(sizes) <= _MOST_CELLS else np.geomspace(sizes[0], sizes[-1], _MOST_CELLS)
        self.ns = np.array([curve.n for curve in self.curves], dtype=float)
        self.x, self.y = _edges(self.sizes), _edges(self.ns)

    def field(self, column: str, blend: bool) -> Floats:
        """Where a row lacks a size: interpolated on log axes if `blend`, and otherwise the nearest value."""
        rows = []
        for curve in self.curves:
            values = getattr(curve, column)
            values = np.log(np.where(values > 0, values, np.nan))
            places = np.arange(len(values))
            at = np.interp(np.log(self.sizes), np.log(curve.sizes), places, left=np.nan, right=np.nan)
            rows.append(np.interp(at if blend else at.round(), places, values) + 0 * at)
        return np.exp(rows)

    def paint(self, axes: Axes, field: Floats, norm: Normalize, colours: str) -> Colorbar:
        axes.set(xscale="log", yscale="log", xlim=self.x[[0, -1]], ylim=self.y[[0, -1]], facecolor="0.85")
        mesh = axes.pcolormesh(self.x, self.y, field, norm=norm, cmap=colours, rasterized=True)
        bar = axes.figure.colorbar(
            mesh, cax=axes.inset_axes((1.025, 0, 0.12 * axes.figure.dpi / axes.bbox.width, 1))
        )
        if isinstance(norm, LogNorm):
            log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())
        log_axes(axes, f"${symbols(self.group).size}$", "$n$")
        for axis, centres in ((axes.xaxis, self.sizes), (axes.yaxis, self.ns)):
            if len(centres) <= 3:  # so that a wide cell is not read as a range
                axis.set_ticks(centres, [f"${number(centre)}$" for centre in centres])
        return bar

    def mark_failures(self, axes: Axes) -> None:
        table = self.group.table
        failed = (table["status"].to_numpy() == "failed") & np.isnan(numbers(table, "worst_lower"))
        if failed.any():
            sizes, ns = numbers(table, "size")[failed], numbers(table, "n")[failed]
            axes.plot(sizes, ns, **FAILED, ms=3.5 if len(table) < 2000 else 1.5, label="failed")


def _predicted(axes: Axes, found: Transitions) -> None:
    low, high = axes.get_ylim()
    ns = np.unique(np.geomspace(max(2, low), min(MAX_N, high), 100).round())
    if (elbows := predicted_elbows(found.group, ns)) is not None:
        _, size, second = symbols(found.group)
        for sizes, dashes, rate in zip(elbows, (":", "--"), ("1", second), strict=True):
            label = rf"predicted, ${size} \asymp {rate}$"
            axes.plot(sizes, ns, dashes, color="black", path_effects=_HALO, label=label)


def _measured(axes: Axes, found: Transitions, name: str, marker: str) -> None:
    phases = [found.regimes[row] for row in evenly_spaced(len(found.regimes), _MOST_ROWS)]
    ns = np.array([one.curve.n for one in phases], dtype=float)
    sizes, lower, upper = np.array([getattr(one, name) for one in phases]).T
    if np.isfinite(sizes).any():
        axes.hlines(ns, lower, upper, color=MEASURED, lw=1.2, path_effects=_HALO, zorder=3)
        label = f"measured {name} elbow"
        axes.plot(sizes, ns, marker, color=MEASURED, mec="white", mew=0.6, ms=4.5, zorder=4, label=label)


def _range(field: Floats) -> tuple[float, float]:
    """The ends of a colour bar, kept apart even if every value is the same or there is none."""
    known = field[np.isfinite(field)]
    low, high = (known.min(), known.max()) if len(known) else (1.0, 1.0)
    return (low, high) if high > 1.01 * low else (low / 2, high * 2)


def _edges(centres: Floats) -> Floats:
    """Cell edges halfway between the centres on a log axis."""
    logs = np.log(centres)
    first, last = np.diff(logs)[[0, -1]] if len(logs) > 1 else (1.0, 1.0)
    return np.exp([logs[0] - first / 2, *(logs[1:] + logs[:-1]) / 2, logs[-1] + last / 2])
