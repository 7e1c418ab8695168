"""Where to add sizes to a sweep so that its map is resolved."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from permmix.results import Floats
from sweeps.report.curves import Curve, classes, curves
from sweeps.report.elbows import SHARE


def next_points(table: pa.Table, tolerance: float) -> tuple[Floats, NDArray[np.int64]]:
    """One round's extra points, as sizes and their ns. There are none once the map is resolved.

    At each n, a step between two sizes is halved if it holds the second elbow, or if `worst_lower` bends
    enough to leave a straight line on log axes by more than `tolerance`. No step shorter than `tolerance`
    is halved, and no point already in the table is asked for again, even if it failed.
    """
    if not tolerance > 0:
        raise ValueError(f"tolerance must be positive, not {tolerance}")
    points = {
        (size, curve.n)
        for group in classes(table)
        for curve in curves(group.table)
        for size in _midpoints(curve, np.log1p(tolerance))
    }
    ordered = sorted(points)
    return np.array([size for size, _ in ordered], float), np.array([n for _, n in ordered], np.int64)


def _midpoints(curve: Curve, tolerance: float) -> set[float]:
    known = curve.lower > 0
    x, y = np.log(curve.sizes[known]), np.log(curve.lower[known])
    if len(x) < 2:
        return set()
    steps, excess = np.diff(x), curve.lower[known] - SHARE * curve.any_n[known]
    elbow = (excess[:-1] >= 0) & (excess[1:] < 0)
    # Two points say nothing of how a curve bends, so a lone step is halved.
    bend = np.abs(np.diff(np.diff(y) / steps)) * 2 / (steps[:-1] + steps[1:]) if len(x) > 2 else [np.inf]
    bend = np.pad(bend, 1)
    sag = np.maximum(bend[:-1], bend[1:])[: len(steps)] * steps**2 / 8
    middles = np.exp(x[:-1] + steps / 2)[(steps > tolerance) & (elbow | (sag > tolerance))]
    # Sizes count to 12 digits.
    return {float(f"{size:.12g}") for size in middles} - set(curve.sizes.tolist())
