"""What adaptive quadrature is asked to integrate, what it returns, and its limits."""

from collections.abc import Callable
from dataclasses import dataclass

from permmix._numerics.types import Floats

# Limits on memory and time.
MAX_NODES = 2 * 10**6
MAX_NODES_TIMES_LAWS = 2 * 10**7


@dataclass(frozen=True)
class Integrands:
    """Some non-negative functions of the laws' densities.

    Attributes
    ----------
    logs : callable
        Maps log-densities to the logs of the integrands, both along the last axis.
    increasing : bool
        Whether they increase with every density, which lets a narrow peak between two nodes be detected.
    floor : float
        Errors are relative to each integral, or to this if it is larger.
    dominated : bool
        Whether the densities bound them, so that a tail that has died away cannot rise again.
    """

    logs: Callable[[Floats], Floats]
    increasing: bool
    floor: float = 0.0
    dominated: bool = True


@dataclass(frozen=True)
class Rule:
    """Quadrature nodes `x`, their weights, and the laws' log-densities there (nodes by laws).

    `error` is relative, and the largest over the integrands. `singularity` is a place where the error could
    not be reduced because floats lie too far apart there.
    """

    x: Floats
    log_weights: Floats
    logs: Floats
    error: float
    singularity: float | None = None


def node_limit(laws: int) -> float:
    """Return the most nodes that a rule for this many laws may have."""
    return min(MAX_NODES, MAX_NODES_TIMES_LAWS / laws)
