"""Step 21: log(1 + χ²) from below, for `base` items at δ₁ and about h at each of some ε δ₁ + (1 − ε) δ_i."""

import numpy as np
from scipy.special import gammaln, logsumexp, xlog1py, xlogy

from permmix._numerics.stirling import log_poisson_peak
from permmix._numerics.types import Floats

# Search heuristic: numbers erased among one corner's items that are summed. The best counts expect about 1.
_ERASED = np.arange(40.0)
_ROUNDING = 1e-12  # error allowance for each corner: a sum of 40 logs of factorials, each under 200


def erasure_value(floor: float, base: int, corners: int, items: int) -> float:
    """With `items` spread evenly over the corners, at least one to each.

    It is a sum of positive terms over the total number of erased items. Those left out only lower it.
    """
    h, fuller = divmod(items, corners)
    log_totals, weights = _weights(floor, np.array([h, h + 1.0]))
    law, first = np.ones(1), 0
    for corner in range(corners):
        law = np.convolve(law, weights[int(corner < fuller), : h + 2])
        kept = np.flatnonzero(law > 1e-100)
        law, first = law[kept[0] : kept[-1] + 1], first + int(kept[0])
    erased = first + np.arange(len(law), dtype=float)
    terms = _given_erased(floor, np.full(len(law), float(base)), float(items), erased)
    return float(log_totals @ [corners - fuller, fuller] + logsumexp(terms, b=law)) - _ROUNDING * (
        corners + 1
    )


def rough_values(floor: float, base: Floats, corners: int, h: Floats) -> Floats:
    """With the number erased at its mean. They steer the search, and no bound rests on them."""
    log_totals, weights = _weights(floor, h)
    return corners * log_totals + _given_erased(floor, base, corners * h, corners * weights @ _ERASED)


def _weights(floor: float, h: Floats) -> tuple[Floats, Floats]:
    """For each count, the log of Σ w(e) and the shares of its terms."""
    each = h[:, None]
    e = np.minimum(_ERASED, each)
    falling = np.cumsum(np.log(each - e + 1) * (e > 0), axis=1)
    log_binomial = falling - gammaln(e + 1) + xlogy(e, floor) + xlog1py(each - e, -floor)
    terms = 2 * log_binomial - _log_poisson(each - e, each * (1 - floor), each * floor - e)
    terms = np.where(each >= _ERASED, terms, -np.inf)
    log_totals = logsumexp(terms, axis=1)
    return log_totals, np.exp(terms - log_totals[:, None])


def _given_erased(floor: float, base: Floats, items: Floats | float, erased: Floats) -> Floats:
    expected = items * floor
    at_base = _log_poisson(base + erased, base + expected, erased - expected)
    return log_poisson_peak(base + items) - at_base


def _log_poisson(x: Floats, mean: Floats, excess: Floats) -> Floats:
    """log P(Poisson(mean) = x) for real x ≥ 0, given x − mean before rounding."""
    mean, x = np.maximum(mean, 1e-300), np.maximum(x, 1e-300)
    near = np.abs(excess) < mean / 2
    log_ratio = np.where(near, np.log1p(np.where(near, excess, 0) / mean), np.log(x) - np.log(mean))
    return log_poisson_peak(x) - x * log_ratio + excess
