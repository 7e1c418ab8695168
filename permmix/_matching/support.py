"""Finding which entries can be picked at all, once zero weights and the totals are allowed for."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, maximum_flow

from permmix._numerics.types import Floats, Ints


def usable_weights(log_weights: Floats, repeats: Ints, totals: Ints) -> Floats | None:
    """Set to −inf the log-weights that no full assignment uses. Gives None if there is no full assignment.

    No finite scaling balances the columns until those are gone. The number of picks must be under 2³¹.
    """
    allowed = log_weights > -np.inf
    if allowed.all():
        return log_weights
    # A maximum flow from the rows to the columns. Rows with the same pattern of zeros share a node.
    packed = np.ascontiguousarray(np.packbits(allowed, axis=1))
    _, example, pattern = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    supply = np.bincount(pattern, repeats)
    m, k, n = len(example), len(totals), totals.sum()
    rows, columns = np.nonzero(allowed[example])
    source, sink = m + k, m + k + 1
    tails = np.concatenate([rows, np.full(m, source), m + np.arange(k)]).astype(np.int32)
    heads = np.concatenate([m + columns, np.arange(m), np.full(k, sink)]).astype(np.int32)
    capacity = np.concatenate([np.full(len(rows), n + 1), supply, totals]).astype(np.int32)
    network = coo_array((capacity, (tails, heads)), (sink + 1, sink + 1)).tocsr()
    best = maximum_flow(network, source, sink)
    if best.flow_value < n:
        return None
    # A pick is usable exactly when it lies on a cycle of the residual graph (Dulmage and Mendelsohn).
    _, part = connected_components(((network - best.flow) > 0)[:source, :source], connection="strong")
    return np.where(part[pattern][:, None] == part[m:], log_weights, -np.inf)
