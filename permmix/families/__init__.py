"""Families of laws, one to a file."""

from permmix.families.base import Family, ScalarFamily
from permmix.families.binomial import Binomial
from permmix.families.categorical import Categorical
from permmix.families.gaussian import Gaussian
from permmix.families.gaussian_scale import GaussianScale
from permmix.families.poisson import Poisson
from permmix.families.scipy_family import ScipyFamily

__all__ = [
    "Binomial",
    "Categorical",
    "Family",
    "Gaussian",
    "GaussianScale",
    "Poisson",
    "ScalarFamily",
    "ScipyFamily",
]
