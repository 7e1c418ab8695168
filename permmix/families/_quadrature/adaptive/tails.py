"""How far out the laws' tails must be followed."""

from collections.abc import Sequence

import numpy as np

from permmix._numerics.types import Floats
from permmix.families._quadrature.adaptive.rule import Integrands
from permmix.families._scipy_laws import Law, log_densities

_LOG_NEGLIGIBLE_MASS = -46.0  # Error allowance: a tail of 1e-20 is left out, which is far below rounding.
_LARGEST_EXPONENT = 1000  # Steps double up to 2 to this power, near the end of float64's range.
_BATCH_STARTS = [4, 12, 32, 160]  # Heuristic: steps are tried in batches, since far ones are seldom needed.


def edges_with_tails(
    marks: Floats, followed: Sequence[Law], laws: list[Law], integrands: Integrands
) -> Floats:
    """Extend `marks` by doubling steps on each side, as far as a `followed` law's tail matters."""
    marks = np.unique(marks[np.isfinite(marks)])
    widths = np.array([np.ptp(law.quantiles) + law.discrete for law in followed])
    edges = [marks]
    if any(law.support[0] < marks[0] for law in followed):
        edges.append(_follow_tail(marks[0], -1, widths, laws, integrands))
    if any(law.support[1] > marks[-1] for law in followed):
        edges.append(_follow_tail(marks[-1], 1, widths, laws, integrands))
    return np.unique(np.concatenate(edges))


def _follow_tail(start: float, sign: int, widths: Floats, laws: list[Law], integrands: Integrands) -> Floats:
    """Return points at doubling distances from `start`, up to the first past which nothing matters."""
    steps = 2.0 ** np.arange(np.ceil(np.log2(max(widths.min(), 1e-300))), _LARGEST_EXPONENT)
    points: list[Floats] = []
    for batch in np.split(steps, _BATCH_STARTS if integrands.dominated else []):
        x = start + sign * batch
        log_masses = integrands.logs(log_densities(laws, x)).max(axis=1) + np.log(
            np.maximum(batch, widths.max())
        )
        negligible = log_masses < _LOG_NEGLIGIBLE_MASS
        if not integrands.dominated:  # An infinite value this far out is a density's underflow.
            matters = ~negligible & np.isfinite(log_masses)
            negligible &= ~np.logical_or.accumulate(matters[::-1])[::-1]
        if negligible.any():
            return np.concatenate([*points, x[: negligible.argmax() + 1]])
        points.append(x)
    raise ValueError(_why_endless(start + sign * steps[-1:], laws))


def _why_endless(farthest: Floats, laws: list[Law]) -> str:
    log_masses = log_densities(laws, farthest).ravel() + np.log(np.abs(farthest))
    if (log_masses > 0).any():
        return (
            f"the density of {laws[log_masses.argmax()]} does not decay, so it is not a law on the line. "
            "For a circular law use one period, as vonmises_line does for vonmises"
        )
    if (log_masses > _LOG_NEGLIGIBLE_MASS).any():
        return f"{laws[log_masses.argmax()]} is too heavy-tailed: it has mass past float64's range"
    return "a tail does not die away: the integral is infinite, or past float64's range"
