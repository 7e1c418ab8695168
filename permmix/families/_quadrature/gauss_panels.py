"""Adaptive Gauss panels that turn a scalar family into a channel.

An even lattice needs a step of about 1/δ for neighbours δ apart, everywhere. Panels shrink only
where the posterior switches, so a gap costs log δ of them.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch

if TYPE_CHECKING:
    from permmix.families.base import ScalarFamily

_WIDTH = 2.5  # of a panel near an atom, on the natural scale
_REACH = 5  # such panels on each side of an atom; the mass beyond is under 1e-16
_PANELS_PER_PATCH = 48
_NEGLIGIBLE = 100.0  # an atom this many nats behind its neighbour is left out of a patch


def natural_edges(family: ScalarFamily, atoms: Floats) -> Floats:
    """Panel edges for a family whose observations lie within a few natural units of their atom."""
    cells = np.unique(np.floor(family.to_natural(atoms) / _WIDTH))
    edges = family.from_natural(_WIDTH * np.unique(cells[:, None] + np.arange(-_REACH, _REACH + 2)))
    return np.unique(np.ceil(edges) if family.discrete else edges)


def panel_channel(family: ScalarFamily, atoms: Floats, counts: Ints, order: int) -> Channel:
    edges = family.panel_edges(atoms)
    log_counts = np.log(counts)
    patches = []
    for start in range(0, len(edges) - 1, _PANELS_PER_PATCH):
        span = edges[start : start + _PANELS_PER_PATCH + 1]
        near = _atoms_that_matter(family.log_ratios(atoms, span[[0, -1]]) + log_counts)
        left, width = _bisect(family, atoms[near], log_counts[near], span, order)
        rules = (
            [_rule(order, int(size)) for size in width] if family.discrete else [_rule(order, 0)] * len(left)
        )
        sizes = [len(weights) for _, weights in rules]
        offsets, weights = np.concatenate(rules, axis=1) * (1 if family.discrete else np.repeat(width, sizes))
        base, ratios = family.log_likelihoods(atoms[near], np.repeat(left, sizes), offsets)
        possible = base > -np.inf
        patches.append(Patch(near, (base + np.log(weights))[possible], ratios[possible]))
    return Channel(tuple(patches), counts)


def _atoms_that_matter(log_joint: Floats) -> Ints:
    """Given the two ends of a span. By the monotone likelihood ratio, the rest stay behind inside it."""
    left, right = log_joint
    # Measured from the leader's neighbour: the only flow between rates 0 and 800 is 800 nats down.
    first, last = max(int(left.argmax()) - 1, 0), min(int(right.argmax()) + 1, len(right) - 1)
    low = np.flatnonzero(left >= left[first] - _NEGLIGIBLE)[0]
    high = np.flatnonzero(right >= right[last] - _NEGLIGIBLE)[-1]
    return np.arange(low, high + 1)


def _bisect(
    family: ScalarFamily, atoms: Floats, log_counts: Floats, edges: Floats, order: int
) -> tuple[Floats, Floats]:
    """Left ends and widths of panels across which no posterior that matters moves far."""
    while True:
        left, width = edges[:-1], np.diff(edges)
        depth = family.log_ratios(atoms, edges) + log_counts
        depth = np.minimum(depth.max(axis=1, keepdims=True) - depth, 1e300)
        least = np.minimum(depth[:-1], depth[1:])
        change = np.where(least < _NEGLIGIBLE, np.diff(depth, axis=0), 0)
        # A switch puts a pole π nats off the axis, so panels may double in width as they leave it.
        steep = (change - least).max(axis=1) + (-change - least).max(axis=1) > 3.5
        middle = left + (width // 2 if family.discrete else width / 2)
        steep &= width > order if family.discrete else (left < middle) & (middle < edges[1:])
        if not steep.any():
            return left, width
        edges = np.sort(np.concatenate([edges, middle[steep]]))


@lru_cache(maxsize=4096)
def _rule(order: int, integers: int) -> Floats:
    """Nodes and weights of Gauss's rule for a sum over range(integers), or over [0, 1] if that is 0."""
    if 0 < integers <= order:
        return np.array([np.arange(integers), np.ones(integers)])
    j = np.arange(1.0, order)
    thinning = 1 - (j / integers) ** 2 if integers else 1.0
    nodes, vectors = np.linalg.eigh(np.diag(j * np.sqrt(thinning / (16 * j**2 - 4)), -1))
    length = integers or 1
    return np.array([length * (nodes + 0.5) - (0.5 if integers else 0), length * vectors[0] ** 2])
