"""log P(S = totals) by Monte Carlo: which of the two samplers to trust, and a check against proven bounds."""

from dataclasses import replace

import numpy as np

from permmix._matching import bethe
from permmix._matching.methods import annealing, smc
from permmix._matching.methods.lookahead import lookahead_error
from permmix._matching.problem import Effort, Matching
from permmix.results import Estimate

# Error allowance: sequential Monte Carlo is used up to this `lookahead_error`. On nI + J, the hardest matrix
# that we know, its bias is about one standard error at 2.5, and seven at 13. benchmarks/calibration.py
# tests this limit.
_MAX_LOOKAHEAD_ERROR = 2.0


def log_probability(
    problem: Matching, target: float, effort: Effort, to_beat: float = np.inf
) -> Estimate[float] | None:
    """Aim for a standard error of `target`. Gives None if the work limit cannot bring it under `to_beat`.

    Sequential Monte Carlo is the more accurate where its look-ahead is good. Where it is not, every run
    misses the same assignments, so the runs agree on a value that is too low. Annealing is used there.
    If that fails too, the result is the proven bounds alone.
    """
    arguments = problem, target, effort.sampling_ops, effort.rng, to_beat
    result = None
    if lookahead_error(problem) <= _MAX_LOOKAHEAD_ERROR:
        result = smc.log_probability(*arguments)
        if result is None and problem.ordered:
            return None  # On a line, annealing is far slower than a coarser problem.
    result = result or annealing.log_probability(*arguments)
    if result is None:
        return None
    lower = bethe.log_lower_bound(problem)
    if result.value + 3 * result.error < lower:
        result = annealing.log_probability(problem, target, effort.sampling_ops, effort.rng, np.inf)
    if result is None or np.isinf(result.error) or result.value + 3 * result.error < lower:
        return Estimate(lower, -lower, "bethe", "lower_bound")  # A probability is at most 1.
    return replace(result, value=float(np.clip(result.value, lower, 0.0)))
