"""A last local search on the exact value, for a few items whose confusions reach past their neighbours."""

import numpy as np
import scipy

from permmix._numerics.types import Floats, Ints
from permmix.bounds.geometries.interval.line import Line
from permmix.bounds.witness import Witness, best, certify
from permmix.mixture import Mixture

# Search heuristics.
_LOCAL_SEARCHES = 3
_OPTIONS = {"maxiter": 5, "eps": 1e-5, "gtol": 2e-3}


def refine_exactly(line: Line, found: Witness, n: int) -> Witness:
    """Try even grids of about as many atoms, light between the two ends, and optimise from the best few."""
    space, counts = line.space, found.mixture.counts

    def value(inner: Floats, h: Ints) -> Witness:
        return certify(Mixture(space.family, line.atoms_at(np.concatenate([[0], inner, [1]])), h))

    starts = []
    for k in range(max(len(counts) - 1, 3), min(len(counts) + 3, n) + 1):
        for high in range(1, min(counts[-1] + 2, n - k + 1) + 1):
            for each in (1, 2):
                if (low := n - high - each * (k - 2)) >= 1:
                    inner, h = np.linspace(0, 1, k)[1:-1], np.array([low, *[each] * (k - 2), high])
                    starts.append((value(inner, h).value, inner, h))
    for _, inner, h in sorted(starts, key=lambda start: -start[0])[:_LOCAL_SEARCHES]:
        result = scipy.optimize.minimize(
            lambda x, h=h: -value(x / line.length, h).value,
            inner * line.length,
            method="L-BFGS-B",
            options=_OPTIONS,
        )
        found = best([found, value(result.x / line.length, h)])
    return found
