"""Partitions of a class, and the caps that they put on the eigenvalues of its mixtures."""

from dataclasses import dataclass

import numpy as np

from permmix.bounds.rounding import down, up
from permmix.bounds.rulers import ruler_for
from permmix.checks import check_range
from permmix.mixture import MAX_N
from permmix.results import Bracket, Floats
from permmix.spaces import Interval

_MOST_CAPS = 64


def partition_diameter(space: Interval, k: int) -> Bracket:
    """D_k of eq. 13: the least that the largest Rényi-½ diameter among k cells can be.

    On an interval, cells of equal natural length attain it, and the ends differ by rounding alone.
    """
    length = ruler_for(space).length
    check_range("k", k, 1, MAX_N, whole=True)
    if space.low == space.high:
        return Bracket(0.0, 0.0)
    diameter = (length / int(k)) ** 2 / 4
    return Bracket(down(diameter, 4e-15), up(diameter, 4e-15))


@dataclass(frozen=True)
class Caps:
    """What holds for every mixture within each cell of a partition. Upper bounds need nothing else.

    Row i stands for `copies` congruent cells. In each, log(1 − λ) ≥ log_gaps[i] for λ₂, λ₃, … in turn,
    the later eigenvalues have −Σ log(1 − λ) ≤ tails[i], and all together sum to at most traces[i].
    """

    log_gaps: Floats
    tails: Floats
    traces: Floats
    copies: int


def eigenvalue_caps(space: Interval, cells: int = 1) -> Caps:
    """The caps within each of `cells` cells of equal natural length."""
    ruler = ruler_for(space)
    if not ruler.can_split(cells):
        diameter = np.array([partition_diameter(space, cells).upper])
        return Caps(-diameter[:, None], (np.pi**2 / 6 - 1) * diameter, np.pi**2 / 6 * diameter, cells)
    lows, highs = (ends[0] for ends in ruler.split(*ruler.whole, cells))
    traces = ruler.capacities(lows, highs)
    count = int(min(1.3 * traces.max() + 2, _MOST_CAPS))
    columns = []
    for k in range(1, count + 1):
        starts, ends = ruler.split(lows, highs, k)
        columns.append(ruler.log_gaps(starts.ravel(), ends.ravel()).reshape(starts.shape).min(axis=1))
    # Σ 1/k² over k > count is below 1/(count + ½), by convexity.
    tails = ruler.lengths(lows, highs) ** 2 / 4 / (count + 0.5)
    return Caps(np.maximum.accumulate(np.column_stack(columns), axis=1), tails, traces, cells // len(lows))
