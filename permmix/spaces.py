"""Classes of laws, the paper's 𝒫.

A design places points in a standard shape, such as [0, 1] or the unit ball, and the class's `from_unit` maps
them to its members. So one design serves every class.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range
from permmix._numerics.point_sets import random_in_ball, spread_in_ball, spread_in_simplex
from permmix._numerics.types import Floats, Ints
from permmix.families import Categorical, Family, Gaussian, ScalarFamily, ScipyFamily
from permmix.mixture import Mixture

MAX_DIM = 1000  # a stated limit, on dimensions and on categories


@dataclass(frozen=True)
class Interval:
    """The members of a scalar family with low ≤ θ ≤ high.

    Parameters
    ----------
    family : ScalarFamily or ScipyFamily
        A family with one real parameter, such as `Poisson()`.
    low, high : float
        The ends, which are members.

    References
    ----------
    Cases 1 to 3 of Corollary 1.6 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.Interval(pm.Poisson(), 0, 16).from_unit(np.array([0, 0.5, 1])).tolist()
    [0.0, 4.0, 16.0]
    """

    family: ScalarFamily | ScipyFamily
    low: float
    high: float

    def __post_init__(self) -> None:
        if not isinstance(self.family, ScalarFamily | ScipyFamily):
            raise TypeError(
                f"family must be a scalar one such as Gaussian() or Poisson(), not {self.family!r}"
            )
        if np.ndim(self.low) or np.ndim(self.high):
            raise ValueError("an interval's ends must be numbers: for vector means use Ball")
        low, high = self.family.check_atoms([self.low, self.high])
        if low > high:
            raise ValueError(f"an interval needs low ≤ high, not low={low} and high={high}")
        object.__setattr__(self, "low", float(low))
        object.__setattr__(self, "high", float(high))

    def from_unit(self, fractions: Floats) -> Floats:
        """The atoms these fractions of the way from low to high, on the family's natural scale."""
        start, end = self.family.to_natural([self.low, self.high])
        inner = np.clip(self.family.from_natural(start + fractions * (end - start)), self.low, self.high)
        return np.where(fractions <= 0, self.low, np.where(fractions >= 1, self.high, inner))

    def even_points(self, k: int) -> Floats:
        """Return k evenly spread points of [0, 1], for `from_unit`. Two are a farthest pair."""
        return np.linspace(0, 1, k)

    def random_points(self, k: int, rng: np.random.Generator) -> Floats:
        """Return k points of [0, 1] drawn with `rng`, for `from_unit`."""
        return np.sort(rng.random(k))

    def null_and_signal(self) -> Floats:
        """Return two atoms: the member nearest to no effect (mean 0, rate 0 or scale 1), and an end."""
        null = float(np.clip(self.family.from_natural(0.0), self.low, self.high))
        return np.array([null, self.high if null < self.high else self.low])

    def contains(self, atoms: Floats) -> bool:
        """Return whether all of `atoms`, which must be valid for the family, are members."""
        return atoms.ndim == 1 and bool(self.low <= atoms.min() and atoms.max() <= self.high)


@dataclass(frozen=True)
class Ball:
    """The laws N(θ, I) whose mean θ lies in a ball around the origin.

    Parameters
    ----------
    dim : int
        The dimension, from 1 to 1000.
    radius : float
        The largest ‖θ‖.

    References
    ----------
    Case 4 of Corollary 1.6 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.Ball(2, 5).contains(np.array([[3.0, 4.0]]))
    True
    """

    dim: int
    radius: float

    def __post_init__(self) -> None:
        check_range("dim", self.dim, 1, MAX_DIM, whole=True)
        check_range("radius", self.radius, 0, 1e14)
        object.__setattr__(self, "dim", int(self.dim))
        object.__setattr__(self, "radius", float(self.radius))

    @property
    def family(self) -> Gaussian:
        return Gaussian()

    def from_unit(self, points: Floats) -> Floats:
        """Return the atoms for these `points` of the unit ball."""
        return self.radius * points + 0.0  # adding 0 turns −0 into 0

    def even_points(self, k: int) -> Floats:
        """Return k evenly spread points of the unit ball, for `from_unit`. Two are a farthest pair."""
        return spread_in_ball(k, self.dim).copy()

    def random_points(self, k: int, rng: np.random.Generator) -> Floats:
        """Return k points of the unit ball drawn with `rng`, for `from_unit`."""
        return random_in_ball(k, self.dim, rng)

    def null_and_signal(self) -> Floats:
        """Return two atoms: a null member, and a signal at the edge of the class."""
        return np.outer([0, self.radius], np.eye(self.dim)[0])

    def contains(self, atoms: Floats) -> bool:
        """Return whether all of `atoms`, which must be valid for the family, are members."""
        return atoms.shape[1:] == (self.dim,) and bool(np.linalg.norm(atoms, axis=1).max() <= self.radius)


