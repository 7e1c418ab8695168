"""Step 30: how often unit normals at the vertices of a regular simplex are taken for each other."""

import math

import numpy as np

MAX_DISTANCE = 13.0  # cost model: past this, step 17's bound on each pair is nearly exact

# Error allowance: both integrands are analytic in a strip of half-width π/2, so the trapezoid rule at this
# step errs by about exp(−π²/step). Tails past this many standard deviations hold under 1e-15.
_STEP, _TAIL, _ERROR = 0.3, 8.2, 1e-10


def off_diagonal_mass(k: int, distance: float) -> float:
    """An upper bound on 1 − A_aa, for one item at each of k means that are all this far apart."""
    s = distance / math.sqrt(2)
    step = _STEP / max(s, 1)
    z = np.arange(-_TAIL, _TAIL + step, step)
    weights = np.exp(-(z**2) / 2) * step / math.sqrt(2 * math.pi)
    w = np.arange(-s * _TAIL - 5, s * _TAIL + 36, _STEP)[:, None]
    # W = sZ + G, for Z normal and G Gumbel. The true mean scores s² + W, and each other one a W of its own.
    own = np.exp(s * z - w)
    density = (own * np.exp(-own)) @ weights
    beaten_by_one = np.minimum(-np.expm1(-own * math.exp(-(s**2))) @ weights, 1 - 1e-16)
    return float(density @ -np.expm1((k - 1) * np.log1p(-beaten_by_one))) * _STEP + _ERROR
