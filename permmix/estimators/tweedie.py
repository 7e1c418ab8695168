"""Tweedie's formula with a kernel estimate of the density."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range
from permmix._numerics.types import Floats
from permmix.estimators._binning import cell_starts, condense
from permmix.estimators._likelihoods import posterior_means
from permmix.estimators.base import check_family, scalar_observations
from permmix.families import Gaussian

_CELL_WIDTH = 1 / 8  # error allowance, in bandwidths: interpolation is then within 0.01σ for h ≥ 0.15σ


@dataclass(frozen=True)
class Tweedie:
    """Tweedie's formula for normal means, x + σ² f′(x) / max(f(x), ρ), with a kernel density estimate f.

    The floor ρ is the density that σ²/h² coinciding points would give, which keeps isolated points from
    moving far. Estimates are clipped to the data's range.

    Parameters
    ----------
    family : Gaussian
        Gives the noise's standard deviation σ.
    bandwidth : float, optional
        The Gaussian kernel's standard deviation h, in the data's units. By default σ/√log n, and at most σ.

    References
    ----------
    A variant of the rule of Brown and Greenshtein (2009), Annals of Statistics 37.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=1000)  # every mean is 0
    >>> bool(np.mean(pm.estimators.Tweedie(pm.Gaussian())(x) ** 2) < 0.1)
    True
    """

    family: Gaussian
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        check_family(self, self.family, Gaussian)
        if self.bandwidth is not None:
            sigma = self.family.sigma
            check_range("bandwidth", self.bandwidth, 1e-6 * sigma, 1e6 * sigma)

    def __call__(self, x: ArrayLike) -> Floats:
        """Return an array with an estimate for each of the observations `x`, which are numbers."""
        values, sigma = scalar_observations(self.family, x), self.family.sigma
        h = self.bandwidth or sigma / np.sqrt(max(np.log(len(values)), 1))
        kernel, scaled = Gaussian(), (values - np.median(values)) / h
        distinct, repeats = np.unique(scaled, return_counts=True)
        nodes, counts, _ = condense(
            distinct, repeats.astype(float), cell_starts(kernel, distinct, _CELL_WIDTH)
        )
        # h f′/f is the distance from a point to the mean of the data, weighted by the kernel around it.
        local_means, log_nearby = posterior_means(kernel, nodes, nodes, counts)
        shifts = h * (local_means - nodes) * np.minimum((sigma / h) ** 2, np.exp(log_nearby))
        return np.clip(values + np.interp(scaled, nodes, shifts), values.min(), values.max())
