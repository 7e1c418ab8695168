"""Ways to place n parameters in a class. A design's fields are its settings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from permmix.bounds import worst_case
from permmix.checks import check_range
from permmix.mixture import MAX_ATOMS, MAX_N, Mixture
from permmix.results import Floats, Ints
from permmix.spaces import Space


@dataclass(frozen=True)
class Design(ABC):
    """Call one with a class and n to get a mixture. Positions are on the family's natural scale."""

    seeded: ClassVar[bool] = False

    def __call__(self, space: Space, n: int, rng: np.random.Generator | int | None = None) -> Mixture:
        check_range("n", n, 2, MAX_N, whole=True)
        return self.place(space, int(n), np.random.default_rng(rng))

    @abstractmethod
    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture: ...


@dataclass(frozen=True)
class TwoPoint(Design):
    """Half of the parameters at each end, or at each of a farthest pair."""

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, space.spread(2), n)


@dataclass(frozen=True)
class Uniform(Design):
    """`atoms` evenly spaced values, or n if that is fewer."""

    atoms: int = 64

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, space.spread(min(int(self.atoms), n)), n)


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
        inside = space.spread(min(int(self.atoms), n // groups))
        width = self.fill / groups if len(inside) > 1 else 0.0
        return _share(space, np.concatenate((1 - width) * space.spread(groups)[:, None] + width * inside), n)


@dataclass(frozen=True)
class Sparse(Design):
    """n^`exponent` signals at the edge of the class, and the rest at its null member."""

    exponent: float = 0.5

    def __post_init__(self) -> None:
        check_range("exponent", self.exponent, 0, 1)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        signals = min(round(n**self.exponent), n - 1)
        return Mixture(space.family, space.contrast(), [n - signals, signals])


@dataclass(frozen=True)
class Random(Design):
    """`atoms` values, or n if that is fewer, drawn uniformly."""

    atoms: int = 16
    seeded = True

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, space.scatter(min(int(self.atoms), n), rng), n)


@dataclass(frozen=True)
class Worst(Design):
    """The witness of `worst_case`. Eq. 17 is a maximum over m ≤ n, so it may have fewer than n items."""

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        return worst_case(space, n).witness


DESIGNS: dict[str, type[Design]] = {
    "two_point": TwoPoint,
    "uniform": Uniform,
    "clusters": Clusters,
    "sparse": Sparse,
    "random": Random,
    "worst": Worst,
}


def even_counts(n: int, k: int) -> Ints:
    """k counts that sum to n and differ by at most 1, with the larger ones spread evenly."""
    return n // k + np.diff((np.arange(k + 1) * (n % k) + k // 2) // k)


def _share(space: Space, points: Floats, n: int) -> Mixture:
    return Mixture(space.family, space.at(points), even_counts(n, len(points)))
