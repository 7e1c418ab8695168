"""Explicit partitions of the unit ball into cells of small diameter (step 15)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial, reduce

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.bounds.geometries.ball.cones import CONE_DIMS, ConePartition, cone_partitions

_MAX_COLUMNS = 2048  # cost model: of the finest grid of bricks


@dataclass(frozen=True)
class Tiling:
    cells: int
    diameter: float
    enclosed: bool  # whether each cell lies in a ball of that diameter
    cell_of: Callable[[Floats], Ints]


@dataclass(frozen=True)
class Tilings:
    """Each has more cells and a smaller diameter than the one before."""

    any_shape: list[Tiling]
    enclosed: list[Tiling]

    def best(self, cells: int, enclosed: bool = False) -> Tiling:
        return next(
            one for one in reversed(self.enclosed if enclosed else self.any_shape) if one.cells <= cells
        )

    def diameters(self, count: int) -> Floats:
        """Those of the best tilings with at most 1, 2, …, `count` cells."""
        cells, diameters = np.array([(one.cells, one.diameter) for one in self.any_shape]).T
        return diameters[np.searchsorted(cells, np.arange(1, count + 1), "right") - 1]


@lru_cache(maxsize=64)
def tilings(dim: int) -> Tilings:
    found = [Tiling(1, 2.0, True, lambda points: np.zeros(len(points), np.int64)), *_bricks(dim)]
    if dim <= 40:
        found.append(Tiling(2**dim, math.sqrt(2), False, lambda points: (points > 0) @ 2 ** np.arange(dim)))
    if dim in CONE_DIMS:
        cuts = cone_partitions(dim)
        chords = np.sort([2 * math.sin(cones.angle / 2) + 1e-15 for cones in cuts])
        widths = [*np.geomspace(1.7, max(0.08, chords[0]), 300), *chords[-20:]]
        found += (_shells(cuts, width) for width in widths)
    found.sort(key=lambda one: (one.cells, one.diameter))
    return Tilings(_improving(found), _improving([one for one in found if one.enclosed]))


def _improving(found: list[Tiling]) -> list[Tiling]:
    kept = found[:1]
    for one in found:
        if one.diameter < kept[-1].diameter:
            kept.append(one)
    return kept


def _bricks(dim: int) -> Iterator[Tiling]:
    """A grid of columns along the last axis, each cut evenly between its own two ends."""
    if dim == 1:
        yield from (_columns((), 2 / k + 1e-15) for k in range(2, _MAX_COLUMNS))
        return
    sides = [2] * (dim - 1)
    while math.prod(sides) <= _MAX_COLUMNS:
        yield from (_columns(tuple(sides), 2 / sides[0] * stretch) for stretch in 1.06 ** np.arange(-8, 9))
        sides[sides.index(min(sides))] += 1 + min(sides) // 24


def _columns(sides: tuple[int, ...], height: float) -> Tiling:
    halves, pieces = _pieces(sides, height)
    diameter = math.hypot(*(2 / side for side in sides), np.max(2 * halves / np.maximum(pieces, 1)))
    return Tiling(int(pieces.sum()), diameter * (1 + 1e-14), True, partial(_brick_of, sides, height))


def _pieces(sides: tuple[int, ...], height: float) -> tuple[Floats, Ints]:
    """Half the length of each column inside the ball, and how many bricks it has."""
    nearest = [np.maximum(np.abs(2 * np.arange(side) + 1 - side) - 1, 0) / side for side in sides]
    room = 1 - reduce(np.add.outer, map(np.square, nearest), np.zeros(1)).ravel()
    halves = np.minimum(np.sqrt(np.maximum(room + 1e-14, 0)), 1)
    return halves, np.ceil(2 * halves / height).astype(np.int64)


def _brick_of(sides: tuple[int, ...], height: float, points: Floats) -> Ints:
    halves, pieces = _pieces(sides, height)
    column = np.zeros(len(points), np.int64)
    for side, x in zip(sides, points.T, strict=False):
        column = column * side + _step((x + 1) / 2, side)
    return (np.cumsum(pieces) - pieces)[column] + _step(
        (points[:, -1] / halves[column] + 1) / 2, pieces[column]
    )


def _shells(cuts: list[ConePartition], width: float) -> Tiling:
    """Shells from the outside in, each cut into the cones that give a cell most room; then a central ball."""
    counts, angles = np.array([(len(cones.axes), cones.angle) for cones in cuts]).T
    dim = cuts[0].axes.shape[1]
    radii, chosen = [1.0], []
    while 2 * (outer := radii[-1]) > width:
        inners = outer * np.cos(angles) - np.sqrt(np.maximum(width**2 - (outer * np.sin(angles)) ** 2, 0))
        inners = np.maximum(inners, 0)
        # A hole smaller than the central ball gains nothing.
        room = (outer**dim - np.maximum(inners, width / 2) ** dim) / (counts + (inners > 0))
        at = int(np.where(2 * outer * np.sin(angles / 2) <= width, room, -np.inf).argmax())
        radii.append(float(inners[at]))
        chosen.append(cuts[at])
    firsts = np.cumsum([0, *(len(cones.axes) for cones in chosen)])

    def cell_of(points: Floats) -> Ints:
        shells = (np.linalg.norm(points, axis=1)[:, None] < radii[1:]).sum(axis=1)
        cells = firsts[shells]
        for shell, cones in enumerate(chosen):
            cells[shells == shell] += cones.cone_of(points[shells == shell])
        return cells

    return Tiling(int(firsts[-1]) + (radii[-1] > 0), width * (1 + 1e-11), False, cell_of)


def _step(fractions: Floats, steps: int | Ints) -> Ints:
    return np.clip(fractions * steps, 0, steps - 1).astype(np.int64)
