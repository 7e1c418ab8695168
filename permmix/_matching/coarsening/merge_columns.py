"""Merging into cells the columns that the normal approximation can tell apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from permmix._matching.methods.saddlepoint import Normal, reweigh
from permmix._matching.problem import TINY, Marginals, Matching
from permmix._numerics.types import Floats, Ints

# The size of the error, as a multiple of its scale. benchmarks/calibration.py tests it.
_MERGE_ERROR = 0.15
_WIDEST_CELL = 0.25  # in resistance beyond the multinomial's


@dataclass(frozen=True)
class Merged:
    """The value of `fine` is that of `problem`, plus `offset`, to within `error`."""

    fine: Normal
    coarse: Normal
    cells: Ints

    @property
    def problem(self) -> Matching:
        return self.coarse.problem

    @property
    def offset(self) -> float:
        return self.fine.leading_value - self.coarse.leading_value

    @cached_property
    def _inner(self) -> Floats:
        """The part of each entry's Mahalanobis distance that lies inside the cells."""
        outer = self.coarse.distances - 1 / self.problem.totals
        return self.fine.distances - 1 / self.fine.problem.totals - outer[:, self.cells]

    @cached_property
    def error(self) -> float:
        """What the 1/n term, left out of `offset`, changes by."""
        fine = self.fine.problem
        strain = np.minimum(self.fine.strain + self.coarse.strain[:, self.cells], 1)
        return _MERGE_ERROR * float(fine.repeats @ (fine.probs * np.abs(self._inner) * strain).sum(axis=1))

    def refine(self, table: Marginals) -> Marginals:
        fine, cells, distances = self.fine.problem, self.cells, self._inner
        within = fine.probs / np.maximum(self.problem.probs, TINY)[:, cells]
        error = self.fine.table_error(np.minimum(np.abs(distances), 1))
        # A row's own cell only takes up the slack of the others, and the scatter inside it does not matter.
        error += within * (table.error * (self.problem.leaving > 0))[:, cells]
        return replace(
            table,
            draw=lambda sweeps: within * table.finish(table.draw(sweeps))[:, cells],
            finish=lambda mean: reweigh(fine, mean, distances),
            error=error,
        )


def merge(normal: Normal, tolerance: float) -> Merged | None:
    """The widest cells whose effect on the value is within `tolerance`, or None if too few columns merge."""
    problem, k = normal.problem, len(normal.problem.totals)
    apart = normal.apart
    tree = scipy.cluster.hierarchy.linkage(scipy.spatial.distance.squareform(apart, checks=False), "complete")
    # A cheap forecast of the error: each cell's inner scatter, as far as it bears on what is not normal.
    bearing = problem.repeats @ (problem.probs * np.minimum(normal.strain, 1))
    width = _WIDEST_CELL
    while width >= max(tree[k // 4, 2] if k > 8 else tree[0, 2], 1e-14):
        cells = _cut(tree, width)
        same = (cells[:, None] == cells) * problem.totals
        if _MERGE_ERROR * bearing @ ((same * apart).sum(axis=1) / same.sum(axis=1)) <= tolerance:
            members = np.eye(k, cells.max() + 1)[cells]
            totals = np.bincount(cells, problem.totals).astype(np.int64)
            coarse = replace(problem, probs=problem.probs @ members, totals=totals, overlap=False)
            if (merged := Merged(normal, Normal(coarse), cells)).error <= tolerance:
                return merged
        width /= 2
    return None


def _cut(tree: Floats, height: float) -> Ints:
    """Each leaf's cluster, numbered in order of first appearance. SciPy's checks would cost far more."""
    k = len(tree) + 1
    tops = list(range(2 * k - 1))
    for step, (left, right) in reversed(list(enumerate(tree[tree[:, 2] <= height, :2].astype(int).tolist()))):
        tops[left] = tops[right] = tops[k + step]
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(top, len(numbers)) for top in tops[:k]])
