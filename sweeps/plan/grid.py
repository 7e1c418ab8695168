"""The points (size, n) of a sweep, and their numbering."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from permmix.mixture import MAX_N
from sweeps.errors import SettingsError
from sweeps.plan.axes import MAX_POINTS, axis, integer, real


@dataclass(frozen=True)
class Grid:
    """Every pair of a size and an n, and some extra points. All are numbered by size and then by n."""

    sizes: NDArray[np.float64]
    ns: NDArray[np.int64]
    extra: tuple[tuple[float, int], ...] = ()

    @classmethod
    def parse(cls, size: Any, n: Any) -> "Grid":
        """The grid for the settings `grid.size` and `grid.n`, as a user types them."""
        given_sizes, given_ns = axis("grid.size", size, whole=False), axis("grid.n", n, whole=True)
        check_count(len(given_sizes) * len(given_ns))
        sizes = {real("grid.size", value) for value in given_sizes}
        ns = {integer("grid.n", value) for value in given_ns}
        if min(sizes) <= 0:
            raise SettingsError(f"grid.size must be positive, not {min(sizes):g}.")
        if min(ns) < 2 or max(ns) > MAX_N:
            raise SettingsError(
                f"grid.n must be from 2 to {MAX_N:.0e}, not {min(ns) if min(ns) < 2 else max(ns)}."
            )
        return cls(np.array(sorted(sizes)), np.array(sorted(ns), dtype=np.int64))

    def adding(self, sizes: ArrayLike, ns: ArrayLike) -> "Grid":
        """This grid with the points (sizes[i], ns[i]) too."""
        rounded = np.array([real("an extra size", size) for size in np.asarray(sizes).tolist()])
        whole = np.asarray(ns, dtype=np.int64)
        new = self.locate(rounded, whole) < 0
        points = zip(rounded[new].tolist(), whole[new].tolist(), strict=True)
        return replace(self, extra=tuple(sorted({*self.extra, *points})))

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


def _find(ascending: NDArray[Any], values: NDArray[Any]) -> NDArray[np.int64]:
    """The index of each value in a sorted array, or −1 where it is absent."""
    places = np.searchsorted(ascending, values).clip(max=len(ascending) - 1)
    return np.where(ascending[places] == values, places, -1)


def check_count(points: int) -> None:
    """Refuse a sweep with too many points."""
    if points > MAX_POINTS:
        raise SettingsError(f"The sweep has {points:,} points; the limit is {MAX_POINTS:,}. Split its grid.")
