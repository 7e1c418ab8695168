"""Families of laws, one to a file."""

from permmix.families.base import Family, ScalarFamily
from permmix.families.categorical import Categorical
from permmix.families.custom import ScipyFamily
from permmix.families.gaussian import Gaussian
from permmix.families.poisson import Poisson
from permmix.families.scale import GaussianScale

__all__ = ["Categorical", "Family", "Gaussian", "GaussianScale", "Poisson", "ScalarFamily", "ScipyFamily"]
