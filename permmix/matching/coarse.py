"""A small stand-in for a large matching that is normal in some places and not in others.

Columns that the normal approximation can tell apart are merged into cells, and rows that seldom
leave their cell are pooled into a few that leave more often. Any method then solves what is left.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from permmix.matching.problem import TINY, Matching, Table
from permmix.matching.saddle import Normal, reweigh
from permmix.results import Estimate, Floats, Ints, Kind

# The sizes of the errors, as multiples of their scales. benchmarks/calibration.py tests them.
_MERGE_ERROR = 0.15
_POOL_ERROR = 0.25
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

    def refine(self, table: Table) -> Table:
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
    apart = np.maximum(normal.resistances - 1 / problem.totals - 1 / problem.totals[:, None], 0)
    tree = linkage(squareform(apart, checks=False), "complete")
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


@dataclass(frozen=True)
class Pooled:
    """The value of `fine` is that of `problem`, plus `offset`, to within `error`."""

    fine: Normal
    problem: Matching
    rows: Ints  # where each fine row went
    errors: Floats  # for each column's pool

    @property
    def error(self) -> float:
        return float(self.errors.sum())

    @property
    def offset(self) -> float:
        return self.fine.log_density - Normal(self.problem).log_density

    def refine(self, table: Table) -> Table:
        probs, pooled = self.fine.problem.probs, np.maximum(self.problem.probs, TINY)

        def draw(sweeps: int) -> Floats:
            result = probs * (table.draw(sweeps) / pooled)[self.rows]
            return result / result.sum(axis=1, keepdims=True)

        error = probs * (
            (table.error / pooled)[self.rows]
            + np.maximum.outer(self.errors[self.fine.problem.anchors], self.errors)
        )
        return replace(table, draw=draw, error=error)


def pool(normal: Normal, tolerance: float) -> Pooled | None:
    """Pools whose effect on the value is within `tolerance`, or None if they would save little."""
    problem, k = normal.problem, len(normal.problem.totals)
    anchors, leave = problem.anchors, problem.leaving.sum(axis=1)
    # Pooling turns a nearly Poisson number of leavers into a binomial one. The normal term makes up
    # for that, and the better the more of them there are.
    crowd = np.maximum(np.bincount(anchors, problem.repeats * leave, k), 1)
    heavy = max((problem.totals > 10).sum(), 1)
    chance = np.minimum(tolerance / heavy / _POOL_ERROR * crowd, 0.2)
    quiet = leave < chance[anchors]
    flows = np.zeros((k, k))
    np.add.at(flows, anchors[quiet], problem.repeats[quiet, None] * problem.leaving[quiet])
    before = np.bincount(anchors[quiet], problem.repeats[quiet], k).astype(np.int64)
    after = np.minimum(before, np.ceil(flows.sum(axis=1) / chance).astype(np.int64) + 3)
    if (before - after).sum() < problem.n / 4:
        return None
    used = np.flatnonzero(before)
    pools = flows[used] / after[used, None]
    pools[np.arange(len(used)), used] = 1 - pools.sum(axis=1)
    rows = np.where(quiet, (~quiet).sum() + np.searchsorted(used, anchors), np.cumsum(~quiet) - 1)
    probs, repeats = (
        np.vstack([problem.probs[~quiet], pools]),
        np.append(problem.repeats[~quiet], after[used]),
    )
    pooled = replace(
        problem, probs=probs, repeats=repeats, totals=problem.totals - before + after, overlap=False
    )
    return Pooled(normal, pooled, rows, _POOL_ERROR * flows.sum(axis=1) / np.maximum(after, 1) / crowd)


@dataclass(frozen=True)
class Coarse:
    """A stand-in `problem`, and the stages that carry its answers back."""

    problem: Matching
    stages: list[Merged | Pooled]

    @property
    def error(self) -> float:
        return sum(stage.error for stage in self.stages)

    def value(self, inner: Estimate[float]) -> Estimate[float]:
        if not self.stages:
            return inner
        value = inner.value + sum(stage.offset for stage in self.stages)
        return Estimate(value, float(np.hypot(inner.error, self.error)), *_labels(inner))

    def table(self, inner: Table) -> Table:
        if not self.stages:
            return inner
        method, kind = _labels(inner)
        for stage in reversed(self.stages):
            inner = stage.refine(inner)
        return replace(inner, method=method, kind=kind)


def coarsen(normal: Normal, merging: float, pooling: float, rounds: int) -> Coarse:
    """Up to `rounds` merges that share the tolerance `merging`, then pools within `pooling`."""
    stages: list[Merged | Pooled] = []
    while len(stages) < rounds and len(normal.problem.totals) > 1 and (merged := merge(normal, merging)):
        stages.append(merged)
        normal, merging = merged.coarse, merging - merged.error
    if len(normal.problem.totals) > 1 and (pooled := pool(normal, pooling)):
        return Coarse(pooled.problem, [*stages, pooled])
    return Coarse(normal.problem, stages)


def _labels(inner: Estimate[float] | Table) -> tuple[str, Kind]:
    return f"coarse {inner.method}", "sampled" if inner.kind == "sampled" else "asymptotic"
