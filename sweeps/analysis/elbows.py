"""Slopes and elbows of one curve on log axes, from its values alone. What is not found is NaN."""

import math
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from sweeps.analysis.curves import Curve

SHARE = 0.9  # of the value over all n, at the second elbow
_SHORTEST_CHORD = 0.1  # in log size; a shorter one would magnify the witness search's last digits
_PLATEAU_CHORD = math.log(1.6)
_LEAST_ERROR = 0.01  # of a plateau, whose drift also vanishes at the top of a shallow hump
_LEAST_TURN = 0.2  # between two plateaus' slopes


class Slope(NamedTuple):
    value: float = math.nan
    error: float = math.nan


class Elbow(NamedTuple):
    """An interpolated size, between two computed sizes that enclose the elbow."""

    size: float = math.nan
    lower: float = math.nan
    upper: float = math.nan


def logs(sizes: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Both logarithms, at the points that have them."""
    return np.log(sizes[values > 0]), np.log(values[values > 0])


def ceiling(n: int) -> float:
    """log(nⁿ/n!), which no mixture of n items exceeds."""
    return n * math.log(n) - math.lgamma(n + 1)


def local_exponents(curve: Curve) -> tuple[Floats, Floats, Floats]:
    """Sizes, the slope of log value against log size at each, and its error. The ends have none.

    The slope is that of a parabola through three points. Its error is the distance to the farthest of the
    two chords and the neighbouring slopes.
    """
    x, y = logs(curve.sizes, curve.lower)
    before = np.searchsorted(x, x - _SHORTEST_CHORD, side="right") - 1
    after = np.searchsorted(x, x + _SHORTEST_CHORD)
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

    They are read from the two ends of the value over all n. The curve follows that value up to its second
    elbow, which at a small n comes before the slope has had room to settle.
    """
    x, y = logs(curve.sizes, curve.any_n)
    kept = [0]
    while kept[-1] < len(x):
        kept.append(int(np.searchsorted(x, x[kept[-1]] + _PLATEAU_CHORD)))
    if len(kept) < 6:
        return Slope(), Slope()
    kept[-2:] = [len(x) - 1]
    chords = np.diff(y[kept]) / np.diff(x[kept])
    drifts = np.abs(np.diff(chords))
    if abs(chords[0] - chords[-1]) < _LEAST_TURN or drifts[[0, -1]].max() > drifts.max() / 3:
        return Slope(), Slope()
    return Slope(chords[0], _drift_left(drifts)), Slope(chords[-1], _drift_left(drifts[::-1]))


def first_elbow(curve: Curve, before: Slope, after: Slope) -> Elbow:
    """Where the slope is midway between two plateaus. The interval allows for their errors too."""
    if math.isnan(before.value):
        return Elbow()
    middle, error = (before.value + after.value) / 2, (before.error + after.error) / 2
    falling = before.value > after.value
    found = np.array([_tangent(curve, slope, falling) for slope in (middle, middle - error, middle + error)])
    return Elbow() if np.isnan(found).any() else Elbow(found[0, 0], found[:, 1].min(), found[:, 2].max())


def second_elbow(curve: Curve) -> Elbow:
    """The size past which the value stays under 90% of the value over all n."""
    known = (curve.lower > 0) & (curve.any_n > 0)
    sizes, excess = curve.sizes[known], curve.lower[known] / curve.any_n[known] - SHARE
    above = np.flatnonzero(excess >= 0)
    if not len(above) or above[-1] == len(sizes) - 1:
        return Elbow()
    (lower, upper), (over, under) = sizes[above[-1] :][:2], excess[above[-1] :][:2]
    return Elbow(lower * (upper / lower) ** (over / (over - under)), lower, upper)


def third_slope(curve: Curve) -> Slope:
    """The staircase's mean slope, where the value is under half of both its limit in n and its ceiling."""
    past = curve.sizes > second_elbow(curve).size
    clear = past & (curve.lower < np.minimum(curve.any_n, ceiling(curve.n)) / 2)
    return power_law(curve.sizes[clear], curve.lower[clear])[0]


def power_law(inputs: Floats, values: Floats, log_errors: Floats | float = 0.0) -> tuple[Slope, float]:
    """The exponent and scale of values ≈ scale · inputs^exponent, by least squares on log axes.

    Departures from the line are systematic, so the error is the larger of the standard one and the difference
    between fits to the first and last half of the points, plus what `log_errors` in the values can cause.
    """
    x, y = logs(inputs, values)
    if len(x) < 4 or np.ptp(x) < math.log(2):
        return Slope(), math.nan
    exponent, half = _regression(x, y), (len(x) + 1) // 2
    intercept = y.mean() - exponent * x.mean()
    standard = math.sqrt(np.var(y - exponent * x) / np.var(x) / (len(x) - 2))
    drift = abs(_regression(x[:half], y[:half]) - _regression(x[-half:], y[-half:]))
    leverage = (x - x.mean()) / (len(x) * np.var(x))
    carried = math.hypot(*leverage * np.broadcast_to(log_errors, values.shape)[values > 0])
    return Slope(exponent, max(standard, drift) + carried), math.exp(min(intercept, 700))


def _drift_left(drifts: Floats) -> float:
    """Twice the sum of the drifts to come, from the outermost three.

    Each is taken to shrink as slowly as the last one or two did, to between 20% and 75% of the one before.
    """
    last, previous, earlier = drifts[:3].clip(min=1e-12)
    ratio = np.clip(max(last / previous, math.sqrt(last / earlier)), 0.2, 0.75)
    return max(float(2 * last * ratio / (1 - ratio)), _LEAST_ERROR)


def _regression(x: Floats, y: Floats) -> float:
    return float(np.mean((x - x.mean()) * (y - y.mean())) / np.var(x))


def _tangent(curve: Curve, slope: float, falling: bool) -> Elbow:
    """Where the curve's slope passes `slope`: the point farthest from a line of that slope.

    Unlike a search among differences, this is not misled by a stray step elsewhere.
    """
    x, y = logs(curve.sizes, curve.lower)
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
