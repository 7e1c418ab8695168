"""Unit-variance Gaussians with means in a ball."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from permmix._numerics.types import Floats
from permmix.bounds.cells import Partition
from permmix.bounds.eigenvalue_bounds import EigenvalueBounds
from permmix.bounds.geometries.ball.capacity import ball_capacity
from permmix.bounds.geometries.ball.packings import cubic_grid, packing
from permmix.bounds.geometries.ball.tilings import tilings
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.geometries.equal_counts import EqualCountCandidate, best_limit, best_with_equal_counts
from permmix.bounds.geometries.interval.family_bounds.gaussian import normal_log_gaps
from permmix.bounds.geometries.interval.geometry import IntervalGeometry
from permmix.bounds.geometries.small_n_search import MAX_SMALL_N, optimise_in_ball
from permmix.bounds.rounding import round_down, round_up
from permmix.bounds.witness import Witness, best, certify, information
from permmix.families import Gaussian
from permmix.mixture import MAX_ATOMS, Mixture
from permmix.spaces import Ball, Interval

# Search heuristics. Numbers of atoms to try: every small one, then ever longer steps.
_SIZES = (*range(2, 25), *range(25, 64, 3), 70, 80, 91, 110, 140, 200, 300, 500, 1000, MAX_ATOMS)
_MAX_EIGENVALUES = 2048  # that get a bound of their own
_MAX_SMALL_N_RADIUS = {2: 7.0, 3: 5.0}  # by dimension; past it a few items are seldom confused
_MIN_SPACING = 3.0  # atoms nearer than this are mostly taken for each other


@dataclass(frozen=True)
class BallGeometry(Geometry):
    space: Ball

    @property
    def only_member(self) -> Floats | None:
        return None if self.space.radius else np.zeros(self.space.dim)

    def partition(self, k: int) -> Partition:
        """Step 15 from above, and step 16 from below."""
        dim, radius = self.space.dim, self.space.radius
        tiling = tilings(dim).best(k)
        # Some cell holds two opposite points, or a k-th of the volume, or two of any k + 1 points.
        least = 2.0 if k <= dim else 2 * k ** (-1 / dim)
        if dim < k < 24:
            least = max(least, scipy.spatial.distance.pdist(packing(dim, k + 1)).min())
        return Partition(
            round_down((radius * least) ** 2 / 4, 1e-14),
            round_up((radius * tiling.diameter) ** 2 / 4, 1e-14),
            cell_of=lambda atoms: tiling.cell_of(
                self.space.family.check_atoms(atoms).reshape(-1, dim) / radius
            ),
        )

    def cell_bounds(self, cells: int) -> EigenvalueBounds:
        """Steps 4, 14 and 15. Each cell takes the bounds of a ball around it."""
        if self.space.dim == 1:
            return self._diameter.cell_bounds(cells)
        table = tilings(self.space.dim)
        tiling = table.best(cells, enclosed=True)
        radius = self.space.radius * tiling.diameter / 2
        trace = ball_capacity(self.space.dim, radius)
        diameters = radius * table.diameters(int(min(2 * trace + self.space.dim + 1, _MAX_EIGENVALUES)))
        distinct, places = np.unique(diameters, return_inverse=True)
        log_gaps = np.maximum(normal_log_gaps(distinct), -(distinct**2) / 4)[places]
        return EigenvalueBounds(log_gaps[None], np.array([np.inf]), np.array([trace]), tiling.cells)

    def find_prior(self) -> tuple[float, Mixture | None]:
        found = [(one.information, one.support) for one in self._candidates]
        # Where atoms are much confused, the exact trace is well above that bound.
        few = [
            one
            for one in self._candidates
            if one.summable and one.support.n <= 12 and one.off_diagonal_mass.max() > 0.01
        ]
        few.sort(key=lambda one: one.support.n)
        found += [(information(one.support), one.support) for one in few[:1] + few[1:][-1:]]
        value, prior = max(found, key=lambda one: one[0])
        return value, self._padded(prior)

    def search(self, n: int) -> Witness:
        # A diameter is the whole class in one dimension, and a poor part of a large one in more.
        worth = self.space.dim == 1 or self.space.radius < 100
        found = best_with_equal_counts(
            self._candidates, n, self._diameter.search(n) if worth else self._candidates[0].exact(1)
        )
        # m items stay under log(mᵐ/m!) < m.
        if (
            n > 2
            and found.value < MAX_SMALL_N
            and 1 < self.space.radius <= _MAX_SMALL_N_RADIUS.get(self.space.dim, 0)
        ):
            score, mixture = optimise_in_ball(self.space, min(n, MAX_SMALL_N))
            if score > 1.002 * found.value:
                found = best([found, certify(mixture)])
        return replace(found, mixture=self._padded(found.mixture))

    def limit(self) -> Witness:
        found = best([self._diameter.limit(), best_limit(self._candidates)])
        return replace(found, mixture=self._padded(found.mixture))

    @cached_property
    def _diameter(self) -> IntervalGeometry:
        return IntervalGeometry(Interval(Gaussian(), -self.space.radius, self.space.radius))

    def _padded(self, mixture: Mixture) -> Mixture:
        """With zeros for the coordinates that its atoms do not use."""
        atoms = mixture.atoms.reshape(len(mixture.atoms), -1)
        return Mixture(
            mixture.family, np.pad(atoms, ((0, 0), (0, self.space.dim - atoms.shape[1]))), mixture.counts
        )

    @cached_property
    def _candidates(self) -> list[EqualCountCandidate]:
        """Packings until their atoms overlap, and the grids of Appendix A.1."""
        dim, radius = self.space.dim, self.space.radius
        sets = []
        for k in _SIZES:
            sets.append(radius * packing(dim, k))
            if k > min(dim, 3) and scipy.spatial.distance.pdist(sets[-1]).min() < min(
                _MIN_SPACING, 0.7 * radius + 1
            ):
                break
        sides = (side for side in range(2, 45) if 2 * radius / math.sqrt(dim) / (side - 1) > _MIN_SPACING)
        sets += [radius * cubic_grid(dim, side) for side in sides if side**dim <= MAX_ATOMS]
        return [self._candidate(atoms) for atoms in sets]

    def _candidate(self, atoms: Floats) -> EqualCountCandidate:
        """Step 17: two atoms' flow is at most what it would be with no others, which is half their gap."""
        distances = scipy.spatial.distance.pdist(atoms) * (1 - 1e-14)
        log_gaps = -(distances**2) / 8
        near = distances**2 < distances.min() ** 2 + 80
        # Rounded down, so that many atoms need only a few integrals.
        distinct, places = np.unique(np.floor(distances[near] * 4096) / 4096, return_inverse=True)
        log_gaps[near] = normal_log_gaps(distinct, above=True)[places]
        summable = self.space.dim <= 3 or len(atoms) <= 4
        return EqualCountCandidate.of(
            Mixture(self.space.family, atoms),
            scipy.spatial.distance.squareform(log_gaps - math.log(2)),
            summable,
        )
