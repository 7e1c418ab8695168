"""What the bounds need to know about each scalar family, one to a file."""

from permmix.bounds.geometries.interval.family_bounds.base import IntervalBounds
from permmix.bounds.geometries.interval.family_bounds.gaussian import GaussianBounds
from permmix.bounds.geometries.interval.family_bounds.gaussian_scale import GaussianScaleBounds
from permmix.bounds.geometries.interval.family_bounds.poisson import PoissonBounds
from permmix.families import Gaussian, GaussianScale, Poisson

FAMILY_BOUNDS: dict[type, type[IntervalBounds]] = {
    Gaussian: GaussianBounds,
    Poisson: PoissonBounds,
    GaussianScale: GaussianScaleBounds,
}

__all__ = ["FAMILY_BOUNDS", "IntervalBounds"]
