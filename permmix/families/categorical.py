"""Laws on finitely many categories."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import finite_array, require, scalars
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch
from permmix.families._quadrature.integrands import LOG_INTEGRANDS, renyi_from
from permmix.families.base import Family

_SUM_TOLERANCE = 1e-6  # How far from 1 an atom's sum may be. It admits single precision.
_SUM_ROUNDING = 1e-14  # A sum this close to 1 is left alone, so that checking twice changes nothing.


@dataclass(frozen=True)
class Categorical(Family):
    """The laws on m categories. Atoms are probability vectors, of shape (k, m).

    An observation is a category from 0 to m − 1. Each atom must sum to 1 within 10⁻⁶, and is rescaled.

    References
    ----------
    Definition 1.4 of arXiv:2509.12584, with sums in place of integrals.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Categorical(), [[0.75, 0.25], [0.25, 0.75]])
    >>> pm.spectrum(mix).eigenvalues
    array([1.  , 0.25])
    """

    observation_dtype = np.int64

    def check_atoms(self, atoms: ArrayLike) -> Floats:
        masses = finite_array(atoms, "atoms")
        if masses.ndim != 2:
            raise ValueError(f"atoms must be probability vectors, of shape (k, m), not {masses.shape}")
        require(masses >= 0, masses, "probabilities must not be negative")
        totals = masses.sum(axis=1)
        require(np.abs(totals - 1) <= _SUM_TOLERANCE, totals, "each atom's probabilities must sum to 1")
        masses[masses == 0] = 0.0  # −0 would make two equal atoms look distinct.
        return masses / np.where(np.abs(totals - 1) > _SUM_ROUNDING, totals, 1)[:, None]

    def check_observations(self, x: ArrayLike) -> Floats:
        x = scalars(x, "observations")
        require((x >= 0) & (x == np.round(x)), x, "observations must be categories, numbered from 0")
        return x

    def log_ratios(self, atoms: Floats, x: Floats) -> Floats:
        if len(x) and x.max() >= atoms.shape[1]:
            raise ValueError(
                f"observations must be categories from 0 to {atoms.shape[1] - 1}: found {x.max():g}"
            )
        masses = atoms.T[x.astype(np.int64)]
        top = np.maximum(masses.max(axis=1, keepdims=True), np.finfo(float).smallest_subnormal)
        with np.errstate(divide="ignore"):
            return np.where(masses > top / 2, np.log1p((masses - top) / top), np.log(masses / top))

    def sample(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        below = np.cumsum(thetas, axis=1)
        return (below <= rng.random((len(thetas), 1)) * below[:, -1:]).sum(axis=1).astype(float)

    def renyi(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """The last axis runs over the categories."""
        total = np.sqrt(first) + np.sqrt(second)
        hellinger = ((np.subtract(first, second) / np.where(total > 0, total, 1)) ** 2).sum(axis=-1)
        with np.errstate(divide="ignore"):
            return renyi_from(hellinger, np.log((np.sqrt(first) * np.sqrt(second)).sum(axis=-1)))

    def formulas(self, first: Floats, second: Floats) -> dict[str, float]:
        pair = np.array([first, second])
        patch = self.channel(pair, np.ones(2, np.int64)).patches[0]
        with np.errstate(all="ignore"):
            return {
                name: np.exp(patch.base + LOG_INTEGRANDS[name](*patch.ratios.T)).sum()
                for name in ("tv", "kl", "chi2")
            }

    def channel(self, atoms: Floats, counts: Ints, rough: bool = False) -> Channel:
        used = np.flatnonzero(atoms.any(axis=0))
        ratios = self.log_ratios(atoms, used.astype(float))
        return Channel((Patch(np.arange(len(atoms)), np.log(atoms.max(axis=0)[used]), ratios),), counts)
