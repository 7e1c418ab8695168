"""An interval of a family with no proofs, judged by a grid of its members.

Members between the grid's may do anything, so no bracket from here is proven.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from permmix.bounds.caps import Caps
from permmix.bounds.cells import Partition, best_runs, least_diameter
from permmix.bounds.geometries.base import Geometry
from permmix.bounds.layouts import Layout, best_limit, best_of_layouts
from permmix.bounds.witness import Witness, best, information, valued
from permmix.mixture import Mixture
from permmix.overlap import log_flows
from permmix.results import Floats
from permmix.spaces import Interval

_FEWEST, _MOST = 17, 129  # members in the grid
_FINE, _COARSE = 0.02, 0.7  # neighbours' Rényi divergence: enough, and too much to say anything between them


@dataclass(frozen=True)
class GriddedGeometry(Geometry):
    space: Interval
    proven = False

    @property
    def only_member(self) -> Floats | None:
        return np.array(self.space.low) if self.space.low == self.space.high else None

    def partition(self, k: int) -> Partition:
        upper, starts = best_runs(self._renyi, k, share_ends=True)
        lower = least_diameter(self._renyi, k)
        edges, check = self._members[starts[1:]], self.space.family.check_atoms
        return Partition(lower, upper, False, cell_of=lambda atoms: np.searchsorted(edges, check(atoms)))

    def caps(self, cells: int) -> Caps:
        renyi = self._renyi
        edges = [*best_runs(renyi, cells, share_ends=True)[1], len(renyi) - 1]
        runs = [slice(start, stop + 1) for start, stop in pairwise(edges)]
        traces = np.array([self._capacity(run) for run in runs])
        count = int(min(1.5 * traces.max() + 2, 32))
        diameters = [[best_runs(renyi[run, run], k + 1, True)[0] for k in range(count)] for run in runs]
        return Caps(-np.array(diameters) - 1e-300, np.full(len(runs), np.inf), traces, 1)

    def cell_guesses(self, n: int) -> list[float]:
        return [1, 3, 9, 27]

    def find_prior(self) -> tuple[float, Mixture | None]:
        return max(((information(one.singles), one.singles) for one in self._layouts), key=lambda one: one[0])

    def search(self, n: int) -> Witness:
        ends = self._layouts[0]
        lopsided = (
            valued(Mixture(self.space.family, ends.singles.atoms, h)) for h in ((1, n - 1), (n - 1, 1))
        )
        return best_of_layouts(self._layouts, n, best([ends.exact(1), *lopsided]))

    def limit(self) -> Witness:
        return best_limit(self._layouts)

    @cached_property
    def _members(self) -> Floats:
        """The ends, and midpoints between neighbours until these are close in law."""
        members = np.unique(self.space.at(np.linspace(0, 1, _FEWEST)))
        while (room := _MOST - len(members)) > 0:
            steps = self.space.family.renyi(members[:-1], members[1:])
            wide = np.argsort(-steps, kind="stable")[
                : min(int((steps > max(_FINE, steps.max() / 3)).sum()), room)
            ]
            if np.isinf(steps).all():
                wide = np.arange(len(steps))[:room]
            finer = np.union1d(members, members[wide] / 2 + members[wide + 1] / 2)
            if len(finer) == len(members):
                break
            members = finer
        return members

    @cached_property
    def _renyi(self) -> Floats:
        first, second = np.triu_indices(len(self._members), 1)
        renyi = np.zeros((len(self._members),) * 2)
        renyi[first, second] = self.space.family.renyi(self._members[first], self._members[second])
        return renyi + renyi.T

    @cached_property
    def _masses(self) -> Floats:
        return np.exp(Mixture(self.space.family, self._members).channel(rough=True).log_masses())

    def _capacity(self, run: slice) -> float:
        """The envelope bound, in a form that does not cancel."""
        if np.diag(self._renyi[run, run], 1).max() > _COARSE:
            return np.inf
        top, bottom = np.sqrt(self._masses[:, run].max(axis=1)), np.sqrt(self._masses[:, run].min(axis=1))
        return float(np.square(top - bottom).sum() - (1 - top @ bottom) ** 2)

    @cached_property
    def _layouts(self) -> list[Layout]:
        """The farthest pair, then members evenly spaced along the Hellinger arc until they crowd."""
        members = self._members
        arc = np.append(0, np.cumsum(np.sqrt(-np.expm1(-np.diag(self._renyi, 1)))))
        picks = [np.unique(np.unravel_index(self._renyi.argmax(), self._renyi.shape))]
        for k in np.unique(np.round(3 * 1.15 ** np.arange(28)).astype(int)):
            pick = np.unique(np.abs(arc - np.linspace(0, arc[-1], k)[:, None]).argmin(axis=1))
            picks.append(pick)
            if len(pick) < k or np.median(self._renyi[pick[:-1], pick[1:]]) < 1:
                break
        singles = [Mixture(self.space.family, members[pick if len(pick) > 1 else [0, -1]]) for pick in picks]
        return [Layout.of(one, log_flows(one.channel())) for one in singles]
