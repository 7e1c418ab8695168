"""What the bounds need to know about each scalar family, one to a file."""

from permmix.bounds.rulers.base import Ruler
from permmix.bounds.rulers.gaussian import GaussianRuler
from permmix.bounds.rulers.poisson import PoissonRuler
from permmix.bounds.rulers.scale import ScaleRuler
from permmix.families import Gaussian, GaussianScale, Poisson

RULERS: dict[type, type[Ruler]] = {Gaussian: GaussianRuler, Poisson: PoissonRuler, GaussianScale: ScaleRuler}

__all__ = ["RULERS", "Ruler"]
