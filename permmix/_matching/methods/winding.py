"""Secondary peaks of the characteristic function of S, which the saddle-point approximation leaves out.

At frequencies t the characteristic function has size about exp(−E(t)), where E(t) = ½ Σ_{a<b} M_ab d_ab²,
M is the coupling, and d_ab is t_a − t_b wrapped into [−π, π]. The main peak is at t = 0. If the columns
form a ring, t can also wind once around it, at a cost of only 2π² over the ring's resistance. That peak says
that a whole number of picks flows around the ring, which a normal law ignores.

The search for such peaks is a heuristic, tested by benchmarks/calibration.py.
"""

import numpy as np

from permmix._numerics.types import Floats

# Search heuristics.
_STARTS = 8
_MAX_STEPS = 12
_SAME_PEAK = 1e-3  # angles that all differ by less than this are the main peak


def secondary_peak_depth(links: Floats, resistances: Floats, laplacian_modes: Floats) -> float:
    """Find the least E at a secondary peak, or inf if none is found.

    The slowest modes of a ring's Laplacian are a cosine and a sine. So each search starts from the angle
    between two neighbouring columns of `laplacian_modes`, which are its eigenvectors in ascending order.
    """
    depth = np.inf
    for mode in range(1, min(_STARTS + 1, len(links) - 1)):
        angles = np.arctan2(laplacian_modes[:, mode + 1], laplacian_modes[:, mode])
        differences = _descend(links, resistances, angles)
        if np.abs(differences).max() > _SAME_PEAK:
            depth = min(depth, float((links * differences**2).sum()) / 4)
    return depth


def _descend(links: Floats, resistances: Floats, angles: Floats) -> Floats:
    """Take Newton steps to a local minimum of E, and return the wrapped differences d there."""
    for _ in range(_MAX_STEPS):
        differences = angles[:, None] - angles
        differences -= 2 * np.pi * np.rint(differences / (2 * np.pi))
        step = resistances @ np.einsum("ab,ab->a", links, differences) / 2  # −R/2 inverts the Laplacian
        if np.ptp(step) < _SAME_PEAK / 10:
            break
        angles = angles + step
    return differences
