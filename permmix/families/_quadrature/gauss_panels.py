"""Adaptive Gauss panels that turn a scalar family into a channel.

An even lattice needs a step of about 1/δ for neighbours δ apart, everywhere. Panels shrink only
where the posterior switches, so a gap costs log δ of them.
"""

from functools import lru_cache
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch

# Error allowances, on which the channel's 12 digits rest. The tests check them against high-precision sums.
_WIDTH = 2.5  # of a panel near an atom, on the natural scale
_REACH = 5  # such panels on each side of an atom; the mass beyond is under 1e-16
_NEGLIGIBLE = 100.0  # an atom this many nats behind its neighbour is left out of a patch
_MAX_CHANGE = 3.5  # nats by which a log-posterior that matters may change across a panel

_PANELS_PER_PATCH = 48  # Heuristic: trades the overhead of a patch against the atoms that it must hold.


class PanelFamily(Protocol):
    """The part of `ScalarFamily` that panels need."""

    discrete: ClassVar[bool]

    def to_natural(self, theta: ArrayLike) -> Floats: ...
    def from_natural(self, position: ArrayLike) -> Floats: ...
    def panel_edges(self, atoms: Floats) -> Floats: ...
    def log_ratios(self, atoms: Floats, x: Floats) -> Floats: ...
    def log_likelihoods(self, atoms: Floats, x: Floats, offset: Floats | float) -> tuple[Floats, Floats]: ...


def natural_edges(family: PanelFamily, atoms: Floats, scale: float = 1.0) -> Floats:
    """Return panel edges for a family whose observations lie within a few natural units of `scale` · θ."""
    cells = np.unique(np.floor(family.to_natural(atoms) / _WIDTH))
    edges = scale * family.from_natural(_WIDTH * np.unique(cells[:, None] + np.arange(-_REACH, _REACH + 2)))
    return np.unique(np.ceil(edges) if family.discrete else edges)


def panel_channel(family: PanelFamily, atoms: Floats, counts: Ints, order: int) -> Channel:
    """Build the channel of sorted distinct atoms, with `order` Gauss nodes in each panel."""
    edges = family.panel_edges(atoms)
    log_counts = np.log(counts)
    patches = []
    for start in range(0, len(edges) - 1, _PANELS_PER_PATCH):
        span = edges[start : start + _PANELS_PER_PATCH + 1]
        near = _atoms_that_matter(family.log_ratios(atoms, span[[0, -1]]) + log_counts)
        left, width = _bisect(family, atoms[near], log_counts[near], span, order)
        if family.discrete:
            rules = [_gauss_rule(order, int(size)) for size in width]
            sizes = [len(weights) for _, weights in rules]
            offsets, weights = np.concatenate(rules, axis=1)
        else:
            sizes = [order] * len(left)
            offsets, weights = np.tile(_gauss_rule(order, 0), len(left)) * np.repeat(width, order)
        base, ratios = family.log_likelihoods(atoms[near], np.repeat(left, sizes), offsets)
        possible = base > -np.inf
        patches.append(Patch(near, (base + np.log(weights))[possible], ratios[possible]))
    return Channel(tuple(patches), counts)


def _atoms_that_matter(log_joint: Floats) -> Ints:
    """Select the atoms that matter in a span, from the log-joint densities at its two ends.

    By the monotone likelihood ratio, an atom that is negligible at the nearer end is so throughout.
    """
    left, right = log_joint
    # Measured from the leader's neighbour: the only flow between rates 0 and 800 is 800 nats down.
    first, last = max(int(left.argmax()) - 1, 0), min(int(right.argmax()) + 1, len(right) - 1)
    low = np.flatnonzero(left >= left[first] - _NEGLIGIBLE)[0]
    high = np.flatnonzero(right >= right[last] - _NEGLIGIBLE)[-1]
    return np.arange(low, high + 1)


def _bisect(
    family: PanelFamily, atoms: Floats, log_counts: Floats, edges: Floats, order: int
) -> tuple[Floats, Floats]:
    """Left ends and widths of panels across which no posterior that matters moves far."""
    while True:
        left, width = edges[:-1], np.diff(edges)
        depth = family.log_ratios(atoms, edges) + log_counts
        depth = np.minimum(depth.max(axis=1, keepdims=True) - depth, 1e300)
        least = np.minimum(depth[:-1], depth[1:])
        change = np.where(least < _NEGLIGIBLE, np.diff(depth, axis=0), 0)
        # A switch puts a pole π nats off the axis, so panels may double in width as they leave it.
        steep = (change - least).max(axis=1) + (-change - least).max(axis=1) > _MAX_CHANGE
        middle = left + (width // 2 if family.discrete else width / 2)
        steep &= width > order if family.discrete else (left < middle) & (middle < edges[1:])
        if not steep.any():
            return left, width
        edges = np.sort(np.concatenate([edges, middle[steep]]))


@lru_cache(maxsize=4096)
def _gauss_rule(order: int, integers: int) -> Floats:
    """Nodes and weights of Gauss's rule for a sum over range(integers), or over [0, 1] if that is 0."""
    if 0 < integers <= order:
        return np.array([np.arange(integers), np.ones(integers)])
    j = np.arange(1.0, order)
    thinning = 1 - (j / integers) ** 2 if integers else 1.0
    nodes, vectors = np.linalg.eigh(np.diag(j * np.sqrt(thinning / (16 * j**2 - 4)), -1))
    length = integers or 1
    return np.array([length * (nodes + 0.5) - (0.5 if integers else 0), length * vectors[0] ** 2])
