"""What the bounds need to know about each scalar family, one to a file."""

from permmix.bounds.rulers.base import Ruler
from permmix.bounds.rulers.gaussian import GaussianRuler
from permmix.bounds.rulers.poisson import PoissonRuler
from permmix.families import Gaussian, Poisson
from permmix.spaces import Interval

RULERS: dict[type, type[Ruler]] = {Gaussian: GaussianRuler, Poisson: PoissonRuler}


def ruler_for(space: Interval) -> Ruler:
    if not isinstance(space, Interval):
        raise TypeError(f"space must be a class of laws such as Interval(Poisson(), 0, 50), not {space!r}")
    # By exact type: a subclass may be another law, for which these proofs say nothing.
    if type(space.family) not in RULERS:
        raise ValueError(f"no bounds are proven for {space.family!r}")
    return RULERS[type(space.family)](space)


__all__ = ["RULERS", "Ruler", "ruler_for"]
