"""Categorical laws with p₁ ≥ ε: the laws ε δ₁ + (1 − ε) q, which erase q with probability ε."""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, logsumexp, xlog1py, xlogy

from permmix.bounds.caps import Caps
from permmix.bounds.cells import Partition
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.layouts import COUNTS
from permmix.bounds.rounding import down, up
from permmix.bounds.witness import FEW_ITEMS, Witness, best, valued
from permmix.mixture import MAX_N, Mixture
from permmix.results import Floats, Ints
from permmix.spaces import Simplex
from permmix.stirling import log_poisson_peak

_ERASURES = np.arange(40.0)  # among one corner's items; the best counts expect about 1


@dataclass(frozen=True)
class SimplexGeometry(Geometry):
    """Its corners are δ₁, called the base, and ε δ₁ + (1 − ε) δ_i for i > 1."""

    space: Simplex

    @property
    def only_member(self) -> Floats | None:
        return self._mixture(1, 0, 1).atoms[0] if self.space.floor == 1 else None

    def partition(self, k: int) -> Partition:
        """A cell is {q ≥ c/(s + m − 1)}, for whole numbers c that sum to s."""
        m, floor, s = self.space.categories, self.space.floor, self._level(k)

        def cell_of(atoms: ArrayLike) -> Ints:
            q = (self.space.family.check_atoms(atoms) - floor * (np.arange(m) == 0)) / (1 - floor)
            if m == 2:
                return np.minimum(_angle(np.minimum(q[:, 1], 1) * (1 - floor)) / arc * k, k - 1).astype(
                    np.int64
                )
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
        return Partition(down(lower, 1e-14), up(upper, 1e-14), cell_of=cell_of)

    def caps(self, cells: int) -> Caps:
        rank, s = self.space.categories - 1, self._level(cells)
        log_gap = self._log_shared(s)
        return Caps(
            np.full((1, rank), log_gap), np.zeros(1), -rank * np.expm1([log_gap]), math.comb(s + rank, rank)
        )

    def find_prior(self) -> tuple[float, Mixture | None]:
        corners = self._most_corners
        return float(self._eigenvalues().sum()), self._mixture(MAX_N - corners, corners, 1)

    def limit(self) -> Witness:
        corners, floor = self._most_corners, self.space.floor
        values = self._eigenvalues()
        gaps = np.append(np.full(corners - 1, floor), floor * MAX_N / (MAX_N - corners * (1 - floor)))
        with np.errstate(divide="ignore"):
            logs = np.where(values > 0.5, np.log(gaps) + np.log1p(values), np.log1p(-(values**2)))
        return Witness(down(-logs.sum() / 2), "limit", self._mixture(MAX_N - corners, corners, 1))

    def search(self, n: int) -> Witness:
        """Equal counts on the corners (Appendix A.1), with all other items or none at the base."""
        found = []
        for corners in sorted({min(self._most_corners, most) for most in (2, n - 1, n)}):
            h = np.append(COUNTS[corners * COUNTS < n], [n // corners, max(n // (corners + 1), 1)])
            h = h[h * self.space.floor <= 10]
            for base in (n - corners * h, np.zeros_like(h))[: 1 + (corners > 1)]:
                values = self._values(base, corners, h)
                at = values.argmax()
                mixture = self._mixture(int(base[at]), corners, int(h[at]))
                found.append(Witness(down(values[at]), "erasures", mixture))
        # Exact values have relative accuracy, which matters when the floor is near 1.
        found += [
            valued(one.mixture) for one in found if len(one.mixture.atoms) <= 4 or one.mixture.n <= FEW_ITEMS
        ]
        found.append(valued(self._mixture(*((0, 2) if self._most_corners > 1 else (1, 1)), 1)))
        return best(found)

    def _values(self, base: Floats, corners: int, h: Floats) -> Floats:
        """Lower bounds on log(1 + χ²), from the law of the number of erased items at each corner."""
        floor, e, each = self.space.floor, _ERASURES, h[:, None]
        kept = np.maximum(each - e, 0)
        falling = np.cumsum(np.log(np.maximum(each - e + 1, 1)) * (e > 0), axis=1)
        log_binomial = falling - gammaln(e + 1) + xlogy(e, floor) + xlog1py(kept, -floor)
        terms = 2 * log_binomial - _log_poisson(kept, each * (1 - floor), each * floor - e * (e <= each))
        terms = np.where(e <= each, terms, -np.inf)
        log_total = logsumexp(terms, axis=1)
        erased, expected = corners * np.exp(terms - log_total[:, None]) @ e, corners * h * floor
        at_base = _log_poisson(base + erased, base + expected, erased - expected)
        return log_poisson_peak(base + corners * h) + corners * log_total - at_base - 1e-11 * (corners + 1)

    @property
    def _most_corners(self) -> int:
        return self.space.categories - 1

    def _eigenvalues(self) -> Floats:
        """λ₂, λ₃, … with one item at each corner and all others at the base."""
        corners, rest = self._most_corners, 1 - self.space.floor
        return np.append(np.full(corners - 1, rest), rest * (MAX_N - corners) / (MAX_N - corners * rest))

    def _mixture(self, base: int, corners: int, h: int) -> Mixture:
        atoms = np.eye(corners + 1, self.space.categories) * (1 - self.space.floor)
        atoms[:, 0] = [1] + [self.space.floor] * corners
        first = int(base == 0)
        return Mixture(self.space.family, atoms[first:], ([base] + [h] * corners)[first:])

    def _level(self, cells: int) -> int:
        rank = self.space.categories - 1
        return bisect_right(range(1, cells), cells, key=lambda s: math.comb(s + rank, rank))

    def _log_shared(self, s: int) -> float:
        """The log of the mass that all members of a cell share."""
        rank, floor = self.space.categories - 1, self.space.floor
        if s:
            return math.log1p(-(1 - floor) * rank / (s + rank))
        return math.log(floor) if floor else -math.inf


def _angle(mass: Floats) -> Floats:
    return np.arcsin(np.sqrt(mass))


def _log_poisson(x: Floats, mean: Floats, excess: Floats) -> Floats:
    """log P(Poisson(mean) = x) for real x ≥ 0, given x − mean before rounding."""
    mean, x = np.maximum(mean, 1e-300), np.maximum(x, 1e-300)
    near = np.abs(excess) < mean / 2
    log_ratio = np.where(near, np.log1p(np.where(near, excess, 0) / mean), np.log(x) - np.log(mean))
    return log_poisson_peak(x) - x * log_ratio + excess
