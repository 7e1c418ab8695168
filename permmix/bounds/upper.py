"""Upper bounds on log(1 + χ²) over a class, each with a name.

For a family without proofs they rest on a grid of its members: `worst_case(...).proven` says which.
"""

import math
from functools import lru_cache

import numpy as np

from permmix._numerics.stirling import log_even_peak
from permmix._numerics.types import Floats
from permmix.bounds.eigenvalue_bounds import Caps
from permmix.bounds.geometries import Geometry, geometry_for
from permmix.bounds.rounding import up
from permmix.mixture import check_n
from permmix.spaces import Space

# Numbers of cells worth trying: every small one, then steps of 8%, across which the best bound barely moves.
_CELLS = np.unique(np.round(1.08 ** np.arange(400))).astype(np.int64).tolist()


def upper_bounds(space: Space, n: int | None = None) -> dict[str, float]:
    """Every bound that applies to mixtures of at most n items, or of any number, by name."""
    bounds = {
        "spectral": spectral_bound(space, n),
        "series": series_bound(space, n),
        "diameter": diameter_bound(space),
    }
    if n is not None:
        bounds["permutations"] = permutation_bound(n)
        bounds["truncated"] = truncated_bound(space, n)
        value, cells = covering_bound(space, n)
        bounds[f"covering by {cells} cell{'s' * (cells > 1)}"] = value
    if n == 2:
        bounds["two items"] = up(math.log1p(geometry_for(space).whole.filled[0][0, 0] ** 2))
    return bounds


def eigenvalue_caps(space: Space) -> Floats:
    """Lower bounds on log(1 − λ) for λ₂, λ₃, … of any mixture. The last holds for all later ones too."""
    return geometry_for(space).whole.log_gaps[0].copy()


def spectral_bound(space: Space, n: int | None = None) -> float:
    """Eq. 16 over the class, for at most n items or any number: Theorem 1.3 with numbers in it."""
    return up(_caps(space, n).spectral[0])


def series_bound(space: Space, n: int | None = None) -> float:
    """From the expansion of χ² by degree, for at most n items or any number. It suits small classes only."""
    return up(_caps(space, n).series[0])


def diameter_bound(space: Space) -> float:
    """C(D₁ + 1), at any n: the earlier bound that Theorem 1.3 improves on."""
    geometry = geometry_for(space)
    if geometry.only_member is not None:
        return 0.0
    return up(geometry.whole.traces[0] * (geometry.partition(1).upper + 1))


def permutation_bound(n: int) -> float:
    """log(nⁿ/n!), for any n laws."""
    n = check_n(n)
    return up(-float(log_even_peak(n, n)))


def truncated_bound(space: Space, n: int) -> float:
    """`spectral_bound` for at most n items, where no eigenvalue can add much more than log n."""
    return up(_caps(space, n).truncated(check_n(n))[0])


def covering_bound(space: Space, n: int) -> tuple[float, int]:
    """Theorem 1.7 at the best number of cells found, and that number.

    The exact cost of the cell counts stands in for Stirling's bound on it.
    """
    geometry, n = geometry_for(space), check_n(n)

    def bound(at: int) -> tuple[float, int]:
        within, cells = _within_cells(geometry, _CELLS[at])
        return up(within - float(log_even_peak(n, min(cells, n)))), cells

    guesses = [1] if geometry.only_member is not None else geometry.cell_guesses(n)
    best = min(np.searchsorted(_CELLS, np.minimum(guesses, n)).tolist(), key=bound)
    for direction in (1, -1):  # walk until two steps in a row gain nothing
        at = best + direction
        while 0 <= at < len(_CELLS) and abs(at - best) <= 2 and _CELLS[at] < n:
            best = min(best, at, key=bound)
            at += direction
    return min(bound(0), bound(best))


def _caps(space: Space, n: int | None) -> Caps:
    whole = geometry_for(space).whole
    return whole if n is None else whole.of_items(check_n(n))


@lru_cache(maxsize=16384)
def _within_cells(geometry: Geometry, most: int) -> tuple[float, int]:
    caps = geometry.whole if most == 1 or geometry.only_member is not None else geometry.caps(most)
    return caps.copies * float(np.minimum(caps.spectral, caps.series).sum()), caps.cells
