"""Divergences as sums of non-negative terms, from log-densities, in forms that do not cancel."""

import numpy as np

from permmix._numerics.checks import without_negative_zero
from permmix._numerics.types import Floats


def log_difference(p: Floats, q: Floats) -> Floats:
    """log |eᵖ − e^q|."""
    return np.maximum(p, q) + np.log(-np.expm1(-np.abs(p - q)))


def log_kl_term(p: Floats, q: Floats) -> Floats:
    """log(P log(P/Q) − P + Q), for P = eᵖ and Q = e^q."""
    r = np.maximum(p - q, -800)
    # Error allowance: for |r| < 0.03 this Taylor series of r eʳ − eʳ + 1 errs by 1e-15, relatively.
    series = r**2 * np.polyval([1 / 5760, 1 / 840, 1 / 144, 1 / 30, 1 / 8, 1 / 3, 1 / 2], r)
    below = q + np.log(np.where(np.abs(r) < 0.03, series, r * np.exp(r) - np.expm1(r)))
    return np.where(r > 1, p + np.log(r + np.expm1(-r)), below)


LOG_INTEGRANDS = {
    "tv": lambda p, q: log_difference(p, q) - np.log(2),
    "hellinger": lambda p, q: 2 * log_difference(p / 2, q / 2),
    "kl": log_kl_term,
    "chi2": lambda p, q: 2 * log_difference(p, q) - q,
}


def renyi_from(hellinger: Floats | float, log_shared: Floats | float) -> Floats:
    """D½ from whichever keeps its digits: H² = ∫(√p − √q)², or log ∫√(pq)."""
    log_affinity = np.where(hellinger < 1, np.log1p(-np.minimum(hellinger, 1) / 2), log_shared)
    return without_negative_zero(-2 * log_affinity)
