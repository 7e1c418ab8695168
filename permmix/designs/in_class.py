"""Designs that place n parameters in any space of laws. Positions are on the family's natural scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range
from permmix._numerics.types import Floats, Ints
from permmix.bounds import worst_case
from permmix.designs.base import Design
from permmix.mixture import MAX_ATOMS, MAX_N, Mixture
from permmix.spaces import Space


@dataclass(frozen=True)
class TwoPoint(Design):
    """Half of the parameters at each end of the space, or at each of a farthest pair.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> pm.designs.TwoPoint()(space, 100).atoms
    array([-2.,  2.])
    """

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _with_even_counts(space, space.even_points(2), n)


@dataclass(frozen=True)
class Uniform(Design):
    """Evenly spaced values with equal counts.

    Parameters
    ----------
    atoms : int
        The number of distinct values, or n if that is fewer.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> pm.designs.Uniform(atoms=5)(space, 100).atoms
    array([-2., -1.,  0.,  1.,  2.])
    """

    atoms: int = 64

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _with_even_counts(space, space.even_points(min(int(self.atoms), n)), n)


@dataclass(frozen=True)
class Clusters(Design):
    """Evenly spaced groups of close values, with equal counts.

    Parameters
    ----------
    clusters : int
        The number of groups.
    atoms : int
        The number of distinct values in each group.
    fill : float
        The groups' total width, as a share of the space's.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> pm.designs.Clusters(clusters=2, atoms=2, fill=0.1)(space, 100).atoms
    array([-2. , -1.8,  1.8,  2. ])
    """

    clusters: int = 4
    atoms: int = 4
    fill: float = 0.1

    def __post_init__(self) -> None:
        check_range("clusters", self.clusters, 2, MAX_ATOMS, whole=True)
        check_range("atoms", self.atoms, 1, MAX_ATOMS // self.clusters, whole=True)
        check_range("fill", self.fill, 0, 1)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        groups = min(int(self.clusters), n)
        inside = space.even_points(min(int(self.atoms), n // groups))
        width = self.fill / groups if len(inside) > 1 else 0.0
        origins = (1 - width) * space.even_points(groups)
        return _with_even_counts(space, np.concatenate(origins[:, None] + width * inside), n)


@dataclass(frozen=True)
class Signals(Design):
    """A fixed number of parameters at the edge of the space, and the rest at its null member.

    Parameters
    ----------
    signals : int
        How many are at the edge. It must be less than n.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> mix = pm.designs.Signals(signals=3)(space, 100)
    >>> mix.atoms, mix.counts
    (array([0., 2.]), array([97,  3]))
    """

    signals: int = 1

    def __post_init__(self) -> None:
        check_range("signals", self.signals, 1, MAX_N, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        if self.signals >= n:
            raise ValueError(f"signals must be fewer than n = {n}, not {self.signals}")
        return Mixture(space.family, space.null_and_signal(), [n - self.signals, self.signals])


@dataclass(frozen=True)
class Sparse(Design):
    """`Signals`, with a number of signals that grows as a power of n.

    Parameters
    ----------
    exponent : float
        From 0 to 1. There are n^exponent signals, rounded, and at most n − 1.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> pm.designs.Sparse(exponent=0.5)(space, 100).counts
    array([90, 10])
    """

    exponent: float = 0.5

    def __post_init__(self) -> None:
        check_range("exponent", self.exponent, 0, 1)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return Signals(min(round(n**self.exponent), n - 1)).place(space, n, rng)


@dataclass(frozen=True)
class Random(Design):
    """Values drawn uniformly from the space, with equal counts.

    Parameters
    ----------
    atoms : int
        The number of distinct values, or n if that is fewer.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> pm.designs.Random(atoms=4)(space, 100, rng=0).counts
    array([25, 25, 25, 25])
    """

    atoms: int = 16

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _with_even_counts(space, space.random_points(min(int(self.atoms), n), rng), n)


@dataclass(frozen=True)
class Worst(Design):
    """The mixture with the largest χ² that `worst_case` finds: its witness.

    The worst case is a maximum over every sample size up to n, so the witness may have fewer than n items.

    References
    ----------
    Equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -0.5, 0.5)
    >>> pm.designs.Worst()(space, 100).atoms
    array([-0.5,  0.5])
    """

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        witness = worst_case(space, n).witness
        if witness is None:
            raise ValueError(
                f"the witness for {space} at n = {n} would pass the limit of {MAX_ATOMS} atoms; "
                "worst_case still gives both ends of its bracket"
            )
        return witness


@dataclass(frozen=True)
class Fixed(Design):
    """Given parameters, checked to be n members of the space.

    Parameters
    ----------
    atoms : array_like
        The values.
    counts : array_like
        How many parameters have each value. They must sum to n.

    References
    ----------
    One choice of the laws P₁, …, Pₙ in the maximum of equation 17 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Poisson(), 0, 4)
    >>> pm.designs.Fixed([0.1, 2.5], [90, 10])(space, 100).counts
    array([90, 10])
    """

    atoms: ArrayLike
    counts: ArrayLike

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        mixture = Mixture(space.family, self.atoms, self.counts)
        if mixture.n != n or not space.contains(mixture.atoms):
            raise ValueError(f"these are not {n} members of {space!r}")
        return mixture


def even_counts(n: int, k: int) -> Ints:
    """k counts that sum to n and differ by at most 1, with the larger ones spread evenly."""
    return n // k + np.diff((np.arange(k + 1) * (n % k) + k // 2) // k)


def _with_even_counts(space: Space, points: Floats, n: int) -> Mixture:
    """n items shared evenly among points that are given in the space's unit coordinates."""
    return Mixture(space.family, space.from_unit(points), even_counts(n, len(points)))
