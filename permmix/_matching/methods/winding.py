"""Secondary peaks of the characteristic function of S, which the saddle-point approximation leaves out.

At frequencies t the characteristic function has size about exp(−E(t)), where E(t) = ½ Σ_{a<b} M_ab d_ab²,
M is the coupling, and d_ab is t_a − t_b wrapped into [−π, π]. The main peak is at t = 0. If the columns
form a ring, t can also wind once around it, at a cost of only 2π² over the ring's resistance. That peak says
that a whole number of picks flows around the ring, which a normal law ignores.

Several rings have a peak each, and the search, which is a heuristic, may find only a combination of them. So
once it finds any peak, the depth is taken from the longest ring that the graph could hold. With several rings
that is at most half of any one's depth, which leaves room for their number. benchmarks/calibration.py tests
this.
"""

import numpy as np

from permmix._numerics.types import Floats

# Search heuristics.
_MODE_STARTS, _RANDOM_STARTS = 4, 4
_MAX_STEPS = 12
_SAME_PEAK = 1e-3  # angles that all differ by less than this are the main peak


def longest_ring_depth(largest_resistance: float) -> float:
    """Give E for a ring whose opposite sides are this far apart, which is a quarter of its resistance."""
    return np.pi**2 / 2 / max(largest_resistance, 1e-300)


def secondary_peak_depth(links: Floats, resistances: Floats, laplacian_modes: Floats) -> float:
    """Find the least E at a secondary peak, or inf if none is found."""
    depth = np.inf
    for angles in _starting_angles(laplacian_modes):
        differences = _descend(links, resistances, angles)
        if np.abs(differences).max() > _SAME_PEAK:
            depth = min(depth, float((links * differences**2).sum()) / 4)
    return depth


def _starting_angles(modes: Floats) -> list[Floats]:
    """Make smooth angles that are likely to wind, from the Laplacian's eigenvectors in ascending order.

    The slowest modes of one ring are a cosine and a sine. Random sums of slow modes also find other rings.
    """
    k = len(modes)
    starts = [np.arctan2(modes[:, j + 1], modes[:, j]) for j in range(1, min(_MODE_STARTS + 1, k - 1))]
    weights = np.random.default_rng(0).normal(size=(_RANDOM_STARTS, 2, k - 1)) / np.arange(1, k)
    return starts + [np.arctan2(*(pair @ modes[:, 1:].T)) for pair in weights]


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
