"""An interval of a built-in scalar family, whose cells have bounds in closed form."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats, Ints
from permmix.bounds.cells import Partition
from permmix.bounds.eigenvalue_bounds import EigenvalueBounds
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.geometries.interval.exact_refinement import refine_exactly
from permmix.bounds.geometries.interval.family_bounds import FAMILY_BOUNDS, IntervalBounds
from permmix.bounds.geometries.interval.search import candidates
from permmix.bounds.geometries.interval.two_point import (
    SHORT_INTERVAL,
    best_single_outlier,
    ends,
    min_gap_pair,
)
from permmix.bounds.mixture_bounds import product_bound
from permmix.bounds.rounding import round_down, round_up
from permmix.bounds.witness import Witness, best, certify, certify_on_line, information
from permmix.mixture import MAX_N, Mixture
from permmix.spaces import Interval

# Search heuristics.
_MAX_EIGENVALUES = 64  # that get a bound of their own
_MAX_ITEMS_FOR_EXACT_SEARCH = 20  # the most items for which exact values are cheap enough to optimise
_LONG_INTERVAL = 300.0  # past this natural length, a closed form stands in for even grids

# Step 6: atoms this far apart each keep at least 1 − Σ_j exp(−(3.5 j)²/8) of their own posterior.
_SPACING, _KEPT = 3.5, 0.7815


@dataclass(frozen=True)
class IntervalGeometry(Geometry):
    space: Interval

    @cached_property
    def interval(self) -> IntervalBounds:
        return FAMILY_BOUNDS[type(self.space.family)](self.space)

    @property
    def only_member(self) -> Floats | None:
        return np.array(self.space.low) if self.space.low == self.space.high else None

    def partition(self, k: int) -> Partition:
        """Step 1: cells of equal natural length."""

        def cell_of(atoms: ArrayLike) -> Ints:
            family = self.space.family
            start, end = family.to_natural([self.space.low, self.space.high])
            fractions = (family.to_natural(family.check_atoms(atoms)) - start) / (end - start)
            return np.clip(fractions * k, 0, k - 1).astype(np.int64)

        diameter = float(self.interval.diameters(np.array([self.interval.length / k]))[0])
        return Partition(round_down(diameter, 4e-15), round_up(diameter, 4e-15), cell_of=cell_of)

    def cell_bounds(self, cells: int) -> EigenvalueBounds:
        """Steps 4 and 5, in cells of equal natural length."""
        interval = self.interval
        if not interval.can_split(cells):
            diameter = np.array([self.partition(cells).upper])
            return EigenvalueBounds(
                -diameter[:, None], (np.pi**2 / 6 - 1) * diameter, np.pi**2 / 6 * diameter, cells
            )
        lows, highs = (edges[0] for edges in interval.split(*interval.ends, cells))
        traces = interval.capacities(lows, highs)
        count = int(min(1.3 * traces.max() + 2, _MAX_EIGENVALUES))
        columns = []
        for k in range(1, count + 1):
            starts, stops = interval.split(lows, highs, k)
            columns.append(interval.log_gaps(starts.ravel(), stops.ravel()).reshape(starts.shape).min(axis=1))
        # Σ 1/k² over k > count is below 1/(count + ½), by convexity.
        tails = interval.lengths(lows, highs) ** 2 / 4 / (count + 0.5)
        return EigenvalueBounds(
            np.maximum.accumulate(np.column_stack(columns), axis=1), tails, traces, cells // len(lows)
        )

    def cell_guesses(self, n: int) -> list[float]:
        """A search heuristic, fitted to Gaussian means: the best cells are about √(log n) long."""
        length = self.interval.length
        return [length / math.sqrt(2.4 * math.log(6 + 20 * n / (length + 1)))]

    def find_prior(self) -> tuple[float, Mixture | None]:
        interval, length = self.interval, self.interval.length
        if length < SHORT_INTERVAL:
            priors = [best_single_outlier(interval, MAX_N, information)]
        elif length < _LONG_INTERVAL or not interval.quadratic:
            sizes = sorted({max(round(length / spacing), 2) + 1 for spacing in (2.0, 2.5, 3.0)})
            priors = [min_gap_pair(interval), *map(self._grid, sizes)]
        else:
            k = int(length // _SPACING) + 1
            return k * _KEPT - 1, self._grid(k) if k <= 10**6 else None
        return max(((information(prior), prior) for prior in priors), key=lambda one: one[0])

    def search(self, n: int) -> Witness:
        if self.interval.length < SHORT_INTERVAL:
            return certify(best_single_outlier(self.interval, n, lambda mixture: certify(mixture).value))
        found = best(map(certify_on_line, candidates(self.interval, n)))
        # Without normal tails, light atoms are confused with more than their neighbours.
        return (
            found
            if self.interval.quadratic or n > _MAX_ITEMS_FOR_EXACT_SEARCH
            else refine_exactly(self.interval, found, n)
        )

    def limit(self) -> Witness:
        # In a short interval the limit is below the value of a single item at one end.
        pair = (
            ends(self.interval, (1, 1))
            if self.interval.length < SHORT_INTERVAL
            else min_gap_pair(self.interval)
        )
        return Witness(product_bound(pair), "limit", pair)

    def _grid(self, k: int) -> Mixture:
        return Mixture(self.space.family, self.space.from_unit(np.linspace(0, 1, k)))
