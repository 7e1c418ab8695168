"""The normal mean family."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import erf

from permmix._numerics.checks import numbers_or_vectors, require
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel
from permmix.families._quadrature.vector_means import vector_channel
from permmix.families.base import ScalarFamily, nearest, single_number

_MAX_SIGMAS = 1e14  # The limit on distances from 0. Beyond it, floats are over σ/100 apart.


@dataclass(frozen=True)
class Gaussian(ScalarFamily):
    """The normal laws N(θ, sigma²) with a known variance. Atoms are means.

    Atoms of shape (k,) are scalar means. Those of shape (k, d) are the means of N(θ, sigma² I).

    Parameters
    ----------
    sigma : float, optional
        The noise's standard deviation, from 1e-100 to 1e100. Means lie within 10¹⁴ sigma of 0.

    References
    ----------
    Corollary 1.6 and Lemma 3.1 of arXiv:2509.12584.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(sigma=2.0), [0, 6])
    >>> round(pm.log1p_chi2(mix).value, 4)
    0.4974
    """

    sigma: float = 1.0
    discrete = False
    _panels_are_tested = True
    light_tails = True

    def __post_init__(self) -> None:
        sigma = single_number(self.sigma, "sigma, the noise's standard deviation,")
        if not 1e-100 <= sigma <= 1e100:
            raise ValueError(f"sigma must be positive, from 1e-100 to 1e100, not {self.sigma}")
        object.__setattr__(self, "sigma", sigma)

    def check_atoms(self, atoms: ArrayLike) -> Floats:
        return self._within_limit(atoms, "means")

    def check_observations(self, x: ArrayLike) -> Floats:
        return self._within_limit(x, "observations")

    def to_natural(self, theta: ArrayLike) -> Floats:
        return np.asarray(theta, dtype=float) / self.sigma

    def from_natural(self, position: ArrayLike) -> Floats:
        return np.asarray(position, dtype=float) * self.sigma

    def log_likelihoods(self, atoms: Floats, x: Floats, offset: Floats | float) -> tuple[Floats, Floats]:
        near = nearest(atoms, x + offset)
        residual = ((x - near) + offset) / self.sigma
        apart = (atoms - near[:, None]) / self.sigma
        base = -(residual**2) / 2 - np.log(self.sigma * np.sqrt(2 * np.pi))
        return base, apart * (residual[:, None] - apart / 2)

    def log_ratios(self, atoms: Floats, x: Floats) -> Floats:
        if x.shape[1:] != atoms.shape[1:]:
            raise ValueError(
                f"each observation must have the shape of a mean, {atoms.shape[1:]}, not {x.shape[1:]}"
            )
        if atoms.ndim == 1:
            return super().log_ratios(atoms, x)
        near = atoms[scipy.spatial.distance.cdist(x, atoms).argmin(axis=1)]
        ratios = np.zeros((len(x), len(atoms)))
        for means, own, observed in zip(atoms.T, near.T, x.T, strict=True):
            apart = (means - own[:, None]) / self.sigma
            ratios += apart * ((observed - own)[:, None] / self.sigma - apart / 2)
        return ratios

    def channel(self, atoms: Floats, counts: Ints, rough: bool = False) -> Channel:
        if atoms.ndim == 1:
            return super().channel(atoms, counts, rough)
        return vector_channel((atoms - atoms[0]) / self.sigma, counts, rough, Gaussian().channel)

    def sample(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(thetas, self.sigma)

    def renyi(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """Return the divergence coordinate by coordinate. For vector means, sum over the last axis."""
        return (np.subtract(first, second, dtype=float) / self.sigma) ** 2 / 4

    def formulas(self, first: Floats, second: Floats) -> dict[str, float]:
        apart = np.hypot.reduce(np.abs(np.atleast_1d(first - second))) / self.sigma
        return {"tv": erf(apart / np.sqrt(8)), "kl": apart**2 / 2, "chi2": np.expm1(apart**2)}

    def rare_event_loss(self, atoms: Floats) -> float:
        return 10 * self.sigma**2

    def _within_limit(self, given: ArrayLike, name: str) -> Floats:
        values = numbers_or_vectors(given, name)
        require(
            np.abs(values) <= _MAX_SIGMAS * self.sigma,
            values,
            f"{name} must be within {_MAX_SIGMAS:g} sigma of 0",
        )
        return values
