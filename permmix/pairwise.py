"""Divergences between two members of a family, and those that a bound on χ² implies."""

import math
from dataclasses import replace
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range, finite_array
from permmix.families.base import Divergence, Family
from permmix.mixture import Mixture
from permmix.results import Estimate


def total_variation(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """Compute the total variation distance ½ ∫|p − q| between two members of a family.

    Parameters
    ----------
    family : Family
        The family of both laws.
    first, second : float or array_like
        The atoms of the two laws, whose densities are p and q.

    Returns
    -------
    Estimate
        The distance, from 0 to 1.

    References
    ----------
    The notation of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.total_variation(pm.Gaussian(), 0, 1).value, 6)
    0.382925
    """
    return _between("tv", family, first, second)


def squared_hellinger(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """Compute the squared Hellinger distance H² = ∫(√p − √q)² between two members of a family.

    Parameters
    ----------
    family : Family
        The family of both laws.
    first, second : float or array_like
        The atoms of the two laws, whose densities are p and q.

    Returns
    -------
    Estimate
        H², from 0 to 2. It has no factor ½.

    References
    ----------
    The notation of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.squared_hellinger(pm.Gaussian(), 0, 1).value, 6)
    0.235006
    """
    return _between("hellinger", family, first, second)


def kl_divergence(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """Compute the Kullback–Leibler divergence ∫ p log(p/q) between two members of a family.

    Parameters
    ----------
    family : Family
        The family of both laws.
    first, second : float or array_like
        The atoms of the two laws, whose densities are p and q.

    Returns
    -------
    Estimate
        The divergence in nats. It is inf if p has mass where q has none.

    References
    ----------
    The notation of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.kl_divergence(pm.Gaussian(), 0, 1).value, 6)
    0.5
    """
    return _between("kl", family, first, second)


def chi2_divergence(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """Compute the χ² divergence ∫ (p − q)²/q between two members of a family.

    Parameters
    ----------
    family : Family
        The family of both laws.
    first, second : float or array_like
        The atoms of the two laws, whose densities are p and q.

    Returns
    -------
    Estimate
        The divergence. It is inf if it is infinite or past float64's range.

    References
    ----------
    The notation of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.chi2_divergence(pm.Gaussian(), 0, 1).value, 6)
    1.718282
    """
    return _between("chi2", family, first, second)


def renyi_half(family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    """Compute the Rényi divergence of order ½, D½ = −2 log ∫√(pq), between two members of a family.

    Parameters
    ----------
    family : Family
        The family of both laws.
    first, second : float or array_like
        The atoms of the two laws, whose densities are p and q.

    Returns
    -------
    Estimate
        The divergence in nats. It is inf if the laws share no mass.

    References
    ----------
    Definition 1.2 of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.renyi_half(pm.Gaussian(), 0, 1).value, 6)
    0.25
    """
    return _between("renyi", family, first, second)


@overload
def kl_bound(log1p_chi2: float) -> float: ...
@overload
def kl_bound(log1p_chi2: Estimate[float]) -> Estimate[float]: ...
def kl_bound(log1p_chi2: float | Estimate[float]) -> float | Estimate[float]:
    """Bound KL(P‖Q) from above by log(1 + χ²(P‖Q)), which is Jensen's inequality.

    Parameters
    ----------
    log1p_chi2 : float or Estimate
        log(1 + χ²(P‖Q)).

    Returns
    -------
    float or Estimate
        The bound in nats, of the type given. An Estimate keeps its error, method and kind.

    References
    ----------
    Equation 14 of arXiv:2509.12584 gives the χ² of a mixture.

    Examples
    --------
    >>> estimate = pm.log1p_chi2(pm.Mixture(pm.Gaussian(), [0, 3]))
    >>> round(pm.kl_bound(estimate).value, 4)
    0.4974
    """
    value = _checked_value(log1p_chi2)
    return log1p_chi2 if isinstance(log1p_chi2, Estimate) else value


@overload
def tv_bound(log1p_chi2: float) -> float: ...
@overload
def tv_bound(log1p_chi2: Estimate[float]) -> Estimate[float]: ...
def tv_bound(log1p_chi2: float | Estimate[float]) -> float | Estimate[float]:
    """Bound TV(P, Q) from above: by √χ²/2 up to χ² = 1, and by χ²/(1 + χ²) beyond.

    For any event, χ² ≥ (p − q)²/(q(1 − q)), and with p − q = t the denominator is at most ¼,
    or t(1 − t) once t ≥ ½. Laws on two points attain the bound.

    Parameters
    ----------
    log1p_chi2 : float or Estimate
        log(1 + χ²(P‖Q)).

    Returns
    -------
    float or Estimate
        The bound, of the type given. An Estimate's error is the furthest that the bound moves
        when the value moves by its own error, up or down.

    References
    ----------
    Equation 14 of arXiv:2509.12584 gives the χ² of a mixture.

    Examples
    --------
    >>> round(pm.tv_bound(np.log(1.04)), 6)
    0.1
    >>> bound = pm.tv_bound(pm.Estimate(2.0, 0.1, "sampling", "sampled"))
    >>> round(bound.value, 3), round(bound.error, 3)
    (0.865, 0.014)
    """
    value = _checked_value(log1p_chi2)
    bound = _largest_tv(value)
    if not isinstance(log1p_chi2, Estimate):
        return bound
    above, below = _largest_tv(value + log1p_chi2.error), _largest_tv(max(value - log1p_chi2.error, 0.0))
    return replace(log1p_chi2, value=bound, error=max(above - bound, bound - below))


def _largest_tv(log1p_chi2: float) -> float:
    if log1p_chi2 < math.log(2):
        return math.sqrt(math.expm1(log1p_chi2)) / 2
    return -math.expm1(-log1p_chi2)


def _checked_value(log1p_chi2: float | Estimate[float]) -> float:
    if isinstance(getattr(log1p_chi2, "upper", None), int | float):  # a Bracket or a WorstCase
        raise ValueError(
            f"log1p_chi2 must be a number or an Estimate: pass this {type(log1p_chi2).__name__}'s .upper"
        )
    value = log1p_chi2.value if isinstance(log1p_chi2, Estimate) else log1p_chi2
    check_range("log1p_chi2", value, 0, math.inf)
    return float(value)


def _between(name: Divergence, family: Family, first: ArrayLike, second: ArrayLike) -> Estimate[float]:
    if np.shape(first) != np.shape(second):
        raise ValueError(f"the two members must have one shape, not {np.shape(first)} and {np.shape(second)}")
    pair = Mixture(family, [finite_array(atom, "a member") for atom in (first, second)]).atoms
    value, error = (0.0, 0.0) if (pair[0] == pair[1]).all() else family.divergence(name, pair)
    return Estimate(float(value), float(error), family.divergence_method, "exact")
