"""The bracket on log(1 + χ²) over a class, with the mixture that attains its lower end."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from permmix.bounds.geometries import Geometry, geometry_for
from permmix.bounds.upper import upper_bounds
from permmix.bounds.witness import Witness, best
from permmix.mixture import MAX_N, Mixture, check_n
from permmix.results import Bracket
from permmix.spaces import Space


@dataclass(frozen=True, kw_only=True)
class WorstCase(Bracket):
    """A bracket on the worst case V* over a class, with a mixture that reaches its lower end.

    Attributes
    ----------
    lower, upper : float
        The two ends.
    proven : bool
        Whether a theorem backs the upper end. It is false for a user's family.
    witness : Mixture
        The mixture that reaches `lower`.
    lower_method : str
        The method that valued the witness. If it is "limit", the witness's counts are proportions, and it
        reaches `lower` as they all grow.
    upper_method : str
        The name of the least of `permmix.bounds.upper_bounds`.

    References
    ----------
    Equations 11 and 17 of arXiv:2509.12584.

    Examples
    --------
    >>> result = pm.worst_case(pm.Interval(pm.Gaussian(), -0.5, 0.5), n=100)
    >>> result.witness.atoms.tolist(), result.upper_method
    ([-0.5, 0.5], 'series')
    """

    witness: Mixture = field(compare=False)
    lower_method: str
    upper_method: str


def worst_case(space: Space, n: int | None = None) -> WorstCase:
    """Bound V*, the largest log(1 + χ²) over all mixtures drawn from a class of laws.

    Parameters
    ----------
    space : Interval, Ball or Simplex
        The laws to choose from.
    n : int, optional
        The largest number of items. By default, any number.

    Returns
    -------
    WorstCase
        `lower` and `upper` enclose the worst case. `witness` is a mixture that attains `lower`; it may have
        fewer than `n` items.

    References
    ----------
    Equations 11 and 17 of arXiv:2509.12584.

    Examples
    --------
    >>> result = pm.worst_case(pm.Interval(pm.Poisson(), 0, 50), n=10**6)
    >>> round(result.lower, 1)
    10.4
    """
    geometry = geometry_for(space)
    n = None if n is None else check_n(n)
    if geometry.only_member is not None:
        point = Mixture(space.family, [geometry.only_member], [2])
        return WorstCase(0.0, 0.0, witness=point, lower_method="one member", upper_method="one member")
    found = _over_all_n(geometry) if n is None else _up_to(geometry, n)
    name, upper = min(upper_bounds(space, n).items(), key=lambda bound: bound[1])
    if not found.value <= upper:
        raise ArithmeticError(f"{found.mixture} has {found.value}, above the bound {name!r} of {upper}")
    # A copy, so that no caller can change what a later one gets.
    witness = Mixture(space.family, found.mixture.atoms, found.mixture.counts)
    return WorstCase(
        found.value, upper, geometry.proven, witness=witness, lower_method=found.method, upper_method=name
    )


def _up_to(geometry: Geometry, n: int) -> Witness:
    overall = _over_all_n(geometry)
    if overall.method != "limit" and overall.mixture.n <= n:
        return overall
    found = _search(geometry, n)
    # Two searches that end on the same level peak can differ in their last digits.
    return replace(found, value=min(found.value, overall.value))


@lru_cache(maxsize=1024)
def _over_all_n(geometry: Geometry) -> Witness:
    limit = geometry.limit()
    if limit.value > min(upper_bounds(geometry.space, MAX_N).values()):
        return limit
    return best([_search(geometry, MAX_N), limit])


@lru_cache(maxsize=1024)
def _search(geometry: Geometry, n: int) -> Witness:
    return geometry.search(n)
