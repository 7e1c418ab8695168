"""A grid of members from an interval of a user's family, with their masses on shared nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from permmix._numerics.types import Floats
from permmix.families import Family
from permmix.families._quadrature.integrands import renyi_from
from permmix.mixture import Mixture
from permmix.spaces import Interval

# Search heuristics.
_MIN_MEMBERS, _MAX_MEMBERS = 17, 129
_ROUNDS = 24  # of refining the grid
FINE = 0.02  # a Rényi divergence between neighbours that needs no refining


@dataclass(frozen=True)
class MemberGrid:
    """Sorted members, and the Rényi divergence between every two."""

    members: Floats
    log_masses: Floats  # members by nodes
    renyi: Floats

    @cached_property
    def roots(self) -> Floats:
        return np.exp(self.log_masses / 2)

    @property
    def arc(self) -> Floats:
        """Each member's place along the Hellinger arc."""
        return np.append(0, np.cumsum(np.sqrt(-np.expm1(-np.diag(self.renyi, 1))) + 1e-12))


def _measured(family: Family, members: Floats) -> MemberGrid:
    channel = Mixture(family, members).channel(rough=True)
    logs = channel.log_masses().T / 2
    roots = np.exp(logs)
    if len(channel.patches) > 1:  # far members then share no nodes
        return MemberGrid(members, 2 * logs, family.pairwise_renyi(members))
    # One quadrature serves every pair. Affinities that underflow are summed again from logs.
    shared = roots @ roots.T
    log_shared = np.log(np.maximum(shared, 1e-200))
    for a, faint in enumerate(shared < 1e-200):
        log_shared[a, faint] = np.logaddexp.reduce(logs[a] + logs[faint], axis=1)
    return MemberGrid(
        members,
        2 * logs,
        renyi_from(
            scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(roots, "sqeuclidean")), log_shared
        ),
    )


def member_grid(space: Interval) -> MemberGrid:
    """The ends, and midpoints between neighbours until these are close in law."""
    grid = _measured(space.family, np.unique(space.from_unit(np.linspace(0, 1, _MIN_MEMBERS))))
    for _ in range(_ROUNDS):
        members, steps = grid.members, np.diag(grid.renyi, 1)
        wide = np.flatnonzero(steps >= max(FINE, steps.max() / 8))
        wide = wide[np.argsort(-steps[wide], kind="stable")[: _MAX_MEMBERS - len(members)]]
        finer = np.union1d(members, members[wide] / 2 + members[wide + 1] / 2)
        if len(finer) == len(members):
            break
        grid = _measured(space.family, finer)
    return grid
