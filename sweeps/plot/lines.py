"""Columns against size, in one colour for each of a few n."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from permmix._numerics.types import Floats
from sweeps.analysis.columns import numbers
from sweeps.analysis.groups import Group
from sweeps.plot.style import COLOURS, FAILED, KEY, log_axes, number, symbols, title

KINDS: dict[str, dict[str, Any]] = {
    "exact": {"marker": "o", "markersize": 3.2},
    "asymptotic": {"marker": "s", "markerfacecolor": "none", "markeredgewidth": 0.7},
    "sampled": {"marker": "D", "markersize": 3.6, "markeredgecolor": "black", "markeredgewidth": 0.5},
    "lower_bound": {"marker": "^", "markersize": 5},
}
_LARGEST = 1e100  # an axis with its margins must not overflow
_DECADES = 14  # below the largest value, past which an axis does not go


def few(count: int) -> list[int]:
    """Which of `count` ascending n to draw: more of the small ones, between which most changes."""
    if count <= len(COLOURS):
        return list(range(count))
    return (np.geomspace(1, count, len(COLOURS)).round().astype(int) - 1).tolist()


@dataclass
class Lines:
    """A panel whose x is the size, or n if the sweep has only one size."""

    axes: Axes
    group: Group

    def __post_init__(self) -> None:
        table = self.group.table
        sizes, ns = numbers(table, "size"), numbers(table, "n")
        self.against_n = np.ptp(sizes) == 0 and np.ptp(ns) > 0
        self.x, self._level = (ns, sizes) if self.against_n else (sizes, ns)
        levels = np.unique(self._level)
        self._levels = levels[few(len(levels))]
        self._size, self._drawn = symbols(self.group).size, False
        for level, colour in zip(self._levels, COLOURS, strict=False):
            self.key(f"${self._size if self.against_n else 'n'} = {number(level)}$", color=colour, lw=2)

    def series(self) -> Iterator[tuple[float, NDArray[np.intp], str]]:
        """Each n that is drawn, its rows by ascending x, and its colour."""
        for level, colour in zip(self._levels, COLOURS, strict=False):
            rows = np.flatnonzero(self._level == level)
            yield level, rows[np.argsort(self.x[rows], kind="stable")], colour

    def key(self, label: str, **style: Any) -> None:
        style.setdefault("color", KEY)
        self.axes.plot([], [], label=label, **style)

    def line(self, values: Floats, label: str, **style: Any) -> None:
        """A line that breaks where there is no value. Of several seeds' values it takes the largest."""
        for _, rows, colour in self.series():
            x, starts = np.unique(self.x[rows], return_index=True)
            y = np.fmax.reduceat(np.where(values[rows] > 0, values[rows], np.nan), starts)
            self._drawn |= bool((y > 0).any())
            alone = np.isnan(np.append(y[1:], np.nan)) & np.isnan(np.append(np.nan, y[:-1]))
            self.axes.plot(x, y, color=colour, marker="_", markersize=9, markevery=list(alone), **style)
        self.key(label, **style)

    def points(self, column: str, log_y: bool = True) -> None:
        """A column's values with their error bars, each marked by its kind if it is an estimate."""
        table = self.group.table
        values, errors = numbers(table, column), np.abs(numbers(table, f"{column}_error"))
        named = f"{column}_kind" in table.column_names
        kinds = np.array(table[f"{column}_kind"].to_pylist() if named else [None] * len(table), dtype=object)
        kinds = np.array([kind if isinstance(kind, str) and kind in KINDS else "" for kind in kinds])
        values[np.abs(values) > _LARGEST] = np.nan
        shown = np.isin(self._level, self._levels) & np.isfinite(values)
        floor = max(values[shown].max(initial=0) * 10.0**-_DECADES, 1 / _LARGEST) if log_y else -np.inf
        for _, rows, colour in self.series():
            rows = rows[values[rows] > floor]
            self._drawn |= bool(len(rows))
            # Where seeds give several values at one x, the line joins their mean.
            x, place, counts = np.unique(self.x[rows], return_inverse=True, return_counts=True)
            self.axes.plot(x, np.bincount(place, values[rows]) / counts, color=colour, lw=0.5)
            for kind in np.unique(kinds[rows]):
                at = rows[kinds[rows] == kind]
                marks = KINDS.get(kind, {"marker": "."})
                self.axes.plot(self.x[at], values[at], ls="none", color=colour, **marks)
            rows = rows[np.isfinite(errors[rows])]
            low = values[rows] - np.where(kinds[rows] == "lower_bound", 0, errors[rows])
            bars = np.stack(
                [np.stack([self.x[rows], end], 1) for end in (low, values[rows] + errors[rows])], 1
            )
            # Not `errorbar`: one wide bar would decide the axis.
            self.axes.add_collection(LineCollection(list(bars), colors=colour, linewidths=1), autolim=False)
        for kind, marks in KINDS.items():
            if (shown & (values > floor) & (kinds == kind)).any():
                self.key(kind.replace("_", " "), ls="none", **marks)
        self._on_floor(shown & (values <= floor), "below the axis", marker="v", mfc="none", ls="none")

    def finish(self, column: str, ylabel: str, log_y: bool = True) -> None:
        """Mark the points at which `column` is missing through a failure, and label the axes."""
        table = self.group.table
        failed = table["status"].to_numpy() == "failed"
        self._on_floor(failed & np.isnan(numbers(table, column)), "failed", **FAILED)
        if log_y and not self._drawn:  # the usual limits of an empty axis include 0
            self.axes.set_ylim(0.1, 10)
        log_axes(self.axes, "$n$" if self.against_n else f"${self._size}$", ylabel, log_y)
        self.axes.set_title(title(self.group))
        self.axes.grid()

    def _on_floor(self, where: NDArray[np.bool_], label: str, **style: Any) -> None:
        if not (where & np.isin(self._level, self._levels)).any():
            return
        for place, (_, rows, colour) in enumerate(self.series()):
            x = self.x[rows[where[rows]]]
            height, transform = np.full(len(x), 0.02 + 0.025 * place), self.axes.get_xaxis_transform()
            self.axes.plot(x, height, transform=transform, **style)[0].set_color(colour)
        self.key(label, **style)
