"""The Rényi partition diameters of a class, or of a finite set of laws."""

import numpy as np

from permmix._numerics.checks import check_range
from permmix.bounds.cells import Partition
from permmix.bounds.geometries import geometry_for
from permmix.mixture import MAX_N, Mixture
from permmix.spaces import Finite, Space


def partition_diameter(space: Space | Mixture, k: int) -> Partition:
    """Bound D_k: the least that the largest Rényi-½ diameter among k cells of a class can be.

    Parameters
    ----------
    space : Interval, Ball, Simplex, Finite or Mixture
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
        return geometry_for(Finite(space.family, space.atoms)).partition(int(k))
    geometry = geometry_for(space)
    if geometry.only_member is not None:
        return Partition(0.0, 0.0, cell_of=lambda atoms: np.zeros(len(np.asarray(atoms)), np.int64))
    return geometry.partition(int(k))
