"""The Rényi partition diameters of a class, or of a finite set of laws."""

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range
from permmix._numerics.point_sets import farthest_first
from permmix._numerics.types import Ints
from permmix.bounds.cells import Partition, best_runs, least_diameter
from permmix.bounds.geometries import geometry_for, has_proofs
from permmix.bounds.rounding import round_down, round_up
from permmix.mixture import MAX_N, Mixture
from permmix.spaces import Space


def partition_diameter(space: Space | Mixture, k: int) -> Partition:
    """Bound D_k: the least that the largest Rényi-½ diameter among k cells of a class can be.

    Parameters
    ----------
    space : Interval, Ball, Simplex or Mixture
        The laws to partition. A Mixture stands for the finite set of its atoms.
    k : int
        The number of cells.

    Returns
    -------
    Partition
        On an interval of a built-in family, and on a finite set of its scalars, the two ends differ by
        rounding alone.

    References
    ----------
    Equation 13 of arXiv:2509.12584; steps 1, 15, 16 and 20 of docs/proofs.md.

    Examples
    --------
    >>> round(pm.partition_diameter(pm.Interval(pm.Poisson(), 4, 64), 3).upper, 6)
    4.0
    """
    check_range("k", k, 1, MAX_N, whole=True)
    if isinstance(space, Mixture):
        return _of_atoms(space, int(k))
    geometry = geometry_for(space)
    if geometry.only_member is not None:
        return Partition(0.0, 0.0, cell_of=lambda atoms: np.zeros(len(np.asarray(atoms)), np.int64))
    return geometry.partition(int(k))


def _of_atoms(mixture: Mixture, k: int) -> Partition:
    """Step 1 for a finite set: the better of runs and of cells around members chosen farthest first."""
    mixture.check_size()
    family, members = mixture.family, mixture.distinct.atoms
    renyi = family.pairwise_renyi(members)
    renyi = np.maximum(renyi, renyi.T)
    np.fill_diagonal(renyi, 0)
    centres, _ = farthest_first(lambda a: renyi[a], k)
    labels = renyi[centres].argmin(axis=0)
    upper = renyi[labels[:, None] == labels].max()
    level, starts = best_runs(renyi, k)
    if level <= upper:
        upper, labels = level, np.searchsorted(starts, np.arange(len(members)), "right") - 1
    lower = least_diameter(renyi, k)

    def cell_of(atoms: ArrayLike) -> Ints:
        both = Mixture(family, np.concatenate([members, family.check_atoms(atoms)]))
        if len(both.distinct.atoms) > len(members):
            raise ValueError("atoms must be among those of the mixture that was partitioned")
        return labels[both.labels[len(members) :]]

    return Partition(
        round_down(lower, 1e-12),
        round_up(upper, 1e-12) if upper else 0.0,
        has_proofs(family),
        cell_of=cell_of,
    )
