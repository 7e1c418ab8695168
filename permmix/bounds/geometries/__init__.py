"""What the bounds need to know about each kind of class, one to a file."""

from functools import lru_cache

from permmix.bounds.geometries.ball.geometry import BallGeometry
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.geometries.finite.geometry import FiniteGeometry
from permmix.bounds.geometries.gridded import GriddedGeometry
from permmix.bounds.geometries.interval.family_bounds import has_proofs
from permmix.bounds.geometries.interval.geometry import IntervalGeometry
from permmix.bounds.geometries.simplex.geometry import SimplexGeometry
from permmix.spaces import Ball, Finite, Interval, Space, check_space


def geometry_for(space: Space) -> Geometry:
    check_space(space)
    return _geometry(space)


@lru_cache(maxsize=1024)
def _geometry(space: Space) -> Geometry:
    if isinstance(space, Interval):
        return IntervalGeometry(space) if has_proofs(space.family) else GriddedGeometry(space)
    if isinstance(space, Finite):
        return FiniteGeometry(space)
    return BallGeometry(space) if isinstance(space, Ball) else SimplexGeometry(space)


__all__ = ["Geometry", "geometry_for", "has_proofs"]
