"""Families of laws, one to a file."""

from permmix.families.base import Family, ScalarFamily
from permmix.families.gaussian import Gaussian
from permmix.families.poisson import Poisson

__all__ = ["Family", "Gaussian", "Poisson", "ScalarFamily"]
