"""The paper's rates for log(1 + χ²). Their constants are unknown, so none of them is a bound."""

import math

import numpy as np

from permmix.bounds.geometries import geometry_for
from permmix.families import Gaussian, GaussianScale, Poisson
from permmix.mixture import MAX_N, check_n
from permmix.spaces import Ball, Interval, Simplex, Space, check_space

__all__ = ["family_rates", "finite_rate", "partition_rate", "phase_boundaries"]

_SUMMED = 256  # cost model: terms of `partition_rate` that are summed one by one


def partition_rate(space: Space) -> float:
    """Give Theorem 1.3 without its constant: Σ D_k over k ≤ C + 1, plus (C + 1) log₊ log C.

    C and D_k are the upper ends of their brackets. Past 256 terms, D_k is read at steps of 2%.

    Parameters
    ----------
    space : Interval, Ball, Simplex or Finite
        The class of laws.

    Returns
    -------
    float
        A rate for V* over all n. It is not a bound.

    References
    ----------
    Theorem 1.3 of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.bounds.rates.partition_rate(pm.Interval(pm.Gaussian(), -4, 4)))
    27
    """
    geometry = geometry_for(space)
    if geometry.only_member is not None:
        return 1.0
    if not (capacity := float(geometry.class_bounds.traces[0])) < 1e300:
        return math.inf
    total, k = 0.0, 1
    while k <= capacity + 1:
        step = min(1 if k < _SUMMED else k // 50, int(capacity) + 2 - k)
        total, k = total + step * geometry.partition(min(k + step // 2, MAX_N)).upper, k + step
    return total + (capacity + 1) * _log_plus(_log_plus(capacity))


def family_rates(space: Space) -> tuple[float, float] | None:
    """Give the paper's rates for V* over all n, from below and from above.

    Their logarithms are log₊, so that the two stay in order at small sizes.

    Parameters
    ----------
    space : Interval, Ball, Simplex or Finite
        The class of laws.

    Returns
    -------
    tuple of two floats, or None
        The lower and the upper rate, which are not bounds. None outside the corollary's five cases.

    References
    ----------
    Corollary 1.6 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.bounds.rates.family_rates(pm.Interval(pm.Gaussian(), -4, 4))
    (16.0, 16.0)
    """
    check_space(space)
    if isinstance(space, Simplex):
        rate = -space.categories * math.log(space.floor) if space.floor else math.inf
        return (rate, rate) if space.floor < 0.5 else None
    if isinstance(space, Ball) and space.dim > 1:
        mu = space.radius
        with np.errstate(over="ignore"):
            rate = float(np.float64(mu) ** space.dim)
        return (rate, rate * _log_plus(mu if space.dim == 2 else _log_plus(mu))) if mu >= 1 else None
    if isinstance(space, Interval) and type(space.family) is GaussianScale:
        size = math.log(space.high / space.low) / 2
        return (size, size * _log_plus(size)) if size >= 1 - 1e-12 else None
    half = _half_length(space)
    return (half**2, half**2) if half is not None and half >= 1 else None


def finite_rate(space: Space, n: int) -> float | None:
    """Give the paper's rate for V* with at most n items.

    Parameters
    ----------
    space : Interval, Ball, Simplex or Finite
        The class of laws.
    n : int
        The largest number of items.

    Returns
    -------
    float or None
        A rate, which is not a bound. None except for Gaussian means on a line and Poisson rates from 0, and
        past the corollary's largest size.

    References
    ----------
    Corollary 1.8 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.bounds.rates.finite_rate(pm.Interval(pm.Gaussian(), -0.5, 0.5), 100)
    0.0625
    """
    if phase_boundaries(space, n) is None or (mu := _half_length(space)) is None:
        return None
    if mu > n ** (0.995 if type(space.family) is Poisson else 0.99):
        return None
    return mu**4 if mu <= 1 else mu * min(mu, math.sqrt(math.log(n)))


def phase_boundaries(space: Space, n: int) -> tuple[float, float] | None:
    """Give the two sizes near which `finite_rate` changes regime.

    Parameters
    ----------
    space : Interval, Ball, Simplex or Finite
        The class of laws.
    n : int
        The largest number of items.

    Returns
    -------
    tuple of two floats, or None
        σ and σ√(log n) for Gaussian means with |θ| ≤ size, and 1 and log n for Poisson rates in [0, size].
        None for any other class.

    References
    ----------
    Corollary 1.8 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.bounds.rates.phase_boundaries(pm.Interval(pm.Poisson(), 0, 5), 100)
    (1.0, 4.605...)
    """
    check_space(space)
    check_n(n)
    if _half_length(space) is None:
        return None
    if isinstance(space.family, Gaussian):
        return space.family.sigma, space.family.sigma * math.sqrt(math.log(n))
    return (1.0, math.log(n)) if isinstance(space, Interval) and space.low == 0 else None


def _half_length(space: Space) -> float | None:
    """μ for Gaussian means on a line, and √M − √m for Poisson rates."""
    if isinstance(space, Ball) and space.dim == 1:
        return space.radius
    if isinstance(space, Interval) and type(space.family) in (Gaussian, Poisson):
        return math.sqrt(float(space.family.renyi(space.low, space.high)))
    return None


def _log_plus(x: float) -> float:
    return math.log(max(x, math.e))
