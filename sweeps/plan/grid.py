"""The points (size, n) of a sweep, and their numbering."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from permmix.mixture import MAX_N
from sweeps.errors import SettingsError
from sweeps.plan.axes import MAX_POINTS, axis, integer, real

# Digits kept of a c that refining adds, so that rounding errors do not part one c between two values of n.
_REFINED_DIGITS = 9


@dataclass(frozen=True)
class Scale:
    """The powers of n and of log n by which a scaled size c is multiplied to give the true size."""

    n: float = 0.0
    log_n: float = 0.0

    def factor(self, n: int) -> float:
        """The true size over c."""
        return float(n) ** self.n * math.log(n) ** self.log_n

    def size(self, c: float, n: int) -> float:
        """The true size, rounded as a typed one is, so that both share their cached results."""
        try:
            size = c * self.factor(n)
        except OverflowError:
            size = math.inf
        if not 0 < size < math.inf:
            raise SettingsError(f"grid.scale gives the size {size:g} at c={c:g} and n={n}.")
        return real("grid.size", size)


@dataclass(frozen=True)
class Grid:
    """Every pair of a size and an n, and some extra points. All are numbered by size and then by n.

    A grid of listed points, or of sizes that scale with n, has only extra points.
    """

    sizes: NDArray[np.float64]
    ns: NDArray[np.int64]
    extra: tuple[tuple[float, int], ...] = ()  # in ascending order
    scale: Scale | None = None
    scaled_sizes: tuple[float, ...] = ()  # with a scale, the c of each point

    @classmethod
    def parse(cls, size: Any, n: Any) -> "Grid":
        """The grid for the settings `grid.size` and `grid.n`, as a user types them."""
        given_sizes, given_ns = axis("grid.size", size, whole=False), axis("grid.n", n, whole=True)
        check_count(len(given_sizes) * len(given_ns))
        sizes = {real("grid.size", value) for value in given_sizes}
        ns = {integer("grid.n", value) for value in given_ns}
        _check_ranges("grid.size", sizes, "grid.n", ns)
        return cls(np.array(sorted(sizes)), np.array(sorted(ns), dtype=np.int64))

    @classmethod
    def parse_points(cls, pairs: Any) -> "Grid":
        """The grid for the setting `grid.points`."""
        if not (
            isinstance(pairs, list) and pairs and all(isinstance(p, list) and len(p) == 2 for p in pairs)
        ):
            raise SettingsError("grid.points must be a list of pairs [size, n], such as [[2,100],[3,1e4]].")
        check_count(len(pairs))
        size_name, n_name = "A size in grid.points", "An n in grid.points"
        points = {(real(size_name, size), integer(n_name, n)) for size, n in pairs}
        _check_ranges(size_name, {size for size, _ in points}, n_name, {n for _, n in points})
        return cls(np.zeros(0), np.zeros(0, dtype=np.int64), tuple(sorted(points)))

    def scaled_by(self, scale: Scale) -> "Grid":
        """The grid whose scaled sizes are this one's sizes."""
        empty = Grid(np.zeros(0), np.zeros(0, dtype=np.int64), scale=scale)
        cs, ns = self.at(np.arange(len(self)))
        return empty._adding_scaled(scale, cs.tolist(), ns.tolist())

    def adding(self, sizes: ArrayLike, ns: ArrayLike) -> "Grid":
        """This grid with the points (sizes[i], ns[i]) too. They are true sizes, even under a scale."""
        rounded = np.array([real("an extra size", size) for size in np.asarray(sizes).tolist()])
        whole = np.asarray(ns, dtype=np.int64)
        new = self.locate(rounded, whole) < 0
        points = zip(rounded[new].tolist(), whole[new].tolist(), strict=True)
        if scale := self.scale:
            cs = [float(f"{size / scale.factor(n):.{_REFINED_DIGITS}g}") for size, n in points]
            return self._adding_scaled(scale, cs, whole[new].tolist())
        return replace(self, extra=tuple(sorted({*self.extra, *points})))

    def _adding_scaled(self, scale: Scale, cs: list[float], ns: list[int]) -> "Grid":
        added = {(scale.size(c, n), n): c for c, n in zip(cs, ns, strict=True)}
        by_point = added | dict(zip(self.extra, self.scaled_sizes, strict=True))
        points = sorted(by_point)
        return replace(self, extra=tuple(points), scaled_sizes=tuple(by_point[point] for point in points))

    @property
    def size_range(self) -> tuple[float, float]:
        """The smallest size and the largest."""
        sizes, _, _ = self._layout
        return float(sizes[0]), float(sizes[-1])

    @property
    def largest_n(self) -> int:
        """The largest n of any point."""
        _, ns, _ = self._layout
        return int(ns[-1])

    def __len__(self) -> int:
        return len(self.sizes) * len(self.ns) + len(self.extra)

    def at(self, points: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The size and the n of the points with these numbers."""
        sizes, ns, cells = self._layout
        rows, columns = np.divmod(cells[points], len(ns))
        return sizes[rows], ns[columns]

    def locate(self, sizes: NDArray[np.float64], ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """The number of each point, or −1 for one that is not on the grid."""
        all_sizes, all_ns, cells = self._layout
        rows, columns = _find(all_sizes, sizes), _find(all_ns, ns)
        return np.where((rows < 0) | (columns < 0), -1, _find(cells, rows * len(all_ns) + columns))

    @cached_property
    def _layout(self) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.int64]]:
        """All sizes, all n, and the cells of their product that hold a point."""
        extra_sizes = np.array([size for size, _ in self.extra], dtype=float)
        extra_ns = np.array([n for _, n in self.extra], dtype=np.int64)
        sizes, ns = np.union1d(self.sizes, extra_sizes), np.union1d(self.ns, extra_ns)
        product = _find(sizes, self.sizes)[:, None] * len(ns) + _find(ns, self.ns)
        extra = _find(sizes, extra_sizes) * len(ns) + _find(ns, extra_ns)
        return sizes, ns, np.sort(np.append(product, extra))


def _check_ranges(size_name: str, sizes: set[float], n_name: str, ns: set[int]) -> None:
    if min(sizes) <= 0:
        raise SettingsError(f"{size_name} must be positive, not {min(sizes):g}.")
    if min(ns) < 2 or max(ns) > MAX_N:
        raise SettingsError(
            f"{n_name} must be from 2 to {MAX_N:.0e}, not {min(ns) if min(ns) < 2 else max(ns)}."
        )


def _find(ascending: NDArray[Any], values: NDArray[Any]) -> NDArray[np.int64]:
    """The index of each value in a sorted array, or −1 where it is absent."""
    places = np.searchsorted(ascending, values).clip(max=len(ascending) - 1)
    return np.where(ascending[places] == values, places, -1)


def check_count(points: int) -> None:
    """Refuse a sweep with too many points."""
    if points > MAX_POINTS:
        raise SettingsError(f"The sweep has {points:,} points; the limit is {MAX_POINTS:,}. Split its grid.")
