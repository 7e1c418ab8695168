"""The pivot bound on the permanent of a matrix with 0 ⪯ A ⪯ I (steps 22 to 25).

If Gaussian elimination on I − A has pivots 1 − d, then Perm A ≤ Π g(d). The *excess* e(d) is defined by
1 + log g(d) = −½ log(1 − d) + e(d).
"""

import math

import numpy as np

from permmix._numerics.stirling import stirling_remainder
from permmix._numerics.types import Floats

# Constants of the proofs, each rounded up. tests/bounds/test_pivots.py certifies them.
MAX_EXCESS = 0.0453  # of one pivot
EXCESS_PER_TRACE = 0.103  # of all pivots together, for each unit of tr A
HAZARD_SLOPE, HAZARD_OFFSET = 0.544, 0.17  # step 25


def total_excess(traces: Floats, n: float = math.inf) -> Floats:
    """Step 23: a bound on Σ e(d) for at most n rows, if the smallest diagonal entry always goes first."""
    return np.minimum(EXCESS_PER_TRACE * traces, MAX_EXCESS * n)


def leading_term(n: int, shifts: Floats) -> Floats:
    """Step 24: −n log t − ψ(n) − ½ log(1 − t) at t = n/(n + a). It grows with n for every shift a ≥ 1."""
    return (n + 0.5) * np.log1p(shifts / n) - 0.5 * np.log(2 * np.pi * shifts) - stirling_remainder(n)


def leading_term_at_half(fewest: int) -> float:
    """Step 24: a bound on `leading_term` at the shift ½, for every n ≥ `fewest`."""
    return 0.5 - 0.5 * math.log(math.pi) + 1 / (8 * fewest) - 1 / (12 * fewest + 1)
