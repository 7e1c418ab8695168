"""The χ² capacity of a class."""

from copy import copy
from dataclasses import dataclass, field

from permmix.bounds.geometries import geometry_for
from permmix.bounds.rounding import down, up
from permmix.mixture import Mixture
from permmix.results import Bracket
from permmix.spaces import Space


@dataclass(frozen=True, kw_only=True)
class Capacity(Bracket):
    """A bracket whose `lower` end is reached by `prior`, a mixture whose counts are proportions.

    It is None where it would have over a million atoms, evenly spaced.
    """

    prior: Mixture | None = field(compare=False)


def capacity(space: Space) -> Capacity:
    """The χ² capacity of eq. 12, which is the most that λ₂ + λ₃ + … can be."""
    geometry = geometry_for(space)
    if geometry.only_member is not None:
        return Capacity(0.0, 0.0, prior=Mixture(space.family, [geometry.only_member]))
    lower, prior = geometry.prior
    return Capacity(down(lower), up(geometry.whole.traces[0]), geometry.proven, prior=copy(prior))
