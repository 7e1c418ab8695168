"""A smaller matching problem whose answers can be carried back to a large one.

Columns are merged and rows are pooled where the normal approximation describes the difference. Any method
then solves what is left.
"""

from dataclasses import dataclass, replace

import numpy as np

from permmix._matching.coarsening.merge_columns import Merged, merge
from permmix._matching.coarsening.pool_rows import Pooled, pool
from permmix._matching.methods.saddlepoint import Normal
from permmix._matching.problem import Marginals, Matching
from permmix.results import Estimate, Kind


@dataclass(frozen=True)
class Coarse:
    """The smaller `problem`, and the stages that made it from the original."""

    problem: Matching
    stages: list[Merged | Pooled]

    @property
    def error(self) -> float:
        return sum(stage.error for stage in self.stages)

    def refine_log_probability(self, inner: Estimate[float]) -> Estimate[float]:
        """Turn the smaller problem's log-probability into the original's."""
        if not self.stages:
            return inner
        value = inner.value + sum(stage.offset for stage in self.stages)
        return Estimate(value, float(np.hypot(inner.error, self.error)), *_labels(inner))

    def refine_marginals(self, inner: Marginals) -> Marginals:
        """Turn the smaller problem's marginals into the original's."""
        if not self.stages:
            return inner
        method, kind = _labels(inner)
        for stage in reversed(self.stages):
            inner = stage.refine(inner)
        return replace(inner, method=method, kind=kind)


def coarsen(normal: Normal, merging: float, pooling: float, rounds: int) -> Coarse:
    """Merge columns up to `rounds` times within the tolerance `merging`, then pool rows within `pooling`."""
    stages: list[Merged | Pooled] = []
    while len(stages) < rounds and len(normal.problem.totals) > 1 and (merged := merge(normal, merging)):
        stages.append(merged)
        normal, merging = merged.coarse, merging - merged.error
    if len(normal.problem.totals) > 1 and (pooled := pool(normal, pooling)):
        return Coarse(pooled.problem, [*stages, pooled])
    return Coarse(normal.problem, stages)


def _labels(inner: Estimate[float] | Marginals) -> tuple[str, Kind]:
    return f"coarse {inner.method}", "sampled" if inner.kind == "sampled" else "asymptotic"
