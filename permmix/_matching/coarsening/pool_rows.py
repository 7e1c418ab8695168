"""Pooling the many rows that seldom leave a column into a few that leave it more often."""

from dataclasses import dataclass, replace

import numpy as np

from permmix._matching.methods.saddlepoint import Normal
from permmix._matching.problem import TINY, Marginals, Matching
from permmix._numerics.types import Floats, Ints

# The size of the error, as a multiple of its scale. benchmarks/calibration.py tests it.
_POOL_ERROR = 0.25
_SPILL = 0.1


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

    def refine(self, table: Marginals) -> Marginals:
        probs, pooled = self.fine.problem.probs, np.maximum(self.problem.probs, TINY)

        def draw(sweeps: int) -> Floats:
            result = probs * (table.draw(sweeps) / pooled)[self.rows]
            return result / result.sum(axis=1, keepdims=True)

        # A pool that changes what its column takes is felt, more faintly, by the columns that it trades with.
        links = self.fine.problem.coupling
        felt = np.maximum(self.errors, _SPILL * links @ self.errors / np.maximum(links.sum(axis=1), TINY))
        error = probs * (
            (table.error / pooled)[self.rows] + np.maximum.outer(felt[self.fine.problem.anchors], felt)
        )
        return replace(table, draw=draw, error=error)


def pool(normal: Normal, tolerance: float) -> Pooled | None:
    """Pools whose effect on the value is within `tolerance`, or None if they would save little."""
    problem, k = normal.problem, len(normal.problem.totals)
    anchors, leave = problem.anchors, problem.leaving.sum(axis=1)
    # Pooling turns a nearly Poisson number of leavers into a binomial one. The normal term makes up
    # for that, and the better the more of them take each link.
    each = (problem.leaving * (2 * normal.apart * np.minimum(2 * normal.apart, 1))[anchors]).sum(axis=1)
    rare_links = np.bincount(anchors, problem.repeats * each, k)
    crowd = 1 / np.maximum(rare_links, 1 / np.maximum(np.bincount(anchors, problem.repeats * leave, k), 1))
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
