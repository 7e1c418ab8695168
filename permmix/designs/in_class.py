"""Designs that place n parameters in any class. Positions are on the family's natural scale."""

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
    """Half of the parameters at each end, or at each of a farthest pair."""

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, space.even_points(2), n)


@dataclass(frozen=True)
class Uniform(Design):
    """`atoms` evenly spaced values, or n if that is fewer."""

    atoms: int = 64

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, space.even_points(min(int(self.atoms), n)), n)


@dataclass(frozen=True)
class Clusters(Design):
    """`clusters` evenly spaced groups of `atoms` values, whose widths add up to `fill` of the class's."""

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
        return _share(
            space, np.concatenate((1 - width) * space.even_points(groups)[:, None] + width * inside), n
        )


@dataclass(frozen=True)
class Signals(Design):
    """This many `signals` at the edge of the class, and the rest at its null member."""

    signals: int = 1

    def __post_init__(self) -> None:
        check_range("signals", self.signals, 1, MAX_N, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        if self.signals >= n:
            raise ValueError(f"signals must be fewer than n = {n}, not {self.signals}")
        return Mixture(space.family, space.null_and_signal(), [n - self.signals, self.signals])


@dataclass(frozen=True)
class Sparse(Design):
    """n^`exponent` signals."""

    exponent: float = 0.5

    def __post_init__(self) -> None:
        check_range("exponent", self.exponent, 0, 1)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return Signals(min(round(n**self.exponent), n - 1)).place(space, n, rng)


@dataclass(frozen=True)
class Random(Design):
    """`atoms` values, or n if that is fewer, drawn uniformly."""

    atoms: int = 16

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, space.random_points(min(int(self.atoms), n), rng), n)


@dataclass(frozen=True)
class Worst(Design):
    """The witness of `worst_case`. Eq. 17 is a maximum over m ≤ n, so it may have fewer than n items."""

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return worst_case(space, n).witness


@dataclass(frozen=True)
class Fixed(Design):
    """These atoms and counts, which must be n members of the class."""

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


def _share(space: Space, points: Floats, n: int) -> Mixture:
    return Mixture(space.family, space.from_unit(points), even_counts(n, len(points)))
