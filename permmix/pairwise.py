"""Divergences between two members of a family, and those that a bound on χ² implies."""

import math

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range, finite_array
from permmix.families.base import Divergence, Family
from permmix.mixture import Mixture
from permmix.results import Estimate


def total_variation(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """½ ∫|p − q|."""
    return _between("tv", family, first, second)


def squared_hellinger(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """H² = ∫(√p − √q)², from 0 to 2, as in the paper."""
    return _between("hellinger", family, first, second)


def kl_divergence(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """∫ p log(p/q) in nats, where p is the first."""
    return _between("kl", family, first, second)


def chi2_divergence(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """∫ (p − q)²/q, where p is the first. Past float64's range it is inf."""
    return _between("chi2", family, first, second)


def renyi_half(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """D½ = −2 log ∫√(pq) (Definition 1.2)."""
    return _between("renyi", family, first, second)


def kl_bound(log1p_chi2: float) -> float:
    """KL(P‖Q) ≤ log(1 + χ²(P‖Q)), by Jensen's inequality."""
    check_range("log1p_chi2", log1p_chi2, 0, math.inf)
    return float(log1p_chi2)


def tv_bound(log1p_chi2: float) -> float:
    """The largest TV(P, Q) that this log(1 + χ²(P‖Q)) allows: √χ²/2 up to χ² = 1, then χ²/(1 + χ²).

    For any event, χ² ≥ (p − q)²/(q(1 − q)), and with p − q = t the denominator is at most ¼,
    or t(1 − t) once t ≥ ½. Laws on two points attain it.
    """
    value = kl_bound(log1p_chi2)
    return math.sqrt(math.expm1(value)) / 2 if value < math.log(2) else -math.expm1(-value)


def _between(name: Divergence, family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    if np.shape(first) != np.shape(second):
        raise ValueError(f"the two members must have one shape, not {np.shape(first)} and {np.shape(second)}")
    pair = Mixture(family, [finite_array(one, "a member") for one in (first, second)]).atoms
    value, error = (0.0, 0.0) if (pair[0] == pair[1]).all() else family.divergence(name, pair)
    return Estimate(float(value), float(error), family.divergence_method, "exact")
