"""A last climb on the exact value, for a few items whose confusions reach past their neighbours."""

import numpy as np
import scipy

from permmix._numerics.types import Floats, Ints
from permmix.bounds.geometries.interval.family_bounds import Ruler
from permmix.bounds.witness import Witness, best, valued
from permmix.mixture import Mixture


def polished(ruler: Ruler, found: Witness, n: int) -> Witness:
    """Try even grids of about as many atoms, light between the two ends, and climb from the best few."""
    space, counts = ruler.space, found.mixture.counts

    def value(inner: Floats, h: Ints) -> Witness:
        return valued(Mixture(space.family, space.from_unit(np.concatenate([[0], inner, [1]])), h))

    starts = []
    for k in range(max(len(counts) - 1, 3), min(len(counts) + 3, n) + 1):
        for high in range(1, min(counts[-1] + 2, n - k + 1) + 1):
            for each in (1, 2):
                if (low := n - high - each * (k - 2)) >= 1:
                    inner, h = np.linspace(0, 1, k)[1:-1], np.array([low, *[each] * (k - 2), high])
                    starts.append((value(inner, h).value, inner, h))
    for _, inner, h in sorted(starts, key=lambda start: -start[0])[:3]:
        climb = scipy.optimize.minimize(
            lambda x, h=h: -value(x / ruler.length, h).value,
            inner * ruler.length,
            method="L-BFGS-B",
            options={"maxiter": 5, "eps": 1e-5, "gtol": 2e-3},
        )
        found = best([found, value(climb.x / ruler.length, h)])
    return found
