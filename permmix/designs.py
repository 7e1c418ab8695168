"""Ways to place n parameters in a class. A design's fields are its settings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from permmix.bounds import worst_case
from permmix.checks import check_range
from permmix.mixture import MAX_ATOMS, MAX_N, Mixture
from permmix.results import Floats, Ints
from permmix.spaces import Interval


@dataclass(frozen=True)
class Design(ABC):
    """Call one with a class and n to get a mixture. Positions are on the family's natural scale."""

    seeded: ClassVar[bool] = False

    def __call__(self, space: Interval, n: int, rng: np.random.Generator | int | None = None) -> Mixture:
        check_range("n", n, 2, MAX_N, whole=True)
        return self.place(space, int(n), np.random.default_rng(rng))

    @abstractmethod
    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture: ...


@dataclass(frozen=True)
class TwoPoint(Design):
    """Half of the parameters at each end."""

    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, np.array([0.0, 1.0]), n)


@dataclass(frozen=True)
class Uniform(Design):
    """`atoms` evenly spaced values, or n if that is fewer."""

    atoms: int = 64

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, np.linspace(0, 1, min(int(self.atoms), n)), n)


@dataclass(frozen=True)
class Clusters(Design):
    """`clusters` evenly spaced groups of `atoms` values, which together cover `fill` of the class."""

    clusters: int = 4
    atoms: int = 4
    fill: float = 0.1

    def __post_init__(self) -> None:
        check_range("clusters", self.clusters, 2, MAX_ATOMS, whole=True)
        check_range("atoms", self.atoms, 1, MAX_ATOMS // self.clusters, whole=True)
        check_range("fill", self.fill, 0, 1)

    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture:
        groups = min(int(self.clusters), n)
        inside = np.linspace(0, self.fill / groups, min(int(self.atoms), n // groups))
        return _share(space, (np.linspace(0, 1 - inside[-1], groups)[:, None] + inside).ravel(), n)


@dataclass(frozen=True)
class Sparse(Design):
    """n^`exponent` signals at the top of the class, and the rest at the member nearest 0."""

    exponent: float = 0.5

    def __post_init__(self) -> None:
        check_range("exponent", self.exponent, 0, 1)

    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture:
        signals = min(round(n**self.exponent), n - 1)
        null = min(max(0.0, space.low), space.high)
        return Mixture(
            space.family, [null, space.high if null < space.high else space.low], [n - signals, signals]
        )


@dataclass(frozen=True)
class Random(Design):
    """`atoms` values, or n if that is fewer, drawn uniformly."""

    atoms: int = 16
    seeded = True

    def __post_init__(self) -> None:
        check_range("atoms", self.atoms, 2, MAX_ATOMS, whole=True)

    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture:
        return _share(space, np.sort(rng.random(min(int(self.atoms), n))), n)


@dataclass(frozen=True)
class Worst(Design):
    """The witness of `worst_case`. Eq. 17 is a maximum over m ≤ n, so it may have fewer than n items."""

    def place(self, space: Interval, n: int, rng: np.random.Generator) -> Mixture:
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


def _share(space: Interval, fractions: Floats, n: int) -> Mixture:
    return Mixture(space.family, space.at(fractions), even_counts(n, len(fractions)))
