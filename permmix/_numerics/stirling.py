"""Poisson and multinomial log-probabilities of huge counts, in forms that do not cancel."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from permmix._numerics.types import Floats

_SERIES_FROM = 12.0  # Error allowance: from here on, the first term left out of Stirling's series is 2e-18.


def stirling_remainder(x: ArrayLike) -> Floats:
    """log x! − log(√(2πx) (x/e)ˣ), for x > 0."""
    x = np.asarray(x, dtype=float)
    large, small = np.maximum(x, _SERIES_FROM), np.minimum(x, _SERIES_FROM)
    series = np.polyval([1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12], large**-2)
    direct = gammaln(small + 1) - (small + 0.5) * np.log(small) + small - 0.5 * np.log(2 * np.pi)
    return np.where(x >= _SERIES_FROM, series / large, direct)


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
    total, low, high = log_poisson_peak(np.array([n, each, each + 1]))
    return (k - larger) * low + larger * high - total


def log_ratio_and_deviance(top: Floats, bottom: Floats, difference: Floats) -> tuple[Floats, Floats]:
    """Return log(top/bottom) and the deviance KL(Poisson(bottom) ‖ Poisson(top)), both to relative accuracy.

    The caller passes `difference` = top − bottom, which it may know more exactly than either.
    """
    v = difference / (top + bottom)
    close = np.abs(v) < 0.1  # There the series below is exact to rounding.
    tail = 2 * v**3 * np.polyval(1 / np.arange(17.0, 2, -2), v * v)  # 2 artanh v − 2v
    slope = np.where(close, 2 * v + tail, np.log(top) - np.log(bottom))
    return slope, np.where(close, difference * v - bottom * tail, difference - bottom * slope)
