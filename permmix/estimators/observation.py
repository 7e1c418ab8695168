"""The estimator that pools nothing."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from permmix._numerics.checks import numbers_or_vectors
from permmix._numerics.types import Floats
from permmix.estimators.base import check_family, nonempty
from permmix.families import Family, Gaussian, Poisson, ScipyFamily


@dataclass(frozen=True)
class Observation:
    """Each observation as its own estimate. Given a family, it refuses what that family could not give."""

    family: Family | None = None

    def __post_init__(self) -> None:
        if self.family is not None:
            check_family(self, self.family, Gaussian, Poisson, ScipyFamily)

    def __call__(self, x: ArrayLike) -> Floats:
        if self.family is None:
            return nonempty(numbers_or_vectors(x, "observations"))
        return nonempty(self.family.check_observations(x))
