"""Upper bounds on log(1 + χ²) over a class, each with a name."""

import math
from functools import lru_cache

import numpy as np

from permmix.bounds.partitions import Caps, eigenvalue_caps, partition_diameter
from permmix.bounds.rounding import up
from permmix.checks import check_range
from permmix.mixture import MAX_N
from permmix.results import Floats
from permmix.spaces import Interval
from permmix.stirling import log_poisson_peak

# Numbers of cells worth trying: every small one, then steps of 8%, across which the best bound barely moves.
_CELLS = np.unique(np.round(1.08 ** np.arange(9, 400))).astype(np.int64).tolist()
_STRETCHES = np.linspace(0.02, 0.98, 49)


def upper_bounds(space: Interval, n: int | None = None) -> dict[str, float]:
    """Every bound that applies to mixtures of at most n items, or of any number, by name."""
    bounds = dict(_any_n(space))
    if n is not None:
        check_range("n", n, 2, MAX_N, whole=True)
        n = int(n)
        bounds["permutations"] = up(_log_types(n, n))
        cells = _best_cells(space, n)
        bounds[f"covering by {cells} cells"] = _covering(space, n, cells)
    if n == 2:
        bounds["two items"] = up(math.log1p(_filled(eigenvalue_caps(space))[0][0, 0] ** 2))
    return bounds


def _filled(caps: Caps) -> tuple[Floats, Floats, Floats]:
    """The spectrum that majorises all others: eigenvalues, their log-gaps and their multiplicities.

    The caps are filled in order until the trace runs out, and the last is repeated if it does not.
    """
    full = -np.expm1(caps.log_gaps)
    # The allowance covers cancellation here, which −log(1 − λ) would magnify near 1.
    left = caps.traces[:, None] * (1 + 1e-12) - (np.cumsum(full, axis=1) - full)
    values = np.clip(left, 0, full)
    cut = left < full
    log_gaps = np.where(cut, np.log1p(-np.where(cut, values, 0)), caps.log_gaps)
    repeats = np.ones_like(full)
    repeats[:, -1] = np.maximum(left[:, -1] / np.maximum(full[:, -1], 1e-300), 1)
    return values, log_gaps, repeats


def _spectral(caps: Caps) -> Floats:
    """Eq. 16 at the filled caps, or at all of them if that is less."""
    _, log_gaps, repeats = _filled(caps)
    return np.minimum(-(repeats * log_gaps).sum(axis=1), caps.tails - caps.log_gaps.sum(axis=1))


def _series(caps: Caps) -> Floats:
    """χ² = S₂ + S₃ + …: two terms bounded directly, and the rest by eq. 16 at eigenvalues stretched by t."""
    values, _, repeats = _filled(caps)
    top, squares = values[:, :1], (repeats * values**2).sum(axis=1, keepdims=True)
    shrink = np.minimum(top / _STRETCHES, 1)  # 1/t
    stretched = values[:, None, :] / np.maximum(shrink, 1e-300)[:, :, None]
    log_products = -(repeats[:, None, :] * np.log1p(-np.minimum(stretched, 0.99))).sum(axis=2)
    rest = np.expm1(np.minimum(log_products, 700)) * shrink**4
    chi2 = squares * (0.75 * (1 - shrink**2) + 2 * top * (1 - shrink)) + rest
    chi2 = np.where((shrink < 1) & (log_products < 700), chi2, np.inf)
    return np.log1p(np.maximum(chi2.min(axis=1), top[:, 0] ** 2))


_FROM_CAPS = {"spectral": _spectral, "series": _series}


@lru_cache(maxsize=1024)
def _any_n(space: Interval) -> dict[str, float]:
    caps = eigenvalue_caps(space)
    return {name: up(bound(caps)[0]) for name, bound in _FROM_CAPS.items()}


@lru_cache(maxsize=16384)
def _within_cells(space: Interval, cells: int) -> float:
    caps = eigenvalue_caps(space, cells)
    return caps.copies * float(np.min([bound(caps) for bound in _FROM_CAPS.values()], axis=0).sum())


def _covering(space: Interval, n: int, cells: int) -> float:
    """Theorem 1.7, with the exact cost of the cell counts in place of Stirling's bound on it."""
    return up(_log_types(n, min(cells, n)) + _within_cells(space, cells))


def _log_types(n: int, k: int) -> float:
    """−log P(Multinomial = h) for n items spread evenly over k ≤ n cells. At k = n it is log(nⁿ/n!)."""
    each, larger = divmod(n, k)
    return float(log_poisson_peak([n, each, each + 1]) @ np.array([1, larger - k, -larger]))


def _best_cells(space: Interval, n: int) -> int:
    """Walk each way from the large-size optimum until two steps in a row gain nothing."""
    length = 2 * math.sqrt(partition_diameter(space, 1).upper)
    guess = min(length / math.sqrt(2.4 * math.log(6 + 20 * n / (length + 1))), n)
    best = min(int(np.searchsorted(_CELLS, guess)), len(_CELLS) - 1)
    for direction in (1, -1):
        at = best + direction
        while 0 <= at < len(_CELLS) and abs(at - best) <= 2 and _CELLS[at] < n:
            if _covering(space, n, _CELLS[at]) < _covering(space, n, _CELLS[best]):
                best = at
            at += direction
    return _CELLS[best]
