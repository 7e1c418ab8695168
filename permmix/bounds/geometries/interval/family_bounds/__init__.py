"""What the bounds need to know about each scalar family, one to a file."""

from permmix.bounds.geometries.interval.family_bounds.base import Ruler
from permmix.bounds.geometries.interval.family_bounds.gaussian import GaussianRuler
from permmix.bounds.geometries.interval.family_bounds.gaussian_scale import ScaleRuler
from permmix.bounds.geometries.interval.family_bounds.poisson import PoissonRuler
from permmix.families import Gaussian, GaussianScale, Poisson

RULERS: dict[type, type[Ruler]] = {Gaussian: GaussianRuler, Poisson: PoissonRuler, GaussianScale: ScaleRuler}

__all__ = ["RULERS", "Ruler"]
