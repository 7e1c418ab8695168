"""Slopes and elbows of one curve on log axes, measured from its values alone. What is not found is NaN.

A curve has up to three regimes, in each of which it grows like a power of the size. An elbow is the size at
which one gives way to the next. docs/report.md describes each method.
"""

import math
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from permmix.bounds import permutation_bound
from sweeps.analysis.curves import Curve

# Definition: at the second elbow, the worst case at n falls to this share of the worst case over all n.
SHARE = 0.9

# Heuristics that decide what is measured. They are safe to change, and move no stored bound.
_MIN_CHORD = 0.1  # in log size; a shorter chord would magnify the last digits of the witness search
_PLATEAU_CHORD = math.log(1.6)  # the least length of the chords from which the outer slopes are read
_MIN_PLATEAU_POINTS = 5  # four chords, which give three changes of slope
_MIN_SLOPE_CHANGE = 0.2  # two slopes that differ by less are one regime
_MAX_END_CHANGE = 1 / 3  # a slope has settled if it changes by at most this share of its largest change
_MIN_FIT_POINTS, _MIN_FIT_SPAN = 4, math.log(2)

# Error allowances. They are empirical: tests/sweeps/analysis/test_elbows.py checks them on known slopes.
_MIN_PLATEAU_ERROR = 0.01  # the slope also stops changing at the top of a shallow hump
_DECAY_RANGE = (0.2, 0.75)  # the assumed ratio of one change of slope to the one before

WHY_NO_THIRD_SLOPE = (
    f"it takes {_MIN_FIT_POINTS} sizes past the second elbow, spanning a factor of "
    f"{math.exp(_MIN_FIT_SPAN):g}, where the lower bound is under half of both its value over all n and the "
    "ceiling log(nⁿ/n!)"
)
WHY_NO_FIT = (
    f"it takes a clear second elbow at {_MIN_FIT_POINTS} values of n whose logarithms span a factor of "
    f"{math.exp(_MIN_FIT_SPAN):g}"
)


class Slope(NamedTuple):
    """An exponent and its error."""

    value: float = math.nan
    error: float = math.nan


class Elbow(NamedTuple):
    """An interpolated size, between two computed sizes that enclose the elbow."""

    size: float = math.nan
    lower: float = math.nan
    upper: float = math.nan

    def divided_by(self, factor: float) -> "Elbow":
        return Elbow(self.size / factor, self.lower / factor, self.upper / factor)


