"""Partitions of all directions, in a plane or in space, into cones of small angle (step 15)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from permmix._numerics.types import Floats, Ints

# Search heuristic: the numbers of cones to try, by dimension.
_COUNTS = {
    2: range(3, 120),
    3: (*range(4, 33), *range(34, 64, 4), 72, 82, 92, 108, 122, 146, 172, 212, 252, 312, 392, 492),
}
CONE_DIMS = tuple(_COUNTS)


@dataclass(frozen=True)
class ConePartition:
    """Spherical Voronoi cells: each direction belongs to its nearest axis."""

    axes: Floats
    angle: float  # no two directions of one cone are farther apart

    def cone_of(self, points: Floats) -> Ints:
        return (points @ self.axes.T).argmax(axis=1)


def cone_partitions(dim: int) -> list[ConePartition]:
    make: Callable[[int], ConePartition] = _even if dim == 2 else _relaxed
    return [make(count) for count in _COUNTS[dim]]


def _even(count: int) -> ConePartition:
    turns = 2 * np.pi * np.arange(count) / count
    return ConePartition(np.column_stack([np.cos(turns), np.sin(turns)]), 2 * np.pi / count)


def _relaxed(count: int) -> ConePartition:
    """From a golden spiral, each axis moves toward its cone's farthest edges."""
    heights = (2 * np.arange(count) + 1) / count - 1
    turns = np.pi * (3 - math.sqrt(5)) * np.arange(count)
    axes = np.column_stack([np.cos(turns), np.sin(turns), heights / np.sqrt(1 - heights**2)])
    for _ in range(60 if count <= 32 else 20):
        axes, owners, edges = _edges(axes)
        away = edges - axes[owners]
        weights = np.square(away).sum(axis=1) ** 4
        np.add.at(axes, owners, 0.3 * away * (weights / np.bincount(owners, weights)[owners])[:, None])
    axes, owners, edges = _edges(axes)
    cosine = min((own @ own.T).min() for own in (edges[owners == cone] for cone in range(count)))
    reach = math.acos((axes[owners] * edges).sum(axis=1).min())
    # An acute cone is widest between two edges. Any cone is at most twice as wide as from axis to edge.
    angle = math.acos(cosine) if cosine >= 0 and reach < math.pi / 2 else 2 * reach
    return ConePartition(axes, min(angle + 1e-12, math.pi))


def _edges(axes: Floats) -> tuple[Floats, Ints, Floats]:
    """The axes as unit vectors, and the cones' edges, each with the number of its cone."""
    axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    hull = scipy.spatial.ConvexHull(axes)
    return axes, hull.simplices.ravel(), hull.equations[:, :3].repeat(3, axis=0)
