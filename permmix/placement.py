"""Evenly spread points in the unit ball and the simplex. The same arguments always give the same points."""

from functools import lru_cache

import numpy as np
from scipy.cluster.vq import vq

from permmix.results import Floats

_CLOUD = 8192


def random_in_ball(k: int, dim: int, rng: np.random.Generator) -> Floats:
    directions = rng.normal(size=(k, dim))
    return directions * (rng.random(k) ** (1 / dim) / np.linalg.norm(directions, axis=1))[:, None]


@lru_cache(maxsize=64)
def spread_in_ball(k: int, dim: int) -> Floats:
    """Centres of k cells of about equal volume (Lloyd's method), stretched until the outermost has norm 1."""
    if k <= 2 or dim == 1:
        return np.outer(np.linspace(-1, 1, k), np.eye(dim)[0])
    cloud = random_in_ball(max(_CLOUD, 16 * k), dim, np.random.default_rng(0))
    centres = _farthest(cloud, k, 1)
    for _ in range(30):
        cells = vq(cloud, centres)[0]
        totals = centres.copy()  # a centre counts in its own cell, so that none is empty
        np.add.at(totals, cells, cloud)
        centres = totals / (1 + np.bincount(cells, minlength=k))[:, None]
    return centres / (np.linalg.norm(centres, axis=1).max() * (1 + 1e-15))


@lru_cache(maxsize=64)
def spread_in_simplex(k: int, categories: int) -> Floats:
    """The vertices, the first category's last; then each point is the farthest in Hellinger distance."""
    if categories == 2:
        first = np.sin(np.linspace(0, np.pi / 2, k)) ** 2
        return np.column_stack([first, 1 - first])
    rng = np.random.default_rng(0)
    roots = np.abs(rng.normal(size=(_CLOUD, categories)))
    roots[(rng.random(roots.shape) < 0.25) & (roots < roots.max(axis=1, keepdims=True))] = 0  # onto the faces
    roots = np.vstack(
        [np.roll(np.eye(categories), -1, axis=0), roots / np.linalg.norm(roots, axis=1)[:, None]]
    )
    return _farthest(roots, k, min(k, categories)) ** 2


def _farthest(cloud: Floats, k: int, given: int) -> Floats:
    """The cloud's first `given` points, and then each time the one farthest from all chosen."""
    chosen, distances = [], np.full(len(cloud), np.inf)
    for step in range(k):
        chosen.append(step if step < given else int(distances.argmax()))
        distances = np.minimum(distances, ((cloud - cloud[chosen[-1]]) ** 2).sum(axis=1))
    return cloud[chosen]
