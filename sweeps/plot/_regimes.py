"""The marks of the transitions on a map: measured and predicted elbows, and the regimes' names."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation

from permmix._numerics.types import Floats
from permmix.mixture import MAX_N
from sweeps.analysis.columns import size_column
from sweeps.analysis.curves import Curve, evenly_spaced
from sweeps.analysis.transitions import Regimes
from sweeps.plot._labels import symbols
from sweeps.plot._plot import Plot
from sweeps.plot._rates import predicted_elbows
from sweeps.plot._style import ELBOW_COLOUR

_NAMES = ("small class", "independent of $n$", "limited by $n$")
_SHORT_NAMES = ("small", "$n$-free", "$n$-limited")
_NUMERALS = ("I", "II", "III")
# Choices of appearance, all safe to change.
_LINE_HEIGHT = 1.45  # in font sizes, with room for a square root
_MIN_NAMED_WIDTH = 0.06  # of the axes; a narrower regime is not named
_FONT_SIZES_PER_ELBOW = 1.1  # the height that each row of markers needs


def draw_measured_elbows(
    plot: Plot, curves: list[Curve], first: bool = True, kind: type[Regimes] = Regimes
) -> None:
    """Mark the elbows, with their intervals, at as many n as have room."""
    room = max(2, int(plot.inches[1] * 72 / (_FONT_SIZES_PER_ELBOW * plot.font_size)))
    stride = math.ceil(len(curves) / room)
    chosen = curves[::-1][::stride]
    ns = np.array([curve.n for curve in chosen], dtype=float)
    elbows = np.array([kind(curve).scaled_elbows for curve in chosen])  # by n, elbow, and size or end
    for index in (0, 1) if first else (1,):
        sizes, lower, upper = elbows[:, index].T
        if np.isfinite(sizes).any():
            plot.ax.hlines(ns, lower, upper, color=ELBOW_COLOUR, linewidth=plot.scale, zorder=3)
            marks: dict[str, Any] = {
                "color": ELBOW_COLOUR,
                "markeredgecolor": "white",
                "markeredgewidth": 0.5 * plot.scale,
            }
            (line,) = plot.ax.plot(
                sizes, ns, "o", zorder=4, label="measured" if plot.small else "measured elbow", **marks
            )
            line.set(clip_on=False, in_layout=False)


def draw_predicted_elbows(plot: Plot, curves: list[Curve]) -> None:
    """Draw Corollary 1.8's two elbows, if the family has them."""
    heights = np.array([curve.n for curve in curves], dtype=float)
    factors = np.array([curve.size_factor for curve in curves])
    if len(curves) == 1:  # one row of cells, which the lines cross
        ns, heights = np.repeat(heights, 2), np.array(plot.ax.get_ylim())
    elif (factors == 1).all():
        ns = heights = np.unique(np.geomspace(max(2, heights[0]), min(MAX_N, heights[-1]), 100).round())
        factors = np.ones(len(ns))
    else:
        rows = evenly_spaced(len(curves), 100)
        ns, heights, factors = heights[rows], heights[rows], factors[rows]
    if (elbows := predicted_elbows(plot.group, ns)) is None:
        return
    family, (low, high) = symbols(plot.group), plot.ax.get_xlim()
    label = "predicted" if plot.small else rf"predicted, ${family.size} \asymp 1, {family.second_elbow}$"
    for sizes in elbows / factors:
        if ((low < sizes) & (sizes < high)).any():
            plot.ax.plot(
                sizes,
                heights,
                "--",
                color="black",
                lw=0.9 * plot.scale,
                zorder=2.5,
                label=label,
                path_effects=[patheffects.withStroke(linewidth=1.8 * plot.scale, foreground="white")],
            )


def name_regimes(plot: Plot, top: Curve, kind: type[Regimes] = Regimes) -> float:
    """Name the regimes above the map, as they lie at its largest n. Returns their height in points.

    Under each name is the paper's rate, of V* or of the worst regret gap, if the family has one.
    """
    if (edges := _regime_edges(plot, kind(top))) is None:
        return 0
    ax, size = plot.ax, 0.86 * plot.font_size
    # The names speak of a fixed size. At a fixed c the size grows with n, and so do the values.
    names = [_NAMES, _SHORT_NAMES] if size_column(plot.group.table) == "size" else [_NUMERALS, _NUMERALS]
    rows: list[list[tuple[str, ...]]] = [[*names, _NUMERALS]]
    family = symbols(plot.group)
    relation, rates = (
        (r"V^* \asymp ", family.rates) if kind is Regimes else (r"\mathrm{gap} \lesssim ", family.gap_rates)
    )
    if rates:
        full, bare = (tuple(f"${start}{rate}$" for rate in rates) for start in (relation, ""))
        rows.insert(0, [full, bare, ("", "", "")])
    shown = np.flatnonzero(np.diff(edges) >= _MIN_NAMED_WIDTH)
    low, high = ax.get_xlim()
    centres = low * (high / low) ** ((edges[shown] + edges[shown + 1]) / 2)
    for row, wordings in enumerate(rows):
        place: dict[str, Any] = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
        offset = (0, size * (0.6 + _LINE_HEIGHT * row))
        labels = [ax.annotate("", (x, 1), offset, ha="center", fontsize=size, **place) for x in centres]
        ax.add_artist(_LongestThatFits(labels, [[wording[index] for index in shown] for wording in wordings]))
    return size * _LINE_HEIGHT * len(rows)


class _LongestThatFits(Artist):
    """Gives a row of labels the first wording in which they do not touch, each time the axes are drawn."""

    zorder = -np.inf  # so that it acts before the labels are drawn

    def __init__(self, labels: list[Annotation], wordings: list[list[str]]) -> None:
        super().__init__()
        self._labels, self._wordings = labels, wordings
        self.set_in_layout(False)
        for label, text in zip(labels, wordings[0], strict=True):
            label.set(text=text, in_layout=False)  # the title leaves room for them

    def draw(self, renderer: RendererBase) -> None:
        for wording in self._wordings:
            for label, text in zip(self._labels, wording, strict=True):
                label.set_text(text)
            boxes = [label.get_window_extent(renderer) for label in self._labels]
            if all(right.x0 - left.x1 > 0.15 * left.height for left, right in pairwise(boxes)):
                return


def _regime_edges(plot: Plot, regimes: Regimes) -> Floats | None:
    """The four edges of the regimes, as fractions of the axes' width: predicted, or else measured."""
    top = regimes.curve
    predicted = predicted_elbows(plot.group, np.array([top.n]))
    if predicted is not None:
        sizes = np.maximum.accumulate(predicted[:, 0]) / top.size_factor
    else:
        sizes = np.array([elbow.size for elbow in regimes.scaled_elbows])
    if not 0 < sizes[0] <= sizes[1]:
        return None
    low, high = np.log(plot.ax.get_xlim())
    return np.array([0, *((np.log(sizes) - low) / (high - low)).clip(0, 1), 1])
