"""Contour lines on a map, each with its label on the line."""

import contourpy
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from permmix._numerics.types import Floats
from sweeps.plot._labels import number, printed_length
from sweeps.plot._plot import Plot

# Choices of appearance, all safe to change.
_INCHES_PER_CONTOUR = 0.55
_MAX_PIECES = 4  # a level that falls into more pieces is noise, and is not drawn
_SAMPLES = 60  # along a line, as places for its label or as obstacles to others


def draw_contours(
    plot: Plot, sizes: Floats, ns: Floats, grid: Floats, colours: ScalarMappable, log: bool
) -> None:
    """Draw a few round levels of `grid`, which has a row for each n. Call it after the map's other marks.

    A level is left out if its label has no room.
    """
    if min(grid.shape) < 2 or np.isnan(grid).all():
        return
    ax = plot.ax
    # On the log scale, so that a line between two distant n is straight as drawn.
    generator = contourpy.contour_generator(np.log(sizes), np.log(ns), np.log(grid) if log else grid)
    obstacles = [_in_inches(plot, line.get_xydata()) for line in ax.lines if line.get_zorder() > 2]
    for bars in ax.collections:
        if isinstance(bars, LineCollection):  # the elbows' intervals
            obstacles += [_in_inches(plot, bar) for bar in bars.get_segments() if len(bar)]
    for level in _round_levels(grid, max(3, round(plot.inches[0] / _INCHES_PER_CONTOUR)), log):
        pieces = [np.exp(np.asarray(piece)) for piece in generator.lines(np.log(level) if log else level)]
        if not 0 < len(pieces) <= _MAX_PIECES:
            continue
        text = f"${number(level)}$"
        path = _in_inches(plot, max(pieces, key=len))
        place = _clearest_place(plot, path, obstacles, printed_length(text))
        if place is None:
            continue
        red, green, blue, _ = np.ravel(colours.to_rgba(np.array([level])))
        shade = "black" if 0.3 * red + 0.6 * green + 0.1 * blue > 0.45 else "white"
        for piece in pieces:
            ax.plot(*piece.T, color=shade, linewidth=0.5 * plot.scale, zorder=1.5)
        x, y = (ax.transAxes + ax.transData.inverted()).transform(place / plot.inches)
        box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
        ax.text(x, y, text, color="black", fontsize=0.8 * plot.font_size, ha="center", va="center", bbox=box)
        obstacles.append(place + np.outer([-1, 0, 1], [plot.font_size / 72, 0]))


def _round_levels(grid: Floats, count: int, log: bool) -> list[float]:
    """About `count` round values. On a log scale they split the map into about equal areas."""
    known = grid[np.isfinite(grid)]
    if log:
        quantiles = np.quantile(known, (np.arange(count) + 0.5) / count)
        half_decades = np.round(2 * np.log10(quantiles)).astype(int)
        half_decades = np.where(half_decades < -2, half_decades // 2 * 2, half_decades)  # for short labels
        levels = [float(f"{3 if step % 2 else 1}e{step // 2}") for step in half_decades]
    else:
        levels = list(MaxNLocator(count).tick_values(known.min(), known.max()))
    return [level for level in sorted(set(levels)) if known.min() < level < known.max()]


def _in_inches(plot: Plot, points: np.typing.ArrayLike) -> Floats:
    """Evenly spaced points along a line, in inches from the axes' corner."""
    inches = (plot.ax.transData + plot.ax.transAxes.inverted()).transform(points) * plot.inches
    inches = inches[np.isfinite(inches).all(axis=1)]
    if len(inches) < 2:
        return inches
    distances = np.append(0, np.cumsum(np.hypot(*np.diff(inches, axis=0).T)))
    along = np.linspace(0, distances[-1], _SAMPLES)
    return np.column_stack([np.interp(along, distances, coordinate) for coordinate in inches.T])


def _clearest_place(plot: Plot, path: Floats, obstacles: list[Floats], characters: int) -> Floats | None:
    """The point of `path` at which a label is farthest from the obstacles and the edges, if it fits there."""
    half_size = np.array([0.22 * characters + 0.2, 0.55]) * plot.font_size / 72
    # Distances are in units of the label's half-width and half-height.
    clearance = (np.minimum(path, plot.inches - path) / half_size).min(axis=1)
    for points in obstacles:
        if len(points):
            apart = (np.abs(path[:, None] - points) / half_size).max(axis=2)
            clearance = np.minimum(clearance, apart.min(axis=1))
    off_middle = np.abs(path[:, 1] / plot.inches[1] - 0.5)
    best = np.argmax(np.minimum(clearance, 2.5) - 0.1 * off_middle)  # among clear places, the most central
    return path[best] if clearance[best] >= 1 else None
