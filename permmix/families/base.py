"""What a family of laws provides."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import scalars
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel
from permmix.families._quadrature.gauss_panels import natural_edges, panel_channel

Divergence = Literal["tv", "hellinger", "kl", "chi2", "renyi"]


class Family(ABC):
    """Laws indexed by an atom θ. Instances are immutable and hashable."""

    divergence_method: ClassVar[str] = "formula"

    @abstractmethod
    def check_atoms(self, atoms: ArrayLike) -> Floats:
        """The atoms as an array, or a ValueError that says which is outside the family."""

    @abstractmethod
    def check_observations(self, x: ArrayLike) -> Floats:
        """The observations as an array, or a ValueError that says which no member could give."""

    @abstractmethod
    def log_ratios(self, atoms: Floats, x: Floats) -> Floats:
        """Log-likelihoods, observations by sorted distinct atoms, less any constant for each row."""

    @abstractmethod
    def sample(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        """One observation for each parameter."""

    @abstractmethod
    def renyi(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """The Rényi divergence of order ½ between two members."""

    def pairwise_renyi(self, atoms: Floats) -> Floats:
        """That divergence between every two atoms, whether they are numbers or vectors."""
        return np.array([self.renyi(one, atoms).reshape(len(atoms), -1).sum(axis=1) for one in atoms])

    def divergence(self, name: Divergence, pair: Floats) -> tuple[float, float]:
        """From `pair[0]` to a different `pair[1]`: the value and its error."""
        renyi = float(self.renyi(*pair).sum())
        with np.errstate(over="ignore"):
            if name in ("renyi", "hellinger"):
                value = renyi if name == "renyi" else -2 * np.expm1(-renyi / 2)
            else:
                value = self.formulas(*pair)[name]
        return float(value), 1e-12 * float(value) if value < np.inf else 0.0

    def formulas(self, first: Floats, second: Floats) -> dict[str, float]:
        """`tv`, `kl` and `chi2`, to 12 digits."""
        raise NotImplementedError(f"{self!r} has no formulas for TV, KL and χ²")

    def regret_transfer(self, atoms: Floats) -> tuple[float, Floats] | None:
        """A factor and the atoms of a less noisy mixture, or None where the paper proves no such bound.

        The regret gap is at most the factor times that mixture's log(1 + χ²).
        """
        return None

    @abstractmethod
    def channel(self, atoms: Floats, counts: Ints, rough: bool = False) -> Channel:
        """The table for sorted distinct atoms: to 12 digits, or about 6 if `rough`, or to its own `error`."""


class ScalarFamily(Family):
    """One real parameter and a monotone likelihood ratio."""

    discrete: ClassVar[bool]

    @abstractmethod
    def to_natural(self, theta: ArrayLike) -> Floats:
        """The scale on which the noise has standard deviation about 1."""

    @abstractmethod
    def from_natural(self, position: ArrayLike) -> Floats:
        """The inverse of `to_natural`; positions outside the family go to its edge."""

    @abstractmethod
    def log_likelihoods(self, atoms: Floats, x: Floats, offset: Floats | float) -> tuple[Floats, Floats]:
        """At each x + offset, the log-density of a near atom and every atom's log-ratio to it.

        The point comes in two parts so that a small offset from a large x is not rounded.
        """

    def check_atoms(self, atoms: ArrayLike) -> Floats:
        return scalars(atoms, "atoms")

    def check_observations(self, x: ArrayLike) -> Floats:
        return scalars(x, "observations")

    def log_ratios(self, atoms: Floats, x: Floats) -> Floats:
        return self.log_likelihoods(atoms, x, 0.0)[1]

    def panel_edges(self, atoms: Floats) -> Floats:
        """Sorted observations that span the atoms' mass, with each density smooth between two of them."""
        return natural_edges(self, atoms)

    def channel(self, atoms: Floats, counts: Ints, rough: bool = False) -> Channel:
        return panel_channel(self, atoms, counts, order=6 if rough else 12)


def nearest(atoms: Floats, x: Floats) -> Floats:
    """For each x, the nearest of the sorted atoms."""
    return atoms[np.searchsorted(atoms[:-1] / 2 + atoms[1:] / 2, x)]
