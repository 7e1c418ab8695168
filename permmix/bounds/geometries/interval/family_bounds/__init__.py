"""What the bounds need to know about each scalar family, one to a file."""

from permmix.bounds.geometries.interval.family_bounds.base import IntervalBounds
from permmix.bounds.geometries.interval.family_bounds.binomial import BinomialBounds
from permmix.bounds.geometries.interval.family_bounds.gaussian import GaussianBounds
from permmix.bounds.geometries.interval.family_bounds.gaussian_scale import GaussianScaleBounds
from permmix.bounds.geometries.interval.family_bounds.poisson import PoissonBounds
from permmix.families import Binomial, Categorical, Family, Gaussian, GaussianScale, Poisson

FAMILY_BOUNDS: dict[type, type[IntervalBounds]] = {
    Binomial: BinomialBounds,
    Gaussian: GaussianBounds,
    Poisson: PoissonBounds,
    GaussianScale: GaussianScaleBounds,
}


def has_proofs(family: Family) -> bool:
    """Whether the family is built in, by exact type: a subclass may be another law."""
    return type(family) in (*FAMILY_BOUNDS, Categorical)


__all__ = ["FAMILY_BOUNDS", "IntervalBounds", "has_proofs"]
