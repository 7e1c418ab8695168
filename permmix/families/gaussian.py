"""The normal mean family."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from permmix.checks import require
from permmix.families.base import ScalarFamily, nearest
from permmix.results import Floats

_LIMIT = 1e14


@dataclass(frozen=True)
class Gaussian(ScalarFamily):
    """N(θ, sigma²). Atoms are means."""

    sigma: float = 1.0
    discrete = False

    def __post_init__(self) -> None:
        if not 1e-100 <= self.sigma <= 1e100:
            raise ValueError(f"sigma must be positive, from 1e-100 to 1e100, not {self.sigma}")
        object.__setattr__(self, "sigma", float(self.sigma))

    def check_atoms(self, atoms: ArrayLike) -> Floats:
        return self._within_limit(super().check_atoms(atoms), "means")

    def check_observations(self, x: ArrayLike) -> Floats:
        return self._within_limit(super().check_observations(x), "observations")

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

    def sample(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(thetas, self.sigma)

    def renyi(self, first: ArrayLike, second: ArrayLike) -> Floats:
        return (np.subtract(first, second, dtype=float) / self.sigma) ** 2 / 4

    def regret_transfer(self, atoms: Floats) -> tuple[float, Floats]:
        """Eqs. 40 to 42, with the variance bound (h² + σ²)/4 in Lemma 3.1."""
        half = float(np.ptp(atoms)) / 2
        return 2 * (half**2 + self.sigma**2), np.sqrt(2) * (atoms - (atoms.min() + half))

    def _within_limit(self, values: Floats, name: str) -> Floats:
        require(np.abs(values) <= _LIMIT * self.sigma, values, f"{name} must be within {_LIMIT:g} sigma of 0")
        return values
