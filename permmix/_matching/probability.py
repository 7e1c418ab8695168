"""The value of a whole matching, block by block."""

from dataclasses import replace

import numpy as np

from permmix._matching.blocks import split
from permmix._matching.choice import choose_value
from permmix._matching.problem import Effort, Matching, combined
from permmix._numerics.stirling import log_multinomial_peak
from permmix.results import Estimate


def log_probability(problem: Matching, effort: Effort) -> Estimate[float]:
    """log P(S = totals)."""
    parts = split(problem, effort.cutoff)
    between = -log_multinomial_peak(parts.sizes) if len(parts.sizes) > 1 else 0.0
    effort = replace(effort, atol=max(effort.atol, effort.rtol * between))
    results = [choose_value(block, parts.share(effort, block, norm=1)) for _, _, block in parts.blocks]
    method, kind = combined((r.kind for r in results), (r.method for r in results))
    noise = np.linalg.norm([r.error for r in results if r.kind == "sampled"])
    error = np.hypot(noise, parts.log_confined**2 + sum(r.error for r in results if r.kind != "sampled"))
    return Estimate(parts.log_confined + sum(r.value for r in results), float(error), method, kind)