@dataclass(frozen=True)
class Simplex:
    """The categorical laws that give the first category a probability of at least `floor`.

    Parameters
    ----------
    categories : int
        Their number, from 2 to 1000.
    floor : float
        The least probability of the first category, from 0 to 1.

    References
    ----------
    Case 5 of Corollary 1.6 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.Simplex(3, 0.25).null_and_signal().tolist()
    [[1.0, 0.0, 0.0], [0.25, 0.75, 0.0]]
    """

    categories: int
    floor: float

    def __post_init__(self) -> None:
        check_range("categories", self.categories, 2, MAX_DIM, whole=True)
        check_range("floor", self.floor, 0, 1)
        object.__setattr__(self, "categories", int(self.categories))
        object.__setattr__(self, "floor", float(self.floor))

    @property
    def family(self) -> Categorical:
        return Categorical()

    def from_unit(self, points: Floats) -> Floats:
        """The floor, and the rest of the mass shared out as these probability vectors say."""
        return self.floor * np.eye(self.categories)[0] + (1 - self.floor) * points

    def even_points(self, k: int) -> Floats:
        """Return k evenly spread points of the unit simplex, for `from_unit`. Two are a farthest pair."""
        return spread_in_simplex(k, self.categories).copy()

    def random_points(self, k: int, rng: np.random.Generator) -> Floats:
        """Return k points of the unit simplex drawn with `rng`, for `from_unit`."""
        return rng.dirichlet(np.full(self.categories, 0.5), k)  # uniform in the Hellinger metric

    def null_and_signal(self) -> Floats:
        """Return two atoms: a null member, and a signal at the edge of the class."""
        return self.from_unit(np.eye(self.categories)[:2])

    def contains(self, atoms: Floats) -> bool:
        """Return whether all of `atoms`, which must be valid for the family, are members."""
        return atoms.shape[1:] == (self.categories,) and bool(atoms[:, 0].min() >= self.floor)


@dataclass(frozen=True, init=False)
class Finite:
    """A class of finitely many laws, from any family.

    Parameters
    ----------
    family : Family
        The family, such as `Categorical()` or `Poisson()`.
    atoms : array_like
        The members' parameters: from 1 to 2000 distinct ones. Their order and repeats do not matter.

    References
    ----------
    Definition 1.1 of arXiv:2509.12584.

    Examples
    --------
    Randomised response with three answers, each reported truly with probability 0.7:

    >>> space = pm.Finite(pm.Categorical(), 0.15 + 0.55 * np.eye(3))
    >>> round(pm.capacity(space).upper, 3)
    0.605
    """

    family: Family
    atoms: tuple[Any, ...]  # sorted and distinct, as tuples so that equal classes are equal

    def __init__(self, family: Family, atoms: ArrayLike) -> None:
        mixture = Mixture(family, atoms)
        mixture.check_size()
        members = mixture.distinct.atoms
        object.__setattr__(self, "family", family)
        rows = members.tolist()
        object.__setattr__(self, "atoms", tuple(rows if members.ndim == 1 else map(tuple, rows)))

    def __repr__(self) -> str:
        return f"Finite({self.family!r}, {np.array2string(self.members, separator=', ', threshold=20)})"

    @property
    def members(self) -> Floats:
        """The atoms as an array."""
        return np.array(self.atoms)

    @cached_property
    def divergences(self) -> Floats:
        """The Rényi divergence of order ½ between every two members."""
        renyi = self.family.pairwise_renyi(self.members) if len(self.atoms) > 1 else np.zeros((1, 1))
        renyi = np.maximum(renyi, renyi.T)
        np.fill_diagonal(renyi, 0)
        renyi.flags.writeable = False
        return renyi

    def from_unit(self, fractions: Floats) -> Floats:
        """Return the members these fractions of the way along a list that runs between a farthest pair."""
        k = len(self.atoms)
        return self.members[self._order[np.clip(fractions * k, 0, k - 1).astype(np.int64)]]

    def even_points(self, k: int) -> Floats:
        """Return k evenly spread points of [0, 1] for `from_unit`, but at most one for each member."""
        return np.linspace(0, 1, min(k, len(self.atoms)))

    def random_points(self, k: int, rng: np.random.Generator) -> Floats:
        """Return k points of [0, 1] drawn with `rng`, for `from_unit`."""
        return np.sort(rng.random(k))

    def null_and_signal(self) -> Floats:
        """Return two atoms, a farthest pair, as a null member and a signal."""
        return self.from_unit(np.array([0.0, 1.0]))

    def contains(self, atoms: Floats) -> bool:
        """Return whether all of `atoms`, which must be valid for the family, are members."""
        if atoms.shape[1:] != self.members.shape[1:]:
            return False
        return len(np.unique(np.concatenate([self.members, atoms]), axis=0)) == len(self.atoms)

    @cached_property
    def _order(self) -> Ints:
        if Mixture(self.family, self.members).on_a_line:
            return np.arange(len(self.atoms))
        first, last = np.unravel_index(self.divergences.argmax(), self.divergences.shape)
        distances = np.sqrt(np.minimum(self.divergences, 1e300))
        positions = distances[first] - distances[last]
        positions[[first, last]] = -np.inf, np.inf
        return np.argsort(positions, kind="stable")


Space = Interval | Ball | Simplex | Finite


def check_space(space: Space) -> None:
    if not isinstance(space, Space):
        raise TypeError(f"space must be a class of laws such as Interval(Poisson(), 0, 50), not {space!r}")
