"""The estimator that pools nothing."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from permmix._numerics.checks import numbers_or_vectors
from permmix._numerics.types import Floats
from permmix.estimators.base import check_family, flat_table, nonempty
from permmix.families import Family, Gaussian, Poisson, ScipyFamily


@dataclass(frozen=True)
class Observation:
    """Each observation as its own estimate: the baseline that pools nothing.

    Parameters
    ----------
    family : Gaussian, Poisson or ScipyFamily, optional
        If given, observations that this family could not give are refused.

    References
    ----------
    For normal means and Poisson rates it is the maximum-likelihood estimator. Its risk is equation 5 of
    arXiv:2509.12584.

    Examples
    --------
    >>> pm.estimators.Observation(pm.Poisson())([0, 3, 1])
    array([0., 3., 1.])
    """

    family: Family | None = None

    def __post_init__(self) -> None:
        if self.family is not None:
            check_family(self, self.family, Gaussian, Poisson, ScipyFamily)

    def __call__(self, x: ArrayLike) -> Floats:
        """Return an array with an estimate for each of the observations `x`, which are numbers or vectors."""
        if self.family is None:
            return nonempty(numbers_or_vectors(flat_table(x), "observations"))
        return nonempty(self.family.check_observations(flat_table(x)))
