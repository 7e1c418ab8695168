"""χ² as a series of positive terms, for when it is too small to be a difference of two logs.

With Ā = A − J/n, χ² = Σ_ℓ nˡ (n − ℓ)!/n! · E|e_ℓ(Z)|², where Z is complex normal with covariance Ā and
e_ℓ is the elementary symmetric polynomial.
"""

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.results import Estimate

_MAX_REMAINDER = 1e-9  # error allowance: the series is used only if it is provably this accurate


def series_log1p_chi2(factor: Floats, counts: Ints) -> Estimate[float] | None:
    """Sum the terms ℓ = 2 to 4, from `flows.centred_factor`. Gives None if the remainder may be too large."""
    trace, n, h = float((factor**2).sum()), float(counts.sum()), counts.astype(float)
    # Eq. 16 for J/n + tĀ with t = 4/(5 trace) gives Σ tˡ S_ℓ ≤ 4 (docs/methods.md, "The series' remainder").
    rest = 4 * (1.25 * trace) ** 5 if n > 4 else 0.0
    if trace > 0.8 or rest > _MAX_REMAINDER:
        return None
    gram = factor.T @ factor
    centred = gram / np.sqrt(np.outer(h, h))
    rows = centred**2 @ h
    squares = float(h @ rows)
    moments = [  # E|e_ℓ(Z)|² for ℓ = 2, 3, 4, by Wick's formula
        squares / 2,
        2 / 3 * (h @ centred**3 @ h),
        squares**2 / 8 + ((gram @ gram) ** 2).sum() / 4 - 1.5 * (h @ rows**2) + 1.5 * (h @ centred**4 @ h),
    ]
    chi2 = sum(
        moment / np.prod(1 - np.arange(order) / n) for order, moment in enumerate(moments, 2) if order <= n
    )
    return Estimate(float(np.log1p(chi2)), rest + 1e-12 * float(chi2), "series", "exact")
