"""Classes of laws, the paper's 𝒫."""

from dataclasses import dataclass

import numpy as np

from permmix.families import ScalarFamily
from permmix.results import Floats


@dataclass(frozen=True)
class Interval:
    """The members of a scalar family with low ≤ θ ≤ high."""

    family: ScalarFamily
    low: float
    high: float

    def __post_init__(self) -> None:
        if not isinstance(self.family, ScalarFamily):
            raise TypeError(
                f"family must be an instance such as Gaussian() or Poisson(), not {self.family!r}"
            )
        low, high = self.family.check_atoms([self.low, self.high])
        if low > high:
            raise ValueError(f"an interval needs low ≤ high, not low={low} and high={high}")
        object.__setattr__(self, "low", float(low))
        object.__setattr__(self, "high", float(high))

    def at(self, fractions: Floats) -> Floats:
        """The atoms these fractions of the way from low to high, on the family's natural scale."""
        start, end = self.family.to_natural([self.low, self.high])
        inner = np.clip(self.family.from_natural(start + fractions * (end - start)), self.low, self.high)
        return np.where(fractions <= 0, self.low, np.where(fractions >= 1, self.high, inner))
