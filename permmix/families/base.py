"""What a family of laws provides."""

import inspect
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import scalars
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel
from permmix.families._quadrature.gauss_panels import natural_edges, panel_channel

Divergence = Literal["tv", "hellinger", "kl", "chi2", "renyi"]

WHERE_ATOMS_GO = "A family holds no parameter values: give those to Mixture(family, atoms)"
# Error allowance, relative. The closed forms avoid cancellation, and are tested against mpmath.
_FORMULA_ERROR = 1e-12


class Family(ABC):
    """Laws indexed by an atom θ. Instances are immutable and hashable."""

    divergence_method: ClassVar[str] = "formula"
    observation_dtype: ClassVar[type] = np.float64
    light_tails: ClassVar[bool] = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Refuse arguments that the family does not take. They are usually meant for a Mixture."""
        if args or kwargs:  # Copying and unpickling pass none.
            signature = inspect.signature(cls.__init__)
            try:
                signature.bind(None, *args, **kwargs)
            except TypeError as error:
                accepted = ", ".join(list(signature.parameters)[1:]) or "no arguments"
                raise ValueError(f"{cls.__name__} takes {accepted} ({error}). {WHERE_ATOMS_GO}") from None
        return super().__new__(cls)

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
        return np.array([self.renyi(atom, atoms).reshape(len(atoms), -1).sum(axis=1) for atom in atoms])

    def divergence(self, name: Divergence, pair: Floats) -> tuple[float, float]:
        """From `pair[0]` to a different `pair[1]`: the value and its error."""
        renyi = float(self.renyi(*pair).sum())
        with np.errstate(over="ignore"):
            if name in ("renyi", "hellinger"):
                value = renyi if name == "renyi" else -2 * np.expm1(-renyi / 2)
            else:
                value = self.formulas(*pair)[name]
        return float(value), _FORMULA_ERROR * float(value) if value < np.inf else 0.0

    def formulas(self, first: Floats, second: Floats) -> dict[str, float]:
        """`tv`, `kl` and `chi2`, to 12 digits."""
        raise NotImplementedError(f"{self!r} has no formulas for TV, KL and χ²")

    def regret_transfer(self, atoms: Floats) -> tuple[float, Floats] | None:
        """A factor and the atoms of a less noisy mixture, or None where the paper proves no such bound.

        The regret gap is at most the factor times that mixture's log(1 + χ²).
        """
        return None

    def rare_event_loss(self, atoms: Floats) -> float:
        """Return the squared error that one unusual observation may cost an estimator.

        A simulation allows for this loss in case it has missed such an observation. It is a heuristic: the
        loss from being about three standard deviations off, or by default from choosing the wrong atom.

        Parameters
        ----------
        atoms : numpy.ndarray
            The mixture's atoms.

        Returns
        -------
        float
            The loss, in the squared units of the atoms.
        """
        return max(10, np.square(np.ptp(atoms, axis=0)).sum())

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


def single_number(value: Any, name: str) -> float:
    """Convert a family's setting to a float, or raise a ValueError that says where atoms belong."""
    with suppress(TypeError, ValueError, OverflowError):
        if np.ndim(value) == 0:
            return float(value)
    raise ValueError(f"{name} must be one number, not {value!r}. {WHERE_ATOMS_GO}")
