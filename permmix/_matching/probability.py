"""The log-probability of a whole matching problem, as a sum over its blocks."""

from dataclasses import replace

import numpy as np

from permmix._matching.blocks import split
from permmix._matching.choice import choose_log_probability
from permmix._matching.problem import Effort, Matching, combined
from permmix._numerics.stirling import log_multinomial_peak
from permmix.results import Estimate


def log_probability(problem: Matching, effort: Effort) -> Estimate[float]:
    """Find log P(S = totals), to `atol`, or to `rtol` of its excess over the multinomial's."""
    parts = split(problem, effort.cutoff)
    # Telling the blocks apart adds this much to the excess, whatever happens inside them.
    between = -log_multinomial_peak(parts.sizes) if len(parts.sizes) > 1 else 0.0
    effort = replace(effort, atol=max(effort.atol, effort.rtol * between))
    results = [
        choose_log_probability(block, parts.share(effort, block, norm=1)) for _, _, block in parts.blocks
    ]
    method, kind = combined((result.kind for result in results), (result.method for result in results))
    noise = np.linalg.norm([result.error for result in results if result.kind == "sampled"])
    # Picks cross between blocks only in pairs, so leaving those out costs at most the square of their number.
    systematic = parts.log_confined**2 + sum(result.error for result in results if result.kind != "sampled")
    value = parts.log_confined + sum(result.value for result in results)
    return Estimate(value, float(np.hypot(noise, systematic)), method, kind)
