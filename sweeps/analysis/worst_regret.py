"""The regimes of the worst regret gap at each n, measured from its values alone.

A gap has the units of a squared parameter, and in its middle regime it is a fixed share of the squared size.
So the gap over the squared size rises, levels off and falls, and the elbows are where it meets and leaves
that level. docs/worst-regret.md describes each method.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from sweeps.analysis.curves import Curve, curves
from sweeps.analysis.elbows import Elbow, Slope, power_law
from sweeps.analysis.groups import Group
from sweeps.analysis.transitions import Regimes, Transitions

COLUMN = "worst_regret_gap"
# Definitions: the elbows are where the gap over the squared size passes these shares of its peak.
_FIRST_SHARE, _SECOND_SHARE = 0.5, 0.75
# Heuristics that choose the points of a fit.
_SMALL_SIZE = 0.25  # the first slope is read below this share of the first elbow
_MIN_ITEMS_PER_ATOM = 4  # with fewer, the gap nears a ceiling that only n sets
_MIN_FIT_N = 1000  # a smaller n has hardly any middle regime


@dataclass(frozen=True)
class RegretRegimes(Regimes):
    """The three slopes and two elbows of the worst regret gap at one n."""

    @cached_property
    def first(self) -> Elbow:
        return self._crossing(_FIRST_SHARE, last=False)

    @cached_property
    def second(self) -> Elbow:
        return self._crossing(_SECOND_SHARE, last=True)

    @cached_property
    def slopes(self) -> tuple[Slope, Slope, Slope]:
        sizes, gaps = self.curve.sizes, self.curve.lower
        small = sizes <= _SMALL_SIZE * self.first.size
        middle = (self.first.size <= sizes) & (sizes <= self.second.size)
        large = (self.second.size < sizes) & ~(_MIN_ITEMS_PER_ATOM * self.curve.atoms > self.curve.n)
        first, second, third = (power_law(sizes[part], gaps[part])[0] for part in (small, middle, large))
        return first, second, third

    @property
    def in_fit(self) -> bool:
        return self.second.size > 0 and self.curve.n >= _MIN_FIT_N

    def _crossing(self, share: float, last: bool) -> Elbow:
        """The first or last size at this share of the peak. It takes sizes on both sides of the peak."""
        known = (self.curve.lower > 0) & (self.curve.sizes > 0)
        sizes = self.curve.sizes[known]
        heights = np.log(self.curve.lower[known]) - 2 * np.log(sizes)
        if not len(sizes) or max(heights[0], heights[-1]) >= heights.max() + math.log(_SECOND_SHARE):
            return Elbow()
        excess = heights - heights.max() - math.log(share)
        above = np.flatnonzero(excess >= 0)
        if (left := above[-1] if last else above[0] - 1) < 0:
            return Elbow()
        lower, upper = sizes[left], sizes[left + 1]
        fraction = excess[left] / (excess[left] - excess[left + 1])
        return Elbow(lower * (upper / lower) ** fraction, lower, upper)


def regret_curves(table: pa.Table) -> list[Curve]:
    """One family's curves of the worst regret gap, by ascending n."""
    return curves(table, COLUMN, f"{COLUMN}_upper", "worst_regret_counts")


def regret_transitions(group: Group) -> Transitions:
    """One family's regimes at each n, and how the second elbow moves with n."""
    return Transitions.fit(group, [RegretRegimes(curve) for curve in regret_curves(group.table)])


def growth_with_log_n(transitions: Transitions) -> tuple[float, Slope]:
    """The largest size, and the gap's exponent against log n there, over the n that have an elbow."""
    size = max(float(curve.sizes[-1]) for curve in transitions.curves)
    used = [
        regimes.curve
        for regimes in transitions.regimes
        if regimes.in_fit
        and regimes.curve.sizes[-1] == size
        and not _MIN_ITEMS_PER_ATOM * regimes.curve.atoms[-1] > regimes.curve.n
    ]
    log_ns, gaps = np.array([(math.log(curve.n), curve.lower[-1]) for curve in used]).reshape(-1, 2).T
    return size, power_law(log_ns, gaps)[0]
