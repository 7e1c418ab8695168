"""What a design provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from permmix._numerics.types import Seed
from permmix.families import Gaussian, Poisson
from permmix.mixture import Mixture, check_n
from permmix.spaces import Interval, Space

# The spaces from which the designs for Theorems 1.9 and 1.11 take their scale s.
_THEOREM_SPACES = {
    Gaussian(): "unit-variance Gaussian means in [−s, s]",
    Poisson(): "Poisson rates in [0, s]",
}


@dataclass(frozen=True)
class Design(ABC):
    """A rule for placing n parameters in a space of laws. Calling it gives a `Mixture`.

    A subclass is a frozen dataclass that defines `place`. Its fields are its settings, in Python and in a
    sweep.

    Attributes
    ----------
    within : bool
        Whether the parameters stay in the space. If not, the space gives only their scale.
    families : tuple of Family
        The families that the design is for. Empty if it suits every space.

    References
    ----------
    The parameters are θ₁, …, θₙ in equations 18 and 19 of arXiv:2509.12584.

    Examples
    --------
    >>> class AllAtNull(pm.designs.Design):
    ...     def place(self, space, n, rng):
    ...         return pm.Mixture(space.family, space.null_and_signal()[:1], [n])
    >>> AllAtNull()(pm.Interval(pm.Poisson(), 0, 4), 100).counts
    array([100])
    """

    within: ClassVar[bool] = True
    families: ClassVar[tuple[Gaussian | Poisson, ...]] = ()

    def __call__(self, space: Space, n: int, rng: Seed = None) -> Mixture:
        """Place n parameters.

        Parameters
        ----------
        space : Space
            The set of laws, such as an `Interval`.
        n : int
            The number of parameters, at least 2.
        rng : int or numpy.random.Generator, optional
            Used only by the random designs.

        Returns
        -------
        Mixture
            The parameters, as atoms and counts.
        """
        self.check(space)
        return self.place(space, check_n(n), np.random.default_rng(rng))

    def check(self, space: Space) -> None:
        """Raise a ValueError if the design is not for this `space`."""
        if self.families and not any(_is_theorem_space(space, family) for family in self.families):
            names = " or ".join(_THEOREM_SPACES[family] for family in self.families)
            raise ValueError(f"this design is for {names}")

    @abstractmethod
    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        """Return the mixture, given the checked arguments of a call."""

    @property
    def condition(self) -> str:
        """The tail condition that defines Θ in eqs. 18 and 19. Designs that share it lie in one such set."""
        return "bounded"

    def regret_rate(self, space: Space, n: int) -> float | None:
        """Give the rate at which the regret gap can grow under the design's tail condition.

        Parameters
        ----------
        space : Space
            The set of laws.
        n : int
            The number of parameters.

        Returns
        -------
        float or None
            rₙ of Theorem 1.9 or 1.11 without its constant, so not a bound. None for a family they omit.
        """
        if not isinstance(space, Interval):
            return None
        if type(space.family) is Gaussian:
            h, sigma = (space.high - space.low) / 2 / space.family.sigma, space.family.sigma
            return sigma**2 * min(h**4, h * math.log(n) ** 1.5)
        if type(space.family) is Poisson:
            return min(space.high**3, (space.high * math.log(n)) ** 1.5)
        return None


def _is_theorem_space(space: Space, family: Gaussian | Poisson) -> bool:
    """Whether the space is this family's interval in `_THEOREM_SPACES`, for some s > 0."""
    if not isinstance(space, Interval) or space.high <= 0:
        return False
    return space == Interval(family, -space.high if isinstance(family, Gaussian) else 0, space.high)
