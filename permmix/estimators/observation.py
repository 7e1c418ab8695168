"""The estimator that pools nothing."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from permmix.estimators.contract import nonempty
from permmix.families.base import numbers_or_vectors
from permmix.results import Floats


@dataclass(frozen=True)
class Observation:
    """Each observation as its own estimate: the maximum-likelihood estimate of a mean or a rate."""

    def __call__(self, x: ArrayLike) -> Floats:
        return nonempty(numbers_or_vectors(x, "observations"))
