"""The axes of a sweep, from what users type to normalised numbers."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from permmix.mixture import MAX_N
from sweeps.errors import SweepError

MAX_POINTS = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Every pair of a size and an n, both ascending. Points are numbered size by size."""

    sizes: NDArray[np.float64]
    ns: NDArray[np.int64]

    @classmethod
    def parse(cls, size: Any, n: Any) -> "Grid":
        sizes = {real("grid.size", value) for value in _axis("grid.size", size, whole=False)}
        ns = {integer("grid.n", value) for value in _axis("grid.n", n, whole=True)}
        if min(sizes) <= 0:
            raise SweepError(f"grid.size must be positive, not {min(sizes):g}.")
        if min(ns) < 2 or max(ns) > MAX_N:
            raise SweepError(
                f"grid.n must be from 2 to {MAX_N:.0e}, not {min(ns) if min(ns) < 2 else max(ns)}."
            )
        if len(sizes) * len(ns) > MAX_POINTS:
            raise SweepError(f"grid has {len(sizes) * len(ns):,} points; the limit is {MAX_POINTS:,}.")
        return cls(np.array(sorted(sizes)), np.array(sorted(ns), dtype=np.int64))

    def __len__(self) -> int:
        return len(self.sizes) * len(self.ns)

    def at(self, points: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        rows, columns = np.divmod(points, len(self.ns))
        return self.sizes[rows], self.ns[columns]

    def locate(self, sizes: NDArray[np.float64], ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """The number of each point, or −1 for one that is not on the grid."""
        rows = np.searchsorted(self.sizes, sizes).clip(max=len(self.sizes) - 1)
        columns = np.searchsorted(self.ns, ns).clip(max=len(self.ns) - 1)
        found = (self.sizes[rows] == sizes) & (self.ns[columns] == ns)
        return np.where(found, rows * len(self.ns) + columns, -1)


def real(setting: str, value: Any) -> float:
    """A finite float, to 12 digits, so that 0.1 + 0.2 and 0.3 are one point."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise SweepError(f"{setting} must be a finite number, not {value!r}.")
    return float(f"{number:.12g}")


def integer(setting: str, value: Any) -> int:
    """An exact integer, which may be written as 1e6."""
    real(setting, value)
    number = Decimal(str(value))
    if number != int(number):
        raise SweepError(f"{setting} must be a whole number, not {value!r}.")
    return int(number)


def _axis(setting: str, spec: Any, whole: bool) -> list[Any]:
    values: list[Any] = []
    for item in spec if isinstance(spec, list) else [spec]:
        values += _range(setting, item, whole) if isinstance(item, str) and ":" in item else [item]
    if not values:
        raise SweepError(f"{setting} is empty; give it at least one value.")
    return values


def _range(setting: str, spec: str, whole: bool) -> list[Any]:
    scale, *parts = spec.split(":")
    if scale not in ("lin", "log") or len(parts) != 3:
        raise SweepError(
            f"{setting}: write a range as lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT, not {spec!r}."
        )
    first, last = ((integer if whole else real)(setting, end) for end in parts[:2])
    count, fewest = integer(f"the count in {setting}", parts[2]), 1 if first == last else 2
    if not fewest <= count <= MAX_POINTS:
        raise SweepError(f"{setting}: the count in {spec!r} must be from {fewest} to {MAX_POINTS:,}.")
    if min(first, last) <= 0:
        raise SweepError(f"{setting}: both ends of {spec!r} must be positive.")
    if scale == "lin":
        inner = np.linspace(float(first), float(last), count)[1:-1].tolist()
    else:
        inner = np.geomspace(float(first), float(last), count)[1:-1].tolist()
    return [first, *(map(round, inner) if whole else inner), last]
