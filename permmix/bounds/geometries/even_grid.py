"""Step 28: a lower bound in closed form, for a class whose witness would have too many atoms to list."""

from dataclasses import dataclass

import numpy as np

from permmix._numerics.stirling import log_poisson_peak
from permmix._numerics.types import Floats
from permmix.bounds.rounding import round_down

# Search heuristic: spacings to try, on the natural scale. From about 16 on, no item is ever confused.
SPACINGS = np.geomspace(3, 20, 400)


@dataclass(frozen=True)
class EvenGrid:
    """`count` items at each of `atoms` points of a cubic lattice, which reach `value`."""

    value: float
    spacing: float
    atoms: int
    count: int


def best_even_grid(room: Floats, affinities: Floats, n: int, dim: int = 1, normal: bool = False) -> EvenGrid:
    """The best lattice with at most n items.

    For each of `SPACINGS`, the class has `room` for so many points, and `affinities` bounds ∫√(fg) for
    two neighbours. `normal` says that the laws are normal, which sharpens the bound on their flows.
    """
    k = np.clip(np.floor(room), 1, n)
    leaving = off_diagonal_masses(affinities, dim, normal)
    usable = leaving < 1
    h = np.clip(np.round(0.5 / np.maximum(leaving, 1e-300)), 1, n // k)
    values = (
        log_poisson_peak(k * h) - k * log_poisson_peak(h) + k * h * np.log1p(-np.where(usable, leaving, 0))
    )
    at = int(np.where(usable, values, -np.inf).argmax())
    return EvenGrid(
        round_down(values[at]) if usable[at] else 0.0, float(SPACINGS[at]), int(k[at]), int(h[at])
    )


def off_diagonal_masses(affinities: Floats, dim: int, normal: bool) -> Floats:
    """For each of `SPACINGS`, the most that an atom of the lattice loses of its own posterior."""
    with np.errstate(over="ignore"):
        masses = np.expm1(dim * np.log1p(2 * affinities / (1 - affinities))) / 2
    return masses * (np.sqrt(2 * np.pi) / SPACINGS) if normal else masses
