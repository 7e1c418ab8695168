"""The one place that chooses a method for a block, from predicted cost and accuracy.

The order is the same for the value and the table: an exact method if it is cheap, the saddle point if
it is accurate enough, and then a coarse stand-in, summed if that is cheap and sampled if not.
Every method returns None when it does not apply or would cost more than its budget.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from permmix._matching.coarsening import coarsen
from permmix._matching.methods import fourier, glynn
from permmix._matching.methods import mcmc as swaps
from permmix._matching.methods import pruned_dp as recursion
from permmix._matching.methods import saddlepoint as saddle
from permmix._matching import sampling
from permmix._matching.methods import transfer_matrix as chain
from permmix._matching.methods.saddlepoint import Normal
from permmix._matching.problem import Effort, Marginals, Matching
from permmix._numerics.stirling import log_multinomial_peak
from permmix.results import Estimate

Answer = TypeVar("Answer")

_SUMS = {"glynn": glynn.value, "fourier": fourier.value, "chain": chain.value, "recursion": recursion.value}
VALUE_METHODS = (*_SUMS, "saddle", "sampling", "coarse")
TABLE_METHODS = ("fourier", "recursion", "saddle", "sampling", "coarse")

_FORCED_BUDGET = 2e10
_TIGHT = 1e-4  # sampling gets no closer than this
_LOOSE_CUTOFF = 1e-9  # for the recursion where it need not be exact


def choose_value(problem: Matching, effort: Effort) -> Estimate[float]:
    """log P(S = totals), to `atol` or to `rtol` of its excess over the multinomial's."""
    if effort.method in _SUMS:
        budget = np.inf if effort.method == "glynn" else _FORCED_BUDGET
        return _or_refuse(_SUMS[effort.method](problem, budget), problem, effort)
    found: list[Estimate[float] | None] = []
    for budget in [] if effort.method else [effort.exact_ops / 25, effort.exact_ops]:
        for method in _SUMS.values():
            if (result := method(problem, budget)) and result.kind == "exact":
                return result
            found.append(result)
    normal = Normal(problem)
    excess = abs(normal.rough_value - log_multinomial_peak(problem.totals))
    target, closest = max(effort.atol, effort.rtol * excess), _TIGHT * min(excess, 1)
    if effort.method == "sampling":
        found.append(sampling.log_probability(problem, max(target, closest), effort))
    if effort.method in (None, "saddle"):
        found.append(saddle.value(normal))
    if effort.method is None and _least_error(found) > target:
        tight, budget = target < closest, 10 * effort.exact_ops
        found.append(
            fourier.value(problem, budget)
            or glynn.value(problem, np.inf if tight else budget)
            or (recursion.value(problem, effort.sampling_ops) if tight else None)
        )
    if effort.method in (None, "coarse") and (to_beat := _least_error(found)) > max(target, closest):
        found.append(_coarse_value(normal, max(target, closest), effort, to_beat))
    return _or_refuse(min(filter(None, found), key=lambda r: r.error, default=None), problem, effort)


def choose_table(problem: Matching, effort: Effort, shortfall: Callable[[Marginals], float]) -> Marginals:
    """The table. `shortfall` gives an approximate one's error as a multiple of what is allowed."""
    normal = Normal(problem)
    if effort.method:
        forced: dict[str, Callable[[], Marginals | None]] = {
            "fourier": lambda: fourier.table(problem, _FORCED_BUDGET),
            "recursion": lambda: recursion.table(problem, _FORCED_BUDGET),
            "saddle": lambda: saddle.table(normal),
            "sampling": lambda: swaps.table(problem, effort.rng),
            "coarse": lambda: _coarse_table(normal, effort, shortfall),
        }
        return _or_refuse(forced[effort.method](), problem, effort)
    table = _summed_table(problem, effort.exact_ops, effort.cutoff)
    if table and (table.kind == "exact" or shortfall(table) <= 1):
        return table
    if (table := saddle.table(normal)) and shortfall(table) <= 1:
        return table
    rough = _coarse_table(normal, effort, shortfall) if effort.coarsen else swaps.table(problem, effort.rng)
    return _or_refuse(rough or table, problem, effort)


def _summed_table(problem: Matching, budget: float, cutoff: float) -> Marginals | None:
    return (
        (recursion.table(problem, budget / 30, cutoff) if problem.n <= 30 else None)
        or fourier.table(problem, budget / 10 if problem.n < 10**4 else 4 * budget)
        or recursion.table(problem, budget, cutoff)
        or fourier.table(problem, 4 * budget)
    )


def _coarse_value(normal: Normal, target: float, effort: Effort, to_beat: float) -> Estimate[float] | None:
    """Coarser stand-ins until one can be solved within the cap."""
    for tolerance in target / 3 * 2.5 ** np.arange(16):
        coarse = coarsen(normal, tolerance, tolerance, rounds=3)
        if coarse.error > to_beat:
            return None
        small = coarse.problem
        inner = fourier.value(small, effort.exact_ops) or recursion.value(
            small, effort.exact_ops, _LOOSE_CUTOFF
        )
        if not inner or inner.error > target:
            # Noise far above the tolerance says that a coarser stand-in would do better.
            worst = min(to_beat, max(1.3 * target, 2 * tolerance))
            inner = sampling.log_probability(small, max(target, coarse.error), effort, worst)
        if inner:
            return coarse.value(inner)
        if to_beat < 2 * tolerance:
            return None
    return None


def _coarse_table(
    normal: Normal, effort: Effort, shortfall: Callable[[Marginals], float]
) -> Marginals | None:
    """From the coarsest stand-in that is accurate; failing that, the finest that can be solved at all."""
    ladder, tolerance = [], 0.2
    while True:
        ladder.append(coarse := coarsen(normal, tolerance, tolerance / 2, rounds=1))
        missed = shortfall(coarse.table(Marginals(lambda _: np.empty(0), 0.0, "unsolved", "sampled")))
        if missed <= 1 or tolerance <= 1e-3:
            break
        tolerance = max(tolerance / max(3, 2 * missed), 1e-3)
    for coarse in reversed(ladder):
        untried = coarse.stages or effort.cutoff < _LOOSE_CUTOFF
        cutoff = max(effort.cutoff, _LOOSE_CUTOFF)
        inner = _summed_table(coarse.problem, effort.exact_ops, cutoff) if untried else None
        if inner := inner or swaps.table(coarse.problem, effort.rng):
            return coarse.table(inner)
    return None


def _least_error(found: list[Estimate[float] | None]) -> float:
    return min((result.error for result in found if result), default=np.inf)


def _or_refuse(result: Answer | None, problem: Matching, effort: Effort) -> Answer:
    if result is None:
        size = f"{len(problem.totals)} interacting atoms with n = {problem.n}"
        if effort.method is None:
            raise ValueError(f"{size} are past what any method can do within its work limit")
        raise ValueError(f"method={effort.method!r} cannot do these {size}: leave it out to have one chosen")
    return result