def log_points(sizes: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The logarithms of the sizes and the values, at the points where the value is positive."""
    return np.log(sizes[values > 0]), np.log(values[values > 0])


def local_exponents(curve: Curve) -> tuple[Floats, Floats, Floats]:
    """The inner sizes, the slope of log value against log size at each, and its error.

    The slope is that of a parabola through three points. Its error is the distance to the farthest of the
    two chords and the neighbouring slopes.
    """
    x, y = log_points(curve.sizes, curve.lower)
    before = np.searchsorted(x, x - _MIN_CHORD, side="right") - 1
    after = np.searchsorted(x, x + _MIN_CHORD)
    inner = np.flatnonzero((before >= 0) & (after < len(x)))
    ends = np.array([before[inner], after[inner]])
    steps = x[ends] - x[inner]
    chords = (y[ends] - y[inner]) / steps
    slopes = (chords[0] * steps[1] - chords[1] * steps[0]) / (steps[1] - steps[0])
    neighbours = slopes[np.searchsorted(inner, ends).clip(max=len(inner) - 1)]
    errors = np.abs(np.vstack([chords, neighbours]) - slopes).max(axis=0)
    return curve.sizes[curve.lower > 0][inner], slopes, errors


def plateaus(curve: Curve) -> tuple[Slope, Slope]:
    """The slopes before and after the first elbow, if the sizes reach both and they differ.

    They are read from the two ends of the worst case over all n. The curve follows that value up to its
    second elbow, which at a small n comes before the slope has had room to settle.
    """
    slopes = _chord_slopes(curve)
    if _why_no_plateaus(slopes):
        return Slope(), Slope()
    changes = np.abs(np.diff(slopes))
    return Slope(slopes[0], _plateau_error(changes)), Slope(slopes[-1], _plateau_error(changes[::-1]))


def why_no_first_elbow(curve: Curve) -> str:
    """Why `first_elbow` finds none, as the end of a sentence."""
    return (
        _why_no_plateaus(_chord_slopes(curve))
        or "at this n the slope is not seen to pass midway between the first two slopes"
    )


def why_no_second_elbow(curve: Curve) -> str:
    """Why `second_elbow` finds none, as the end of a sentence."""
    known = (curve.lower > 0) & (curve.any_n > 0)
    if not known.any():
        return "no size has a positive lower bound both at this n and over all n"
    if curve.lower[known][-1] / curve.any_n[known][-1] >= SHARE:
        return f"at the largest size the lower bound is still {SHARE:.0%} or more of its value over all n"
    return f"from the smallest size on, the lower bound is under {SHARE:.0%} of its value over all n"


def first_elbow(curve: Curve, before: Slope, after: Slope) -> Elbow:
    """The size at which the slope is midway between two plateaus. Its interval allows for their errors."""
    if math.isnan(before.value):
        return Elbow()
    middle, error = (before.value + after.value) / 2, (before.error + after.error) / 2
    falling = before.value > after.value
    crossings = [_tangent_point(curve, slope, falling) for slope in (middle, middle - error, middle + error)]
    if any(math.isnan(crossing.size) for crossing in crossings):
        return Elbow()
    lower = min(crossing.lower for crossing in crossings)
    upper = max(crossing.upper for crossing in crossings)
    return Elbow(crossings[0].size, lower, upper)


def second_elbow(curve: Curve) -> Elbow:
    """The size past which the worst case at this n stays under 90% of the worst case over all n."""
    known = (curve.lower > 0) & (curve.any_n > 0)
    sizes, excess = curve.sizes[known], curve.lower[known] / curve.any_n[known] - SHARE
    above = np.flatnonzero(excess >= 0)
    if not len(above) or above[-1] == len(sizes) - 1:
        return Elbow()
    last = above[-1]
    lower, upper = sizes[last], sizes[last + 1]
    fraction = excess[last] / (excess[last] - excess[last + 1])
    return Elbow(lower * (upper / lower) ** fraction, lower, upper)


def third_slope(curve: Curve) -> Slope:
    """The mean slope past the second elbow, where the curve rises in steps.

    Only values under half of both the worst case over all n and the ceiling log(nⁿ/n!) are used.
    """
    past = curve.sizes > second_elbow(curve).size
    if not past.any():
        return Slope()
    clear = past & (curve.lower < np.minimum(curve.any_n, permutation_bound(curve.n)) / 2)
    return power_law(curve.sizes[clear], curve.lower[clear])[0]


def power_law(inputs: Floats, values: Floats, log_errors: Floats | float = 0.0) -> tuple[Slope, float]:
    """The exponent and scale of values ≈ scale · inputs^exponent, by least squares on log axes.

    Departures from the line are systematic, so the error is the larger of the standard one and the difference
    between fits to the first and last half of the points, plus what `log_errors` in the values can cause.
    """
    x, y = log_points(inputs, values)
    if len(x) < _MIN_FIT_POINTS or np.ptp(x) < _MIN_FIT_SPAN:
        return Slope(), math.nan
    exponent, half = _regression_slope(x, y), (len(x) + 1) // 2
    standard_error = math.sqrt(np.var(y - exponent * x) / np.var(x) / (len(x) - 2))
    between_halves = abs(_regression_slope(x[:half], y[:half]) - _regression_slope(x[-half:], y[-half:]))
    leverage = (x - x.mean()) / (len(x) * np.var(x))
    propagated = math.hypot(*leverage * np.broadcast_to(log_errors, values.shape)[values > 0])
    log_scale = min(y.mean() - exponent * x.mean(), 700)  # exp overflows soon after
    return Slope(exponent, max(standard_error, between_halves) + propagated), math.exp(log_scale)


def _chord_slopes(curve: Curve) -> Floats:
    """The slopes of successive chords of the worst case over all n."""
    x, y = log_points(curve.sizes, curve.any_n)
    ends = _chord_ends(x)
    return np.diff(y[ends]) / np.diff(x[ends]) if len(ends) > 1 else np.zeros(0)


def _why_no_plateaus(slopes: Floats) -> str | None:
    """Why the first and the last of these chords are not two regimes, or None if they are."""
    if len(slopes) + 1 < _MIN_PLATEAU_POINTS:
        return f"it takes {_MIN_PLATEAU_POINTS} sizes that are a factor of {math.exp(_PLATEAU_CHORD):g} apart"
    if abs(slopes[0] - slopes[-1]) < _MIN_SLOPE_CHANGE:
        return f"the slopes at the two ends of the sweep differ by less than {_MIN_SLOPE_CHANGE}"
    changes = np.abs(np.diff(slopes))
    ends = {"smallest": changes[0], "largest": changes[-1]}
    unsettled = [end for end, change in ends.items() if change > _MAX_END_CHANGE * changes.max()]
    return f"the slope is still changing at the {' and the '.join(unsettled)} sizes" if unsettled else None


def _chord_ends(x: Floats) -> list[int]:
    """Indices from the first point to the last, at least `_PLATEAU_CHORD` apart."""
    ends = [0]
    while ends[-1] < len(x):
        ends.append(int(np.searchsorted(x, x[ends[-1]] + _PLATEAU_CHORD)))
    # The last index is past the end. The chord before it is stretched to the last point.
    return [*ends[:-2], len(x) - 1]


def _plateau_error(changes: Floats) -> float:
    """The error of the slope at an edge of the sweep, where it is still changing.

    It is twice the remaining change, taken as a geometric series. The ratio is the slower of the decays
    seen in the three `changes` nearest to the edge, which come first.
    """
    last, previous, earlier = changes[:3].clip(min=1e-12)
    ratio = np.clip(max(last / previous, math.sqrt(last / earlier)), *_DECAY_RANGE)
    return max(float(2 * last * ratio / (1 - ratio)), _MIN_PLATEAU_ERROR)


def _regression_slope(x: Floats, y: Floats) -> float:
    return float(np.mean((x - x.mean()) * (y - y.mean())) / np.var(x))


def _tangent_point(curve: Curve, slope: float, falling: bool) -> Elbow:
    """The size at which the curve's slope passes `slope`: the point farthest from a line of that slope.

    Unlike a search among differences, this is not misled by a stray step elsewhere.
    """
    x, y = log_points(curve.sizes, curve.lower)
    height = y - slope * x
    if not falling:  # past the second elbow the slope would fall through the same value
        height = -height[~(x > np.log(second_elbow(curve).upper))]
    if len(height) < 3 or (peak := int(height.argmax())) in (0, len(height) - 1):
        return Elbow()
    near = np.s_[peak - 1 : peak + 2]
    rise, fall = np.diff(height[near]) / np.diff(x[near])
    left, right = (x[near][:-1] + x[near][1:]) / 2
    lower, _, upper = curve.sizes[curve.lower > 0][near]
    return Elbow(math.exp(left + (right - left) * rise / (rise - fall)), lower, upper)
