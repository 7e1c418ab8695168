"""Conductance and k-way expansion of a weighted graph, such as an overlap matrix (Definition 2.2).

A set's boundary is divided by its whole weighted degree, loops included. For an overlap matrix that is |S|,
as in eq. 25 and Lemma 2.3. Definition 2.2 as printed leaves the loops out, and then Lemma 2.3 fails.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range, finite_array, require
from permmix._numerics.types import Floats, Ints

MAX_VERTICES = 18  # The limit for `expansion`, whose search takes k · 3ⁿ steps.


@dataclass(frozen=True)
class Expansion:
    """ρ(k), and k disjoint sets of vertices whose largest conductance it is."""

    value: float
    sets: tuple[tuple[int, ...], ...]


def conductance(weights: ArrayLike, vertices: ArrayLike) -> float:
    """Compute the share of a set of vertices' weight that leaves the set. Loops count in its weight.

    Parameters
    ----------
    weights : array_like
        A symmetric non-negative matrix, such as an overlap matrix.
    vertices : array_like or set
        Indices, or a Boolean mask.

    Returns
    -------
    float
        The conductance, from 0 to 1.

    References
    ----------
    Definition 2.2 and equation 25 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.conductance([[3, 1], [1, 3]], [0])
    0.25
    """
    graph = _check_weights(weights)
    chosen = np.asarray(sorted(vertices) if isinstance(vertices, set | frozenset) else vertices)
    if chosen.dtype == bool and chosen.shape == (len(graph),):
        chosen = np.flatnonzero(chosen)
    if chosen.size == 0 or chosen.dtype.kind not in "iu":
        raise ValueError(
            "vertices must be a non-empty list of indices, or a mask with an entry for each vertex"
        )
    require((chosen >= 0) & (chosen < len(graph)), chosen, f"vertices must be from 0 to {len(graph) - 1}")
    inside = np.isin(np.arange(len(graph)), chosen)
    return float(graph[inside][:, ~inside].sum() / graph[inside].sum())


def expansion(weights: ArrayLike, k: int) -> Expansion:
    """Compute the k-way expansion ρ(k): the least, over k disjoint sets, of their largest conductance.

    Parameters
    ----------
    weights : array_like
        A symmetric non-negative matrix, such as an overlap matrix. The search is exhaustive, so it may
        have at most 18 rows.
    k : int
        The number of non-empty sets.

    Returns
    -------
    Expansion
        `value` is ρ(k), and `sets` holds k tuples of vertices that attain it.

    References
    ----------
    Definition 2.2 and Lemma 2.3 of arXiv:2509.12584.

    Examples
    --------
    >>> overlap = pm.overlap_matrix(pm.Mixture(pm.Gaussian(), [0, 1, 5, 6, 12]))
    >>> pm.expansion(overlap, 3).sets
    ((0, 1), (2, 3), (4,))
    """
    graph = _check_weights(weights)
    n = len(graph)
    if n > MAX_VERTICES:
        raise ValueError(f"{n} vertices are past the limit of {MAX_VERTICES} for the exact expansion")
    check_range("k", k, 1, n, whole=True)
    inside = (np.arange(1, 2**n)[:, None] >> np.arange(n) & 1).astype(float)
    values = np.append(np.inf, ((inside @ graph) * (1 - inside)).sum(axis=1) / (inside @ graph.sum(axis=1)))
    best, picks = _best_disjoint_sets(values, int(k))
    sets, free = [], 2**n - 1
    for level in range(int(k), 0, -1):
        while not picks[level, free]:
            free &= free - 1  # The lowest free vertex is in no set.
        pick = int(picks[level, free])
        sets.append(tuple(vertex for vertex in range(n) if pick >> vertex & 1))
        free ^= pick
    return Expansion(float(best), tuple(sets))


def _check_weights(weights: ArrayLike) -> Floats:
    graph = finite_array(weights, "weights")
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1] or not len(graph):
        raise ValueError(f"weights must be a square matrix, not of shape {graph.shape}")
    require(graph >= 0, graph, "weights must not be negative")
    require(np.isclose(graph, graph.T, rtol=1e-6, atol=0), graph, "weights must be symmetric")
    require(graph.any(axis=1), graph.sum(axis=1), "every vertex needs some weight")
    return graph


@njit(cache=True)
def _best_disjoint_sets(values: Floats, k: int) -> tuple[float, Ints]:
    """Minimise the largest value of k disjoint sets, by dynamic programming over sets as bit masks.

    `picks[j, free]` is the set that holds the lowest vertex of `free` in the best choice of j sets from
    `free`, or 0 if that vertex is left out.
    """
    picks = np.zeros((k + 1, len(values)), np.int64)
    fewer = np.zeros(len(values))
    for level in range(1, k + 1):
        best = np.full(len(values), np.inf)
        for free in range(1, len(values)):
            rest = free & (free - 1)
            least, left = best[rest], rest
            while True:
                if values[free ^ left] < least and fewer[left] < least:
                    least, picks[level, free] = max(values[free ^ left], fewer[left]), free ^ left
                if left == 0:
                    break
                left = (left - 1) & rest
            best[free] = least
        fewer = best
    return fewer[-1], picks
