"""The rule for discrete laws: a sum over their values."""

import numpy as np

from permmix._numerics.types import Floats
from permmix.families._quadrature.adaptive.rule import (
    MAX_NODES,
    MAX_NODES_TIMES_LAWS,
    Integrands,
    Rule,
    node_limit,
)
from permmix.families._quadrature.adaptive.tails import edges_with_tails
from permmix.families._scipy_laws import SHIFT_ROUNDING, DiscreteLaw, Law, log_densities

_SUM_ERROR = 1e-14  # Error allowance, relative: the rounding of SciPy's probabilities and of their sum.


def summation_rule(laws: list[Law], integrands: Integrands) -> Rule:
    """Put a node of weight 1 on every value that matters to one of the laws."""
    discrete = [law for law in laws if isinstance(law, DiscreteLaw)]
    values = [law.listed + law.loc for law in discrete if law.listed is not None]
    if unlisted := [law for law in discrete if law.listed is None]:
        values.append(_lattice_values(unlisted, laws, integrands))
    x = np.unique(np.concatenate(values))
    largest_shift = max(abs(law.loc) for law in discrete)
    x = x[np.diff(x, prepend=-np.inf) > SHIFT_ROUNDING * np.maximum(np.abs(x), largest_shift)]
    return Rule(x, np.zeros(len(x)), log_densities(laws, x), _SUM_ERROR)


def _lattice_values(unlisted: list[DiscreteLaw], laws: list[Law], integrands: Integrands) -> Floats:
    """List the shifted whole numbers in the laws' supports, or the central ones if those are too many."""
    offsets = _fractional_shifts(unlisted)
    quantiles = np.concatenate([law.quantiles for law in unlisted])
    ends = np.concatenate([law.support for law in unlisted])
    ends = ends[np.isfinite(ends)]
    for marks in (np.append(quantiles, ends), quantiles):
        low, high = edges_with_tails(marks, unlisted, laws, integrands)[[0, -1]]
        low = max(low, min(law.support[0] for law in unlisted))
        high = min(high, max(law.support[1] for law in unlisted))
        nodes = (high - low + 1) * len(offsets)
        if nodes <= node_limit(len(laws)):
            lattice = np.arange(np.floor(low), np.ceil(high) + 1)[:, None] + offsets
            return np.append(lattice, ends)  # The ends show whether one law has mass where another has none.
    raise ValueError(
        f"discrete laws this wide, far apart or heavy-tailed need {nodes:.2g} values, past the limit "
        f"of {MAX_NODES:g} values or {MAX_NODES_TIMES_LAWS:g} values times laws"
    )


def _fractional_shifts(laws: list[DiscreteLaw]) -> Floats:
    """Return the distinct fractional parts of `loc`. Those of 0.1 and 1.1 differ by rounding, and are one."""
    offsets = np.empty(0)
    for law in sorted(laws, key=lambda law: abs(law.loc)):
        if not law.nearest_values(offsets)[1].any():
            offsets = np.append(offsets, law.loc - round(law.loc))
    return offsets
