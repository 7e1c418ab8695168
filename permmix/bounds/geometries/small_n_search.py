"""Gradient search for the worst mixture of a few items, in a ball or on a grid of members.

Counts may be unequal and atoms move freely. A permanent on coarse nodes steers the search, and no bound
rests on it.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

import numpy as np
import scipy

from permmix._numerics.types import Floats, Ints
from permmix.bounds.geometries.ball.packings import by_angles, inside, packing, to_angles, to_points
from permmix.mixture import Mixture
from permmix.spaces import Ball

# Search heuristics.
MAX_SMALL_N = 12  # the most items
_STEP, _MARGIN = 0.8, 3.5  # of the nodes, in standard deviations
_LOCAL_SEARCHES = 3  # from the best starts


@lru_cache(maxsize=1024)
def optimise_in_ball(space: Ball, n: int) -> tuple[float, Mixture]:
    """A rough log(1 + χ²), and the best mixture found with at most n items."""
    axis = np.arange(-space.radius - _MARGIN, space.radius + _MARGIN + _STEP, _STEP)
    nodes = np.stack(np.meshgrid(*[axis] * space.dim)).reshape(space.dim, -1).T
    nodes = nodes[np.linalg.norm(nodes, axis=1) < space.radius + _MARGIN + _STEP]

    def loss(flat: Floats, counts: Ints) -> tuple[float, Floats]:
        angles = flat.reshape(-1, space.dim)
        masses = np.exp(
            -scipy.spatial.distance.cdist(space.radius * to_points(angles), nodes, "sqeuclidean") / 2
        )
        masses /= masses.sum(axis=1, keepdims=True)
        value, by_log_mass = _rough(masses, counts)
        by_atom = by_log_mass @ nodes
        return -value, -space.radius * by_angles(angles, by_atom).ravel()

    value, angles, counts = _best_local_maximum(loss, _starts(space.dim, n), (None, None))
    return value, Mixture(
        space.family, space.from_unit(inside(to_points(angles.reshape(-1, space.dim)))), counts
    )


def optimise_on_grid(arc: Floats, roots: Floats, n: int) -> tuple[float, Floats, Ints]:
    """A rough value, places and counts, given members at places `arc` and the roots of their masses."""
    slopes = np.diff(roots, axis=0) / np.diff(arc)[:, None]

    def loss(places: Floats, counts: Ints) -> tuple[float, Floats]:
        left = np.searchsorted(arc[1:-1], places)
        between = roots[left] + (places - arc[left])[:, None] * slopes[left] + 1e-12
        value, by_log_mass = _rough(between**2 / np.square(between).sum(axis=1, keepdims=True), counts)
        return -value, -2 * (by_log_mass * slopes[left] / between).sum(axis=1)

    shapes = {
        (low, *[each] * (k - 2), high)
        for k, each, low, high in itertools.product(range(2, n + 1), (1, 2, 3), range(1, n), range(1, n))
        if (items := low + each * (k - 2) + high) == n or (items < n and abs(low - high) < 2)
    }
    starts = ((np.linspace(0, arc[-1], len(counts)), np.array(counts)) for counts in sorted(shapes))
    return _best_local_maximum(loss, starts, (0, arc[-1]))


def _best_local_maximum(
    loss: Callable[[Floats, Ints], tuple[float, Floats]],
    starts: Iterable[tuple[Floats, Ints]],
    limits: tuple[float | None, float | None],
) -> tuple[float, Floats, Ints]:
    found = []
    for x, counts in sorted(starts, key=lambda start: loss(*start)[0])[:_LOCAL_SEARCHES]:
        result = scipy.optimize.minimize(
            loss, x, (counts,), jac=True, bounds=[limits] * len(x), options={"maxiter": 25}
        )
        found.append((-float(result.fun), result.x, counts))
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


def _rough(masses: Floats, counts: Ints) -> tuple[float, Floats]:
    """log(1 + χ²) by Glynn's formula, and its gradient in the logs of masses that are then normalised."""
    shares = masses / (counts @ masses)
    n, owners = int(counts.sum()), np.repeat(np.eye(len(counts)), counts, axis=0)
    signs = _signs(n)
    sums = signs @ owners @ (shares @ masses.T) + 1e-20
    terms = signs.prod(axis=1) * (sums**counts).prod(axis=1)
    by_overlap = (signs @ owners).T @ (terms[:, None] * counts / sums) / terms.sum()
    pull = (by_overlap + by_overlap.T) @ shares
    by_log_mass = masses * (pull - counts[:, None] * (pull * shares).sum(axis=0) / 2)
    gradient = by_log_mass - by_log_mass.sum(axis=1, keepdims=True) * masses
    return math.log(terms.mean() * n**n / math.factorial(n)), gradient


@cache
def _signs(n: int) -> Floats:
    return np.array([(1.0, *rest) for rest in itertools.product((1, -1), repeat=n - 1)])
