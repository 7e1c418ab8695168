"""Factorials of huge counts, with the parts that would cancel taken out."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from permmix._numerics.types import Floats


def stirling_remainder(x: ArrayLike) -> Floats:
    """log x! − log(√(2πx) (x/e)ˣ), for x > 0."""
    x = np.asarray(x, dtype=float)
    large, small = np.maximum(x, 12.0), np.minimum(x, 12.0)
    series = np.polyval([1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12], large**-2)
    direct = gammaln(small + 1) - (small + 0.5) * np.log(small) + small - 0.5 * np.log(2 * np.pi)
    return np.where(x >= 12, series / large, direct)


def log_poisson_peak(h: ArrayLike) -> Floats:
    """log P(Poisson(h) = h), for h > 0."""
    return -0.5 * np.log(2 * np.pi * np.asarray(h, dtype=float)) - stirling_remainder(h)


def log_multinomial_peak(counts: ArrayLike) -> float:
    """log P(Multinomial(n, counts/n) = counts), for positive counts that sum to n."""
    peaks = log_poisson_peak(np.append(counts, np.sum(counts)))
    return float(peaks[:-1].sum() - peaks[-1])


def log_even_peak(n: Floats | int, k: int) -> Floats:
    """`log_multinomial_peak` for each n spread evenly over k ≤ n cells. At k = n it is log(n!/nⁿ)."""
    each, larger = np.divmod(n, k)
    whole, low, high = log_poisson_peak(np.array([n, each, each + 1]))
    return (k - larger) * low + larger * high - whole
