"""Categorical laws with p₁ ≥ ε: the laws ε δ₁ + (1 − ε) q, which erase q with probability ε."""

import math
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats, Ints
from permmix.bounds.cells import Partition
from permmix.bounds.eigenvalue_bounds import EigenvalueBounds
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.geometries.equal_counts import COUNTS
from permmix.bounds.geometries.simplex.erasure_channel import erasure_value, rough_values
from permmix.bounds.rounding import round_down, round_up
from permmix.bounds.witness import Witness, best, certify
from permmix.mixture import MAX_N, Mixture
from permmix.spaces import Simplex
from permmix.spectra import Spectrum

# Search heuristics.
_MAX_ITEMS_FOR_LOCAL_MOVES = 100  # at a corner, past which one more or less changes little
_MAX_ERASED = 10  # expected at a corner, past which more items gain nothing
_TINY_VALUE = 1e-6  # below this only the series has relative accuracy

_Shape = tuple[int, int, int]  # items at the base, corners used, and items on the corners


@dataclass(frozen=True)
class SimplexGeometry(Geometry):
    """Its corners are δ₁, called the base, and ε δ₁ + (1 − ε) δ_i for i > 1."""

    space: Simplex

    @property
    def only_member(self) -> Floats | None:
        return self._mixture(1, 1, 1).atoms[0] if self.space.floor == 1 else None

    def partition(self, k: int) -> Partition:
        """Step 20. A cell is {q ≥ c/(s + m − 1)}, for whole numbers c that sum to s."""
        m, floor, s = self.space.categories, self.space.floor, self._level(k)

        def cell_of(atoms: ArrayLike) -> Ints:
            q = (self.space.family.check_atoms(atoms) - floor * (np.arange(m) == 0)) / (1 - floor)
            if m == 2:
                angles = np.arcsin(np.sqrt(np.minimum(q[:, 1], 1) * (1 - floor)))
                return np.minimum(angles / arc * k, k - 1).astype(np.int64)
            sums = np.minimum(np.cumsum(np.floor(np.maximum(q, 0) * (s + m - 1) + 1e-13), axis=1), s)
            ranks = [sum(math.comb(int(c) + i, i + 1) for i, c in enumerate(row[:-1])) for row in sums]
            return np.array(ranks, np.int64)

        # k + 1 corners, or k + 1 members evenly spaced on the arc from the base to a corner.
        arc = math.atan2(math.sqrt(1 - floor), math.sqrt(floor))
        if k < m:
            lower = -(2 if k < m - 1 else 1) * self._log_shared(0)
        else:
            lower = -math.log1p(-(math.sin(arc / k) ** 2))
        upper = lower if m == 2 else -2 * self._log_shared(s)
        return Partition(round_down(lower, 1e-14), round_up(upper, 1e-14), cell_of=cell_of)

    def cell_bounds(self, cells: int) -> EigenvalueBounds:
        """Step 19."""
        rank, s = self.space.categories - 1, self._level(cells)
        log_gap = self._log_shared(s)
        return EigenvalueBounds(
            np.full((1, rank), log_gap), np.zeros(1), -rank * np.expm1([log_gap]), math.comb(s + rank, rank)
        )

    def find_prior(self) -> tuple[float, Mixture | None]:
        corners = self.space.categories - 1
        return float(self._eigenvalues().sum()), self._mixture(MAX_N - corners, corners, corners)

    def limit(self) -> Witness:
        corners, floor = self.space.categories - 1, self.space.floor
        gaps = np.append(np.full(corners - 1, floor), floor * MAX_N / (MAX_N - corners * (1 - floor)))
        with np.errstate(divide="ignore"):
            found = Spectrum(np.append(1.0, self._eigenvalues()), np.log(gaps))
        return Witness(
            round_down(found.limiting_log1p_chi2), "limit", self._mixture(MAX_N - corners, corners, corners)
        )

    def search(self, n: int) -> Witness:
        """Even counts on the corners (Appendix A.1), with all other items or none at the base."""
        starts = self._starts(n)
        values = {shape: erasure_value(self.space.floor, *shape) for shape in starts}
        shape, value = self._after_local_moves(values, n)
        found = [Witness(round_down(value), "erasures", self._mixture(*shape))]
        if value < _TINY_VALUE:
            with suppress(ValueError):
                found += [certify(self._mixture(*shape), "series") for shape in starts]
        return best(found)

    def value_of(self, mixture: Mixture, method: str) -> float:
        if method != "erasures":
            return super().value_of(mixture, method)
        at_base = mixture.atoms[:, 0] == 1
        base, on_corners = int(mixture.counts[at_base].sum()), mixture.counts[~at_base]
        return round_down(erasure_value(self.space.floor, base, len(on_corners), int(on_corners.sum())))

    def _starts(self, n: int) -> list[_Shape]:
        """One item to a corner, and the count with the best rough value, for a few numbers of corners."""
        floor, shapes = self.space.floor, set()
        for corners in {min(self.space.categories - 1, most) for most in (2, n - 1, n)}:
            h = np.append(COUNTS[corners * COUNTS < n], [n // corners, max(n // (corners + 1), 1)])
            h = h[h * floor <= _MAX_ERASED]
            bases = [n - corners * h]
            if corners > 1:  # one corner with an empty base would be a single atom
                bases.append(np.zeros_like(h))
            for base in bases:
                for at in (0, rough_values(floor, base, corners, h).argmax()):
                    shapes.add((int(base[at]), corners, corners * int(h[at])))
        return sorted(shapes)

    def _after_local_moves(self, values: dict[_Shape, float], n: int) -> tuple[_Shape, float]:
        """The best shape after moving items between the base and the corners, in ever smaller lots."""
        _, corners, items = max(values, key=values.__getitem__)
        step = corners if items < _MAX_ITEMS_FOR_LOCAL_MOVES * corners else 0
        while step:
            most = n if corners > 1 else n - 1
            for moved in (items - step, items + step):
                shape = (n - moved, corners, moved)
                if corners <= moved <= most and shape not in values:
                    values[shape] = erasure_value(self.space.floor, *shape)
            before = items
            _, corners, items = max(values, key=values.__getitem__)
            if items == before:
                step //= 2
        return max(values.items(), key=lambda entry: entry[1])

    def _eigenvalues(self) -> Floats:
        """λ₂, λ₃, … with one item at each corner and all others at the base."""
        corners, rest = self.space.categories - 1, 1 - self.space.floor
        return np.append(np.full(corners - 1, rest), rest * (MAX_N - corners) / (MAX_N - corners * rest))

    def _mixture(self, base: int, corners: int, items: int) -> Mixture:
        atoms = np.eye(corners + 1, self.space.categories) * (1 - self.space.floor)
        atoms[:, 0] = [1] + [self.space.floor] * corners
        first, counts = int(base == 0), [base, *((items + i) // corners for i in range(corners))]
        return Mixture(self.space.family, atoms[first:], counts[first:])

    def _level(self, cells: int) -> int:
        rank = self.space.categories - 1
        return bisect_right(range(1, cells), cells, key=lambda s: math.comb(s + rank, rank))

    def _log_shared(self, s: int) -> float:
        """The log of the mass that all members of a cell share."""
        rank, floor = self.space.categories - 1, self.space.floor
        if s:
            return math.log1p(-(1 - floor) * rank / (s + rank))
        return math.log(floor) if floor else -math.inf
