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


@dataclass(frozen=True)
class Design(ABC):
    """Call one with a class and n to get a mixture. Its fields are its settings."""

    # False for a design that takes only its scale from the class, and whose tail leaves it.
    within: ClassVar[bool] = True
    families: ClassVar[tuple[Gaussian | Poisson, ...]] = ()  # none for a design that suits all

    def __call__(self, space: Space, n: int, rng: Seed = None) -> Mixture:
        self.check(space)
        return self.place(space, check_n(n), np.random.default_rng(rng))

    def check(self, space: Space) -> None:
        """Raise a ValueError if the design is not for this kind of class."""
        classes = {
            Gaussian(): "unit-variance Gaussian means in [−s, s]",
            Poisson(): "Poisson rates in [0, s]",
        }
        high = space.high if isinstance(space, Interval) else 0
        lows = {Gaussian(): -high, Poisson(): 0}
        suited = high > 0 and any(space == Interval(one, lows[one], high) for one in self.families)
        if self.families and not suited:
            raise ValueError(f"this design is for {' or '.join(classes[one] for one in self.families)}")

    @abstractmethod
    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture: ...

    @property
    def condition(self) -> str:
        """Names the set Θ of eqs. 18 and 19. At one size and n, designs that agree on it lie in one set."""
        return "bounded"

    def regret_rate(self, space: Space, n: int) -> float | None:
        """rₙ of Theorem 1.9 or 1.11 without its constant, so not a bound; None for a family they omit."""
        if not isinstance(space, Interval):
            return None
        if type(space.family) is Gaussian:
            h, sigma = (space.high - space.low) / 2 / space.family.sigma, space.family.sigma
            return sigma**2 * min(h**4, h * math.log(n) ** 1.5)
        if type(space.family) is Poisson:
            return min(space.high**3, (space.high * math.log(n)) ** 1.5)
        return None
