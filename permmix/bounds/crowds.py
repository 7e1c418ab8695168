"""A few items in a disc or a solid ball, with unequal counts and atoms that move freely.

A permanent on a coarse grid steers the search, and no bound rests on it.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from scipy.optimize import minimize

from permmix.bounds.packings import by_angles, inside, packing, to_angles, to_points
from permmix.mixture import Mixture
from permmix.results import Floats, Ints
from permmix.spaces import Ball

CROWD = 12  # the most items
_STEP, _MARGIN = 0.8, 3.5  # of the grid
_CLIMBS = 3


@lru_cache(maxsize=1024)
def best_crowd(space: Ball, n: int) -> tuple[float, Mixture]:
    """The best mixture found with at most n items, after its rough log(1 + χ²)."""
    axis = np.arange(-space.radius - _MARGIN, space.radius + _MARGIN + _STEP, _STEP)
    nodes = np.stack(np.meshgrid(*[axis] * space.dim)).reshape(space.dim, -1).T
    nodes = nodes[np.linalg.norm(nodes, axis=1) < space.radius + _MARGIN + _STEP]

    def loss(flat: Floats, counts: Ints) -> tuple[float, Floats]:
        angles = flat.reshape(-1, space.dim)
        value, by_atom = _rough(space.radius * to_points(angles), counts, nodes)
        return -value, -space.radius * by_angles(angles, by_atom).ravel()

    found = []
    for start in sorted(_starts(space.dim, n), key=lambda start: loss(*start)[0])[:_CLIMBS]:
        climb = minimize(loss, start[0], start[1:], "L-BFGS-B", jac=True, options={"maxiter": 25})
        atoms = space.radius * inside(to_points(climb.x.reshape(-1, space.dim)))
        found.append((-float(climb.fun), Mixture(space.family, atoms, start[1])))
    return max(found, key=lambda one: one[0])


def _starts(dim: int, n: int) -> Iterator[tuple[Floats, Ints]]:
    """Packings, with the spare items shared among the outermost atoms or all given to one."""
    for k in range(2, n + 1):
        points = packing(dim, k)
        points = np.pad(points, ((0, 0), (0, dim - points.shape[1])))
        points = points[np.argsort(-np.linalg.norm(points, axis=1).round(3), kind="stable")]
        angles = to_angles(points).ravel() + 0.01 * np.sin(np.arange(k * dim) ** 2)  # off any saddle
        shared = {tuple(np.bincount(np.arange(m) % k)) for m in range(k, n + 1)}
        for counts in sorted(shared | {(n - k + 1, *[1] * (k - 1))}):
            yield angles, np.array(counts)


def _rough(atoms: Floats, counts: Ints, nodes: Floats) -> tuple[float, Floats]:
    """log(1 + χ²) by Glynn's formula, and its gradient in the atoms."""
    squares = np.square(atoms).sum(axis=1, keepdims=True) + np.square(nodes).sum(axis=1) - 2 * atoms @ nodes.T
    masses = np.exp(-squares / 2)
    masses /= masses.sum(axis=1, keepdims=True)
    shares = masses / (counts @ masses)
    n, owners = int(counts.sum()), np.repeat(np.eye(len(counts)), counts, axis=0)
    signs = _signs(n)
    sums = signs @ owners @ (shares @ masses.T) + 1e-20
    terms = signs.prod(axis=1) * (sums**counts).prod(axis=1)
    by_overlap = (signs @ owners).T @ (terms[:, None] * counts / sums) / terms.sum()
    pull = (by_overlap + by_overlap.T) @ shares
    by_log_mass = masses * (pull - counts[:, None] * (pull * shares).sum(axis=0) / 2)
    gradient = by_log_mass @ nodes - by_log_mass.sum(axis=1, keepdims=True) * (masses @ nodes)
    return math.log(terms.mean() * n**n / math.factorial(n)), gradient


@cache
def _signs(n: int) -> Floats:
    return np.array([(1.0, *rest) for rest in itertools.product((1, -1), repeat=n - 1)])
