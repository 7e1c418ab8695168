"""The one place that chooses a method for a block, from predicted cost and accuracy.

The order is the same for the value and the table: an exact method if it is cheap, the saddle point if
it is accurate enough, an exact method at greater cost, and last a coarse stand-in, solved or sampled.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from permmix.matching import chain, fourier, glynn, particles, recursion, saddle, swaps
from permmix.matching.coarse import Merged, Pooled, coarse_name, merge, pool
from permmix.matching.problem import Effort, Matching, Table
from permmix.matching.saddle import Normal
from permmix.results import Estimate
from permmix.stirling import log_multinomial_peak

# Each returns None when it does not apply or would cost more than its budget.
_SUMS = {"fourier": fourier.value, "glynn": glynn.value, "chain": chain.value, "recursion": recursion.value}
VALUE_METHODS = (*_SUMS, "saddle", "sampling")
TABLE_METHODS = ("fourier", "recursion", "saddle", "sampling")

Answer = TypeVar("Answer")

_FORCED_BUDGET = 3e10
_TIGHT = 1e-4  # sampling gets no closer than this
_LOOSE_CUTOFF = 1e-9


def choose_value(problem: Matching, effort: Effort) -> Estimate[float]:
    """log P(S = totals), to `atol` or to `rtol` of its excess over the multinomial's."""
    normal = Normal(problem)
    if effort.method in _SUMS:
        budget = np.inf if effort.method == "glynn" else _FORCED_BUDGET
        return _or_refuse(_SUMS[effort.method](problem, budget), problem, effort)
    if effort.method == "saddle":
        return _or_refuse(saddle.value(normal), problem, effort)
    found: list[Estimate[float]] = []
    if effort.method is None:
        for result in _sums(problem, [effort.quick / 50, effort.quick]):
            if result.kind == "exact":
                return result
            found.append(result)
    excess = abs(min(normal.leading_value, 0) - log_multinomial_peak(problem.totals))
    target = max(effort.atol, effort.rtol * excess)
    if effort.method is None:
        found.extend(filter(None, [saddle.value(normal)]))
        if found and (best := min(found, key=_error)).error <= target:
            return best
        tight = target < _TIGHT * min(excess, 1)
        if result := fourier.value(problem, 10 * effort.quick) or glynn.value(
            problem, np.inf if tight else 10 * effort.quick
        ):
            return result
        if tight and (result := recursion.value(problem, effort.cap)) and result.error <= _TIGHT:
            return result
    to_beat = min(map(_error, found), default=np.inf)
    found.extend(filter(None, [_coarse_value(normal, max(target, _TIGHT * min(excess, 1)), effort, to_beat)]))
    return _or_refuse(min(found, key=_error, default=None), problem, effort)


def choose_table(problem: Matching, effort: Effort, accurate: Callable[[Table], bool]) -> Table:
    """The table. `accurate` says whether an approximate one will do."""
    normal = Normal(problem)
    forced: dict[str | None, Callable[[], Table | None]] = {
        "fourier": lambda: fourier.table(problem, _FORCED_BUDGET),
        "recursion": lambda: recursion.table(problem, _FORCED_BUDGET),
        "saddle": lambda: saddle.table(normal),
        "sampling": lambda: swaps.table(problem, effort.rng),
    }
    if effort.method:
        return _or_refuse(forced[effort.method](), problem, effort)
    if table := _summed_table(problem, effort.quick, effort.cutoff):
        return table
    if (table := saddle.table(normal)) and accurate(table):
        return table
    # Narrower cells until their error will do; failing that, the narrowest that can be solved at all.
    tolerance = effort.rtol
    for _ in range(3):
        stages, coarse = _coarsen(normal, tolerance, tolerance / 8, rounds=1)
        inner = (
            _summed_table(coarse, effort.quick, max(effort.cutoff, _LOOSE_CUTOFF))
            if stages or effort.cutoff < _LOOSE_CUTOFF
            else None
        )
        if not (inner := inner or swaps.table(coarse, effort.rng)):
            break
        for stage in reversed(stages):
            inner = stage.refine(inner)
        table, tolerance = inner, tolerance / 8
        if not stages or accurate(table):
            break
    return _or_refuse(table, problem, effort)


def _sums(problem: Matching, budgets: list[float]) -> Iterator[Estimate[float]]:
    return (result for budget in budgets for method in _SUMS.values() if (result := method(problem, budget)))


def _summed_table(problem: Matching, budget: float, cutoff: float) -> Table | None:
    if len(problem.totals) == 1:
        return Table(lambda _: problem.probs, 0.0, "saddle", "exact")
    return (
        fourier.table(problem, budget / 10)
        or recursion.table(problem, budget, cutoff)
        or fourier.table(problem, 4 * budget)
    )


def _coarsen(
    normal: Normal, merging: float, pooling: float, rounds: int
) -> tuple[list[Merged | Pooled], Matching]:
    stages: list[Merged | Pooled] = []
    while len(stages) < rounds and len(normal.problem.totals) > 1 and (merged := merge(normal, merging)):
        stages.append(merged)
        normal, merging = merged.coarse, merging - merged.error
    if len(normal.problem.totals) > 1 and (pooled := pool(normal, pooling)):
        stages.append(pooled)
    return stages, stages[-1].problem if stages else normal.problem


def _coarse_value(normal: Normal, target: float, effort: Effort, to_beat: float) -> Estimate[float] | None:
    """Coarser stand-ins until one can be solved within the cap."""
    k = len(normal.problem.totals)
    for tolerance in target / 3 * 4.0 ** np.arange(12):
        stages, coarse = _coarsen(normal, tolerance, tolerance / k, rounds=3)
        if (blur := sum(stage.error for stage in stages)) > to_beat:
            return None
        if len(coarse.totals) == 1:
            inner: Estimate[float] | None = Estimate(0.0, 0.0, "saddle", "asymptotic")
        else:
            inner = (
                None
                if effort.method
                else fourier.value(coarse, effort.quick)
                or recursion.value(coarse, effort.quick / 4, _LOOSE_CUTOFF)
            )
            if not inner or inner.error > target:
                inner = particles.value(coarse, max(target, blur), effort.cap, effort.rng, to_beat)
        if inner and stages:
            value, error = (
                inner.value + sum(stage.offset for stage in stages),
                float(np.hypot(inner.error, blur)),
            )
            return Estimate(
                value,
                error,
                coarse_name(inner.method),
                "sampled" if inner.kind == "sampled" else "asymptotic",
            )
        if inner or to_beat < np.inf:
            return inner
    return None


def _error(result: Estimate[float]) -> float:
    return result.error


def _or_refuse(result: Answer | None, problem: Matching, effort: Effort) -> Answer:
    if result is None:
        size = f"{len(problem.totals)} interacting atoms with n = {problem.n}"
        if effort.method is None:
            raise ValueError(f"{size} are past what any method can do within its work limit")
        raise ValueError(
            f"method={effort.method!r} cannot do these {size}: leave method out to have one chosen"
        )
    return result
