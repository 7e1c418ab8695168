"""What the bounds need to know about each kind of class, one to a file."""

from functools import lru_cache

from permmix.bounds.geometries.ball.geometry import BallGeometry
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.geometries.gridded import GriddedGeometry
from permmix.bounds.geometries.interval.family_bounds import FAMILY_BOUNDS
from permmix.bounds.geometries.interval.geometry import IntervalGeometry
from permmix.bounds.geometries.simplex.geometry import SimplexGeometry
from permmix.families import Categorical, Family
from permmix.spaces import Ball, Interval, Space, check_space


def has_proofs(family: Family) -> bool:
    """By exact type: a subclass may be another law, for which the proofs say nothing."""
    return type(family) in (*FAMILY_BOUNDS, Categorical)


def geometry_for(space: Space) -> Geometry:
    check_space(space)
    return _geometry(space)


@lru_cache(maxsize=1024)
def _geometry(space: Space) -> Geometry:
    if isinstance(space, Interval):
        return IntervalGeometry(space) if has_proofs(space.family) else GriddedGeometry(space)
    return BallGeometry(space) if isinstance(space, Ball) else SimplexGeometry(space)


__all__ = ["Geometry", "geometry_for", "has_proofs"]
