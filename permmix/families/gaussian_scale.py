"""The normal variance family."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_legendre

from permmix._numerics.checks import require
from permmix._numerics.types import Floats
from permmix.families._quadrature.integrands import log_kl_term
from permmix.families.base import ScalarFamily

_MIN_SCALE, _MAX_SCALE = 1e-60, 1e60  # The limits keep every squared ratio within float64's range.


@dataclass(frozen=True)
class GaussianScale(ScalarFamily):
    """The centred normal laws N(0, σ²). Atoms are standard deviations, from 1e-60 to 1e60.

    The oracles estimate σ, and depend on an observation only through its absolute value.

    References
    ----------
    The normal variance model of Corollary 1.6 of arXiv:2509.12584.

    Examples
    --------
    >>> round(pm.renyi_half(pm.GaussianScale(), 1, 2).value, 4)  # log(5/4)
    0.2231
    """

    discrete = False
    _panels_are_tested = True

    def check_atoms(self, atoms: ArrayLike) -> Floats:
        scales = super().check_atoms(atoms)
        require(scales > 0, scales, "standard deviations must be positive")
        rule = f"standard deviations must be from {_MIN_SCALE:g} to {_MAX_SCALE:g}"
        require((scales >= _MIN_SCALE) & (scales <= _MAX_SCALE), scales, rule)
        return scales

    def check_observations(self, x: ArrayLike) -> Floats:
        x = super().check_observations(x)
        require(np.abs(x) <= 1e3 * _MAX_SCALE, x, f"observations must be within {1e3 * _MAX_SCALE:g} of 0")
        return np.abs(x)

    def to_natural(self, theta: ArrayLike) -> Floats:
        return np.sqrt(2) * np.log(np.asarray(theta, dtype=float))

    def from_natural(self, position: ArrayLike) -> Floats:
        return np.exp(np.asarray(position, dtype=float) / np.sqrt(2))

    def panel_edges(self, atoms: Floats) -> Floats:
        """Return powers of 2, up to at least 16 standard deviations for each atom."""
        octaves = np.unique(np.floor(np.log2(atoms)))
        return np.append(0.0, 2 ** np.unique(octaves[:, None] + np.arange(6)))

    def log_likelihoods(self, atoms: Floats, x: Floats, offset: Floats | float) -> tuple[Floats, Floats]:
        """The density is that of |X|."""
        size = np.abs(x + offset)
        near = atoms[np.minimum(np.searchsorted(atoms, size), len(atoms) - 1)][:, None]
        apart = (atoms - near) / atoms
        slope = np.where(np.abs(apart) < 0.5, np.log1p(-np.minimum(apart, 0.5)), np.log(near / atoms))
        half_square = (size[:, None] / near) ** 2 / 2
        base = np.log(np.sqrt(2 / np.pi) / near) - half_square
        return base[:, 0], slope + half_square * apart * (2 - apart)

    def sample(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(0, thetas)

    def renyi(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """log((a² + b²)/2ab)."""
        return np.log1p(np.subtract(first, second, dtype=float) ** 2 / 2 / first / second)

    def formulas(self, first: Floats, second: Floats) -> dict[str, float]:
        low, high = sorted((float(first), float(second)))
        spread = np.log1p((high - low) / low)
        # TV is the normal mass between the densities' crossing, in units of the one scale and of the other.
        start = np.sqrt(2 * spread / np.expm1(2 * spread))
        width = min(start * np.expm1(spread), 9.0)  # Error allowance: the normal tail past 9 is 1e-19.
        nodes, weights = roots_legendre(40)
        tv = width * weights @ np.exp(-((start + width * (nodes + 1) / 2) ** 2) / 2) / np.sqrt(2 * np.pi)
        excess = (first - second) / second * (first + second) / second  # the ratio of variances, less 1
        with np.errstate(all="ignore"):
            kl = np.exp(log_kl_term(np.zeros(()), np.array(np.copysign(2 * spread, excess)))) / 2
        # 1 − excess² = r (2 − r), for that ratio r.
        ratio = (first / second) ** 2
        chi2: Floats | float = np.inf
        if ratio < 2:
            chi2 = np.expm1(-(np.log1p(-(excess**2)) if ratio > 0.5 else np.log(ratio * (2 - ratio))) / 2)
        return {"tv": min(tv, 1.0), "kl": float(kl), "chi2": float(chi2)}
