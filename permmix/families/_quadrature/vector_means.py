"""The channel of unit normals whose means are vectors: by factors, along a line, or on a lattice."""

from collections.abc import Callable

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch
from permmix.families._quadrature.trapezoid_lattice import QuadratureLimitError, lattice_channel
from permmix.flows import centred_factor, log_flows

ScalarChannel = Callable[[Floats, Ints, bool], Channel]
MAX_SPAN = 3  # The limit on the dimension of a lattice.
_FLAT = 1e-13  # Error allowance: a relative extent this small is rounding, and counts only by its square.


def vector_channel(means: Floats, counts: Ints, rough: bool, scalar_channel: ScalarChannel) -> Channel:
    """Build the channel of sorted distinct `means`. `scalar_channel` builds that of scalar means."""
    # A product has flows but no nodes, and the regret gap, which is what asks for `rough`, needs nodes.
    if not rough and (product := _product_channel(means, counts, scalar_channel)):
        return product
    points = in_span(means)
    if points.shape[1] > MAX_SPAN:
        raise QuadratureLimitError(
            f"the means span {points.shape[1]} dimensions, past the exact limit of {MAX_SPAN}: "
            + ("use permmix.sampled" if rough else "use a product grid, or permmix.sampled")
        )
    if points.shape[1] > 1:
        return lattice_channel(points, counts, rough)
    order = np.argsort(points[:, 0])
    patches = scalar_channel(points[order, 0], counts[order], rough).patches
    return Channel(tuple(Patch(order[patch.atoms], patch.base, patch.ratios) for patch in patches), counts)


def in_span(means: Floats) -> Floats:
    """Coordinates in the means' affine span. The noise across it is the same for every atom."""
    centred = means - means[0]
    points = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    extent = np.abs(points).max(axis=0)
    real = extent > _FLAT * extent[0]
    real[0] = True
    return points[:, real]


def _product_channel(means: Floats, counts: Ints, scalar_channel: ScalarChannel) -> Channel | None:
    """If one coordinate is independent of the others, the overlap matrix is a Kronecker product."""
    n = int(counts.sum())
    if means.shape[1] == 1:
        return None
    for axis in range(means.shape[1]):
        values, first = np.unique(means[:, axis], return_inverse=True)
        others, second = np.unique(np.delete(means, axis, axis=1), axis=0, return_inverse=True)
        if min(len(values), len(others)) == 1 or len(values) * len(others) != len(means):
            continue
        places = first.ravel(), second.ravel()
        margins = [np.bincount(place, counts).astype(np.int64) for place in places]
        exact = [margin[place].astype(object) for margin, place in zip(margins, places, strict=True)]
        if (exact[0] * exact[1] != counts.astype(object) * n).any():
            continue
        parts = (
            scalar_channel(values, margins[0], False),
            vector_channel(others, margins[1], False, scalar_channel),
        )
        flows, roots = np.full((len(means),) * 2, -np.log(n)), []
        for part, place in zip(parts, places, strict=True):
            flows += log_flows(part)[np.ix_(place, place)]
            _, singular, vectors = np.linalg.svd(centred_factor(part), full_matrices=False)
            # The first row restores the eigenvalue 1, which the product's first row then carries away.
            rows = np.vstack(
                [np.sqrt(part.counts / n), (singular[:, None] * vectors)[: len(part.counts) - 1]]
            )
            roots.append(rows[:, place])
        factor = (roots[0][:, None] * roots[1]).reshape(-1, len(means))[1:]
        return Channel((), counts, parts[0].error + parts[1].error, flows, factor)
    return None
