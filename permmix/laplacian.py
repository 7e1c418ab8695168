"""Graph Laplacians whose weights span many orders of magnitude.

Elimination here never subtracts (Grassmann, Taksar and Heyman), so a weak link between two heavy
clusters keeps its relative accuracy.
"""

import numpy as np
from numba import njit
from scipy.linalg import solve_triangular

from permmix.results import Floats, Ints


@njit(cache=True)
def eliminate(weights: Floats, masses: Floats) -> tuple[Floats, Floats, Ints]:
    """Factor the Laplacian, with its nodes in `order`, as Uᵀ diag(pivots) U; the last pivot is 0.

    The diagonal of `weights` is ignored. Each step takes the node with most degree per unit mass.
    Returns U, pivots and order.
    """
    k = len(weights)
    work, order, pivots, degree = weights.copy(), np.arange(k), np.zeros(k), np.zeros(k)
    for a in range(k):
        work[a, a] = 0.0
        degree[a] = _total(work[a])
    for step in range(k):
        best = step
        for a in range(step, k):
            if degree[a] * masses[order[best]] > degree[best] * masses[order[a]]:
                best = a
        for a in range(k):
            work[step, a], work[best, a] = work[best, a], work[step, a]
        for a in range(k):
            work[a, step], work[a, best] = work[a, best], work[a, step]
        order[step], order[best] = order[best], order[step]
        pivots[step], degree[best] = degree[best], degree[step]
        row = work[step, step + 1 :]
        for a in range(len(row)):
            row[a] = -row[a] / pivots[step] if pivots[step] > 0 else 0.0
        for a in range(step + 1, k):
            link, target = work[a, step], work[a, step + 1 :]
            work[a, step] = 0.0
            if link > 0:
                for b in range(len(row)):
                    target[b] -= link * row[b]
                work[a, a] = 0.0
                degree[a] = _total(target)
        work[step, step] = 1.0
    return work, pivots, order


@njit(cache=True, fastmath={"reassoc"})
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


def embedding(weights: Floats) -> tuple[Floats, float]:
    """One point per node, with squared distances equal to the effective resistances.

    Also the log-determinant of the Laplacian without its last row and column. The graph must be connected.
    """
    upper, pivots, order = eliminate(weights, np.ones(len(weights)))
    points = np.empty((len(weights), len(weights) - 1))
    inverse = solve_triangular(upper, np.eye(len(weights)), unit_diagonal=True, check_finite=False)
    points[order] = inverse[:, :-1] / np.sqrt(pivots[:-1])
    return points, float(np.log(pivots[:-1]).sum())


@njit(cache=True)
def strongest_tree(weights: Floats) -> tuple[Ints, Ints]:
    """A maximum spanning tree: the nodes in an order that puts parents first, and each node's parent.

    Weights may be logs, −inf included. The root is node 0.
    """
    k = len(weights)
    order, parent, best = np.zeros(k, np.int64), np.zeros(k, np.int64), weights[0].copy()
    outside = np.ones(k, np.bool_)
    outside[0] = False
    for step in range(1, k):
        node = -1
        for a in range(k):
            if outside[a] and (node < 0 or best[a] > best[node]):
                node = a
        order[step], outside[node] = node, False
        for a in range(k):
            if outside[a] and weights[node, a] > best[a]:
                best[a], parent[a] = weights[node, a], node
    return order, parent
