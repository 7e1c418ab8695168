"""Step 29: log(1 + χ²) for atoms with equal counts, every two of which have the same flow."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp, roots_legendre

from permmix._numerics.stirling import log_even_peak

_MAX_CONFUSED = 60  # search heuristic: of one atom's items. Terms left out only lower the sum.
# Error allowance: ten Gauss nodes on each unit panel integrate every w^(2i+1) exp(−w²) to 1e-12, and each
# atom's factor is a sum of terms whose logs are under 1000.
_NODES, _WEIGHTS = roots_legendre(10)
_ERROR_PER_ATOM = 1e-11


def equidistant_value(k: int, h: int, gap: float) -> float:
    """The value, from below, for h items at each of k atoms if all k − 1 eigenvalues are 1 − gap."""
    n = k * h
    if not 0 < gap < 1:
        return 0.0
    i = np.arange(min(h, _MAX_CONFUSED) + 1)
    log_falling = np.append(0, np.cumsum(np.log(h - i[:-1])))
    log_terms = log_falling - 2 * gammaln(i + 1) + i * math.log(gap / (k * (1 - gap)))
    panels = np.arange(math.ceil(1.2 * math.sqrt(min(n * gap, k * _MAX_CONFUSED)) + 9))
    w = (panels[:, None] + (_NODES + 1) / 2).ravel()  # the root of the variable u of step 29
    log_integrand = k * logsumexp(log_terms + 2 * np.log(w)[:, None] * i, axis=1) - w**2
    log_integral = logsumexp(log_integrand, b=w * np.tile(_WEIGHTS, len(panels)))
    return max(float(n * math.log1p(-gap) + log_integral - log_even_peak(n, k)) - _ERROR_PER_ATOM * k, 0.0)
