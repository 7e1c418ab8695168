"""The log-probability of a whole matching problem, as a sum over its blocks."""

from dataclasses import replace

import numpy as np

from permmix._matching.blocks import split
from permmix._matching.choice import choose_log_probability
from permmix._matching.problem import Effort, Matching, combined
from permmix._numerics.stirling import log_multinomial_peak
from permmix.results import Estimate


def log_probability(problem: Matching, effort: Effort) -> Estimate[float]:
    """Find log P(S = totals), to within `atol` or `rtol`.

    `rtol` is relative to the *excess*: how much larger the log-probability is than if all rows were equal,
    when S would be multinomial. For an overlap matrix, the excess is log(1 + χ²).
    """
    parts = split(problem, effort.cutoff)
    # Telling the blocks apart adds this much to the excess, whatever happens inside them.
    between = -log_multinomial_peak(parts.sizes) if len(parts.sizes) > 1 else 0.0
    effort = replace(effort, atol=max(effort.atol, effort.rtol * between))
    results = [
        choose_log_probability(block, parts.effort_for(effort, block, norm=1)) for _, _, block in parts.blocks
    ]
    method, kind = combined((result.kind for result in results), (result.method for result in results))
    noise = np.linalg.norm([result.error for result in results if result.kind == "sampled"])
    # About −log_confined picks are expected to leave their block. The totals can be met only if one that
    # leaves is matched by another that enters, so the assignments left out weigh about its square.
    systematic = parts.log_confined**2 + sum(result.error for result in results if result.kind != "sampled")
    value = parts.log_confined + sum(result.value for result in results)
    return Estimate(value, float(np.hypot(noise, systematic)), method, kind)
