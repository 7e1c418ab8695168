"""An interval of a built-in scalar family, measured by that family's ruler."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats, Ints
from permmix.bounds.cells import Partition
from permmix.bounds.eigenvalue_bounds import Caps
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.geometries.interval.exact_refinement import polished
from permmix.bounds.geometries.interval.family_bounds import RULERS, Ruler
from permmix.bounds.geometries.interval.search import candidates
from permmix.bounds.geometries.interval.two_point import SHORT, best_lopsided, ends, slowest_pair
from permmix.bounds.mixture_bounds import product_bound
from permmix.bounds.rounding import down, up
from permmix.bounds.witness import Witness, best, information, valued, valued_on_line
from permmix.mixture import MAX_N, Mixture
from permmix.spaces import Interval

_MOST_CAPS = 64
_POLISHED = 20  # the most items for which exact values are cheap enough to climb on
_LONG = 300.0  # past this natural length, a closed form stands in for even grids


@dataclass(frozen=True)
class IntervalGeometry(Geometry):
    space: Interval

    @cached_property
    def ruler(self) -> Ruler:
        return RULERS[type(self.space.family)](self.space)

    @property
    def only_member(self) -> Floats | None:
        return np.array(self.space.low) if self.space.low == self.space.high else None

    def partition(self, k: int) -> Partition:
        """Cells of equal natural length."""

        def cell_of(atoms: ArrayLike) -> Ints:
            family = self.space.family
            start, end = family.to_natural([self.space.low, self.space.high])
            fractions = (family.to_natural(family.check_atoms(atoms)) - start) / (end - start)
            return np.clip(fractions * k, 0, k - 1).astype(np.int64)

        diameter = float(self.ruler.diameters(np.array([self.ruler.length / k]))[0])
        return Partition(down(diameter, 4e-15), up(diameter, 4e-15), cell_of=cell_of)

    def caps(self, cells: int) -> Caps:
        ruler = self.ruler
        if not ruler.can_split(cells):
            diameter = np.array([self.partition(cells).upper])
            return Caps(-diameter[:, None], (np.pi**2 / 6 - 1) * diameter, np.pi**2 / 6 * diameter, cells)
        lows, highs = (edges[0] for edges in ruler.split(*ruler.whole, cells))
        traces = ruler.capacities(lows, highs)
        count = int(min(1.3 * traces.max() + 2, _MOST_CAPS))
        columns = []
        for k in range(1, count + 1):
            starts, stops = ruler.split(lows, highs, k)
            columns.append(ruler.log_gaps(starts.ravel(), stops.ravel()).reshape(starts.shape).min(axis=1))
        # Σ 1/k² over k > count is below 1/(count + ½), by convexity.
        tails = ruler.lengths(lows, highs) ** 2 / 4 / (count + 0.5)
        return Caps(
            np.maximum.accumulate(np.column_stack(columns), axis=1), tails, traces, cells // len(lows)
        )

    def cell_guesses(self, n: int) -> list[float]:
        length = self.ruler.length
        return [length / math.sqrt(2.4 * math.log(6 + 20 * n / (length + 1)))]

    def find_prior(self) -> tuple[float, Mixture | None]:
        ruler, length = self.ruler, self.ruler.length
        if length < SHORT:
            priors = [best_lopsided(ruler, MAX_N, information)]
        elif length < _LONG or not ruler.quadratic:
            sizes = sorted({max(round(length / spacing), 2) + 1 for spacing in (2.0, 2.5, 3.0)})
            priors = [slowest_pair(ruler), *map(self._grid, sizes)]
        else:  # atoms at least 3.5 apart each keep 1 − Σ_j e^(−(3.5 j)²/8) of their own posterior
            k = int(length // 3.5) + 1
            return k * 0.7815 - 1, self._grid(k) if k <= 10**6 else None
        return max(((information(prior), prior) for prior in priors), key=lambda one: one[0])

    def search(self, n: int) -> Witness:
        if self.ruler.length < SHORT:
            return valued(best_lopsided(self.ruler, n, lambda mixture: valued(mixture).value))
        found = best(map(valued_on_line, candidates(self.ruler, n)))
        # Without normal tails, light atoms are confused with more than their neighbours.
        return found if self.ruler.quadratic or n > _POLISHED else polished(self.ruler, found, n)

    def limit(self) -> Witness:
        # In a short interval the limit is below the value of a single item at one end.
        pair = ends(self.ruler, (1, 1)) if self.ruler.length < SHORT else slowest_pair(self.ruler)
        return Witness(product_bound(pair), "limit", pair)

    def _grid(self, k: int) -> Mixture:
        return Mixture(self.space.family, self.space.from_unit(np.linspace(0, 1, k)))
