"""The axes of a sweep, from what users type to normalised numbers."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from permmix.mixture import MAX_N
from sweeps.errors import SettingsError

MAX_POINTS = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Every pair of a size and an n, and some extra points. All are numbered by size and then by n."""

    sizes: NDArray[np.float64]
    ns: NDArray[np.int64]
    extra: tuple[tuple[float, int], ...] = ()

    @classmethod
    def parse(cls, size: Any, n: Any) -> "Grid":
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
    places = np.searchsorted(ascending, values).clip(max=len(ascending) - 1)
    return np.where(ascending[places] == values, places, -1)


def check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise SettingsError(f"The sweep has {points:,} points; the limit is {MAX_POINTS:,}. Split its grid.")


def real(setting: str, value: Any) -> float:
    """A finite float, to 12 digits, so that 0.1 + 0.2 and 0.3 are one point."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise SettingsError(f"{setting} must be a finite number, not {value!r}.")
    return float(f"{number:.12g}")


def integer(setting: str, value: Any) -> int:
    """An exact integer, which may be written as 1e6."""
    real(setting, value)
    number = Decimal(str(value))
    if number != int(number):
        raise SettingsError(f"{setting} must be a whole number, not {value!r}.")
    return int(number)


def axis(setting: str, spec: Any, whole: bool) -> list[Any]:
    """The values of a number, a range or a list of these."""
    values: list[Any] = []
    for item in spec if isinstance(spec, list) else [spec]:
        values += _range(setting, item, whole) if isinstance(item, str) and ":" in item else [item]
        if len(values) > MAX_POINTS:
            raise SettingsError(f"{setting} has over {MAX_POINTS:,} values, which is the limit for a sweep.")
    if not values:
        raise SettingsError(f"{setting} is empty; give it at least one value.")
    return values


def _range(setting: str, spec: str, whole: bool) -> list[Any]:
    scale, *parts = spec.split(":")
    if scale not in ("lin", "log") or len(parts) != 3:
        raise SettingsError(
            f"{setting}: write a range as lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT, not {spec!r}."
        )
    first, last = ((integer if whole else real)(setting, end) for end in parts[:2])
    count, fewest = integer(f"the count in {setting}", parts[2]), 1 if first == last else 2
    if not fewest <= count <= MAX_POINTS:
        raise SettingsError(f"{setting}: the count in {spec!r} must be from {fewest} to {MAX_POINTS:,}.")
    if scale == "log" and min(first, last) <= 0:
        raise SettingsError(f"{setting}: both ends of {spec!r} must be positive.")
    spaced = np.linspace if scale == "lin" else np.geomspace
    inner = spaced(float(first), float(last), count)[1:-1].tolist()
    return [first, *(map(round, inner) if whole else inner), last]
