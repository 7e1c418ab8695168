"""The lattice of frequencies at which `fourier` evaluates the characteristic function of S.

The axes are the links of the strongest spanning tree of the coupling M, so that the integrand is roughly
round in them. Each axis has enough points to make aliasing negligible, by Bennett's inequality.
Since |E exp(i t·S)| ≤ exp(−Σ M_ab (1 − cos(t_a − t_b))), the points left out are provably small.
"""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from permmix._numerics.laplacian import strongest_tree
from permmix._numerics.types import Floats, Ints

MAX_COLUMNS = 12  # cost model: the lattice grows exponentially with the columns


@dataclass(frozen=True)
class Lattice:
    """P(S = totals) is Σ weights · Re E exp(i t · (S − totals)), up to a relative exp(−depth)."""

    below: Floats  # axes by columns: 1 where the column hangs under the axis's link
    turns: Floats  # axes by points: the angle across each link
    weights: Floats

    def angles(self, anchor: int = 0) -> Floats:
        """t − t[anchor], columns by points. Summed along the tree, so that small ones keep their digits."""
        return (self.below - self.below[:, [anchor]]).T @ self.turns

    def phases(self, counts: Floats) -> Floats:
        """counts · t at each point, for counts that sum to 0."""
        return (counts @ self.below.T) @ self.turns


def lattice(links: Floats, totals: Ints, depth: float, max_points: float, drift: float = 0) -> Lattice | None:
    """Build the lattice for picks with this coupling. Gives None if it would have too many points.

    E[S] may miss the totals by `drift` standard deviations.
    """
    k = len(totals)
    if k > MAX_COLUMNS:
        return None
    order, parent = strongest_tree(links)
    below = np.eye(k)
    for node in order[:0:-1]:
        below[parent[node]] += below[node]
    below = below[order[1:]]
    variances = np.maximum(((below @ links) * (1 - below)).sum(axis=1), 1e-30)
    inside = below @ totals
    # No alias at all once the period passes the count's range. Odd, so that t and −t pair up.
    tails = _bennett_deviation(variances, depth) + drift * np.sqrt(variances + 1) + 1
    halves = np.ceil(np.minimum(tails, np.maximum(inside, totals.sum() - inside) + 1) / 2)
    periods = 2 * halves + 1
    # The 1 allows for the marginals, which divide one row's factor out.
    reach = np.sqrt((depth + 1) / 2 / np.maximum(links[order[1:], parent[order[1:]]], 1e-30))
    spans = np.minimum(np.floor(np.arcsin(np.minimum(reach, 1)) * periods / np.pi), halves).astype(np.int64)
    narrow = int((spans < halves).sum())
    ball = (np.pi / 4) ** (narrow / 2) / np.exp(lgamma(narrow / 2 + 1))
    # Links outside the tree prune some more, unless every axis runs full circle.
    if np.prod(2.0 * spans + 1) * ball / 2 > (8 if narrow else 1) * max_points:
        return None
    turns, weights = _points_within(links, order, parent, periods, spans, depth + 1, 8 * max_points)
    return Lattice(below, turns, weights) if 0 < len(weights) <= max_points else None


def _points_within(
    links: Floats, order: Ints, parent: Ints, periods: Floats, spans: Ints, depth: float, max_points: float
) -> tuple[Floats, Floats]:
    """List, axis by axis, the points at which the bound on the integrand is over exp(−depth).

    Returns their angles across each link and their weights, or no points if there would be too many. The
    first axis takes no negative steps, since −t gives the conjugate of t.
    """
    angles, energy, weights = np.zeros((1, 1)), np.zeros(1), np.array([1 / periods.prod()])
    place, turns = np.argsort(order), np.empty((0, 1))
    for axis, node in enumerate(order[1:]):
        steps = np.arange(-spans[axis] if axis else 0, spans[axis] + 1)
        if len(steps) * len(energy) > max_points:
            return np.empty((0, 0)), np.empty(0)
        turn = 2 * np.pi * steps / periods[axis]
        new = angles[place[parent[node]], :, None] + turn
        grown = np.repeat(energy[:, None], len(steps), axis=1)
        for earlier, link in zip(angles, links[node, order], strict=False):
            grown += 2 * link * np.sin((new - earlier[:, None]) / 2) ** 2
        old, step = np.nonzero(grown <= depth)
        angles, energy = np.vstack([angles[:, old], new[old, step]]), grown[old, step]
        turns = np.vstack([turns[:, old], turn[step]])
        weights = weights[old] * (1 if axis else np.where(step, 2, 1))
    return turns, weights


def _bennett_deviation(variances: Floats, depth: float) -> Floats:
    """Find the deviation at which Bennett's bound is exp(−depth), by Newton's steps from Bernstein's."""
    x = depth / 3 + np.sqrt(depth**2 / 9 + 2 * depth * variances)
    for _ in range(3):
        slope = np.log1p(x / variances)
        x = (x + depth) / slope - variances
    return x
