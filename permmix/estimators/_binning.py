"""Moment-matching binning: the observations in each narrow cell are replaced by three weighted points."""

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.estimators._likelihoods import GaussianOrPoisson, run_starts


def cell_starts(family: GaussianOrPoisson, x: Floats, width: float | Floats) -> Ints:
    """Where sorted x enters a new cell of this width on the natural scale."""
    return run_starts(np.floor(family.to_natural(x) / width))


def condense(x: Floats, weights: Floats, starts: Ints) -> tuple[Floats, Floats, Ints]:
    """Lobatto's rule for each cell of sorted distinct x: the nodes, their weights and their cells.

    The nodes are a cell's ends and one point between, and keep its moments up to the third. So the rule is
    exact for up to three points, and never underestimates the sum of a function whose fourth derivative is
    positive, such as an exponential.
    """
    sizes = np.diff(starts, append=len(x))
    low, high = x[starts], x[starts + sizes - 1]
    span = np.where(high > low, high - low, 1.0)
    u = (x - np.repeat(low, sizes)) / np.repeat(span, sizes)
    # With each cell mapped to 0 ≤ u ≤ 1, these are the weighted sums of 1, u, u(1 − u) and u²(1 − u). The
    # last two vanish at the ends, so they give the inner node's position and weight.
    linear = weights * u
    quadratic = linear * (1 - u)
    total, first, second, third = (
        np.add.reduceat(terms, starts) for terms in (weights, linear, quadratic, quadratic * u)
    )
    between = np.minimum(low + span * third / np.where(second > 0, second, 1.0), high)
    middle = (between - low) / span  # of the node as rounded, or far from 0 even the mean would be lost
    inner = second / np.where((middle > 0) & (middle < 1), middle * (1 - middle), np.inf)
    upper = first - inner * middle
    nodes = np.column_stack([low, between, high]).ravel()
    masses = np.column_stack([total - inner - upper, inner, upper]).ravel()
    kept = np.flatnonzero(masses > 0)
    return nodes[kept], masses[kept], kept // 3


def lattice_near(family: GaussianOrPoisson, x: Floats, per_unit: int) -> Floats:
    """Natural positions, `per_unit` to a unit, that cover every peak of every mixture of kernels at sorted x.

    At a peak θ the tilted x have mean θ and at most the noise's variance, so one lies within a standard
    deviation of θ. On the natural scale that is 1 for a Gaussian, and at most 2 for a Poisson.
    """
    margin = 2 if family.discrete else 1
    units = np.floor(family.to_natural(x))
    units = np.unique(units[run_starts(units), None] + np.arange(-margin, margin + 1))
    if family.discrete:
        units = units[units >= 0]
    return (units[:, None] + np.arange(per_unit) / per_unit).ravel()
