"""Partitions, and the best ones for a finite set of laws whose Rényi divergences are given."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.point_sets import farthest_first
from permmix._numerics.types import Floats, Ints
from permmix.results import Bracket


@dataclass(frozen=True, kw_only=True)
class Partition(Bracket):
    """A bracket on the Rényi partition diameter D_k, with a partition that reaches its upper end.

    Attributes
    ----------
    lower, upper : float
        The two ends.
    proven : bool
        Whether a theorem backs them. It is false for a user's family.
    cell_of : callable
        From members of the class to the numbers of their cells, from 0 to at most k − 1.

    References
    ----------
    Equation 13 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.partition_diameter(pm.Interval(pm.Gaussian(), 0, 6), 3).cell_of([1, 3, 5]).tolist()
    [0, 1, 2]
    """

    cell_of: Callable[[ArrayLike], Ints] = field(compare=False, repr=False)


def best_runs(renyi: Floats, k: int, share_ends: bool = False) -> tuple[float, list[int]]:
    """The least diameter of at most k runs of consecutive members, and where each run starts (step 1)."""
    spans = _spans(renyi)
    levels = np.unique(spans)
    levels = levels[levels >= np.diag(spans, int(share_ends)).max()]

    def starts(level: float) -> list[int]:
        found = [0]
        while (end := int(np.searchsorted(spans[found[-1]], level, "right"))) < len(spans):
            found.append(end - share_ends)
        return found

    level = float(levels[bisect_left(levels, True, key=lambda one: len(starts(one)) <= k)])
    return level, starts(level)


def least_diameter(renyi: Floats, k: int) -> float:
    """A lower bound on D_k. If no pair is farther apart than one around it, runs are best and it is exact."""
    if np.array_equal(np.triu(renyi), _spans(renyi)):
        return best_runs(renyi, k)[0]
    return farthest_first(lambda a: renyi[a], k)[1]


def _spans(renyi: Floats) -> Floats:
    """The diameter of the run from each member to each later one."""
    return np.maximum.accumulate(np.maximum.accumulate(np.triu(renyi), axis=1)[::-1])[::-1]
