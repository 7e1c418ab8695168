"""Where to add sizes to a sweep so that its map is resolved."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from permmix._numerics.types import Floats
from sweeps.analysis.curves import Curve, curves
from sweeps.analysis.elbows import Slope, first_elbow, log_points, plateaus, second_elbow
from sweeps.analysis.groups import by_family
from sweeps.plan.axes import real


def next_points(table: pa.Table, tolerance: float) -> tuple[Floats, NDArray[np.int64]]:
    """One round's extra points, as sizes and their ns. There are none once the map is resolved.

    At each n, a step between two sizes is halved if it holds an elbow, or if `worst_lower` bends enough to
    leave a straight line on log axes by more than `tolerance`. No step shorter than `tolerance` is halved,
    and no point already in the table is asked for again, even if it failed.
    """
    if not tolerance > 0:
        raise ValueError(f"tolerance must be positive, not {tolerance}")
    points = sorted(
        {
            (size, curve.n)
            for group in by_family(table)
            for curve in curves(group.table)
            for size in _midpoints(curve, np.log1p(tolerance))
        }
    )
    return np.array([size for size, _ in points], float), np.array([n for _, n in points], np.int64)


def _midpoints(curve: Curve, tolerance: float) -> set[float]:
    """The new sizes for one curve. `tolerance` is on the log scale."""
    x, y = log_points(curve.sizes, curve.lower)
    if len(x) < 2:
        return set()
    steps = np.diff(x)
    middles = np.exp(x[:-1] + steps / 2)
    wanted = _interpolation_error(steps, np.diff(y)) > tolerance
    # More points at the first elbow do nothing for the share of its interval that is due to the plateaus.
    first = first_elbow(curve, *(Slope(plateau.value, 0) for plateau in plateaus(curve)))
    for elbow in (first, second_elbow(curve)):
        wanted |= (elbow.lower < middles) & (middles < elbow.upper)
    return {real("a size", size) for size in middles[wanted & (steps > tolerance)]} - set(curve.sizes)


def _interpolation_error(steps: Floats, rises: Floats) -> Floats:
    """The error of linear interpolation in each step: h² |f''| / 8, with the larger f'' of its two ends."""
    if len(steps) == 1:  # two points give no second derivative
        return np.array([np.inf])
    curvatures = np.pad(np.abs(np.diff(rises / steps)) * 2 / (steps[:-1] + steps[1:]), 1)
    return np.maximum(curvatures[:-1], curvatures[1:]) * steps**2 / 8
