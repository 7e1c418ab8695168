"""The χ² capacity of a class."""

from copy import copy
from dataclasses import dataclass, field

from permmix.bounds.geometries import geometry_for
from permmix.bounds.rounding import round_down, round_up
from permmix.mixture import Mixture
from permmix.results import Bracket
from permmix.spaces import Space


@dataclass(frozen=True, kw_only=True)
class Capacity(Bracket):
    """A bracket on the χ² capacity, with a prior that reaches its lower end.

    Attributes
    ----------
    lower, upper : float
        The two ends.
    proven : bool
        Whether a theorem backs the upper end. It is false for a user's family.
    prior : Mixture or None
        Its counts are proportions. It is None for a lattice that is too large to list: of over a million
        atoms on an interval, or over 2000 in a ball.

    References
    ----------
    Equation 12 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.capacity(pm.Interval(pm.Gaussian(), -1, 1)).prior.atoms.tolist()
    [-1.0, 1.0]
    """

    prior: Mixture | None = field(compare=False)


def capacity(space: Space) -> Capacity:
    """Bound the χ² capacity of a class: the most that λ₂ + λ₃ + … can be over its mixtures.

    Parameters
    ----------
    space : Interval, Ball, Simplex or Finite
        The laws to choose from.

    Returns
    -------
    Capacity
        `lower` and `upper` enclose the capacity, and `prior` reaches `lower`.

    References
    ----------
    Equation 12 of arXiv:2509.12584; steps 5, 6, 13, 14 and 19 of docs/proofs.md.

    Examples
    --------
    >>> result = pm.capacity(pm.Simplex(4, 0.1))
    >>> round(result.lower, 6), round(result.upper, 6)
    (2.7, 2.7)
    """
    geometry = geometry_for(space)
    if geometry.only_member is not None:
        return Capacity(0.0, 0.0, prior=Mixture(space.family, [geometry.only_member]))
    lower, prior = geometry.prior
    return Capacity(
        round_down(lower), round_up(geometry.class_bounds.traces[0]), geometry.proven, prior=copy(prior)
    )
