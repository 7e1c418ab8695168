"""The n parameters of a permutation mixture, as atoms and counts."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range, finite_array, require
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel
from permmix.families import Family, ScalarFamily

MAX_N = 10**13
MAX_ATOMS = 2000  # distinct ones, for anything that builds an atoms-by-atoms matrix


def check_n(n: int) -> int:
    """A number of items for a class, which may be written 1e6."""
    check_range("n", n, 2, MAX_N, whole=True)
    return int(n)


class Mixture:
    """`counts[a]` parameters equal to `atoms[a]`, in a family. Counts default to 1."""

    def __init__(self, family: Family, atoms: ArrayLike, counts: ArrayLike | None = None) -> None:
        if not isinstance(family, Family):
            raise TypeError(f"family must be an instance such as Gaussian() or Poisson(), not {family!r}")
        self.family: Family = family
        self.atoms: Floats = family.check_atoms(atoms)
        if len(self.atoms) == 0:
            raise ValueError("atoms is empty: a mixture needs at least one")
        given = np.ones(len(self.atoms)) if counts is None else finite_array(counts, "counts")
        if given.shape != (len(self.atoms),):
            raise ValueError(f"counts has shape {given.shape}, but there are {len(self.atoms)} atoms")
        require((given >= 1) & (given == np.round(given)), given, "counts must be positive whole numbers")
        if given.sum() > MAX_N:
            raise ValueError(f"counts sum to {given.sum():g}, past the limit of n = {MAX_N:g}")
        self.counts: Ints = given.astype(np.int64)
        self.atoms.flags.writeable = self.counts.flags.writeable = False

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, name):  # What has been worked out from it would go stale.
            raise AttributeError(f"a Mixture's {name} cannot be changed: make a new Mixture")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        atoms, counts = (np.array2string(a, separator=", ", threshold=20) for a in (self.atoms, self.counts))
        return f"Mixture({self.family!r}, {atoms}, counts={counts})"

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def on_a_line(self) -> bool:
        """Whether the likelihood ratios are known to be monotone in the atoms."""
        return self.atoms.ndim == 1 and isinstance(self.family, ScalarFamily)

    @cached_property
    def labels(self) -> Ints:
        """Each atom's place in `distinct`."""
        return np.unique(self.atoms, axis=0 if self.atoms.ndim > 1 else None, return_inverse=True)[1].ravel()

    @cached_property
    def distinct(self) -> "Mixture":
        """The same mixture with its atoms sorted and equal ones joined."""
        atoms = np.empty((self.labels.max() + 1, *self.atoms.shape[1:]))
        atoms[self.labels] = self.atoms
        return Mixture(self.family, atoms, np.bincount(self.labels, self.counts))

    def channel(self, rough: bool = False) -> Channel:
        """The finite table for the atoms of `distinct`."""
        self.check_size()
        return self.family.channel(self.distinct.atoms, self.distinct.counts, rough)

    def check_size(self) -> None:
        if (k := len(self.distinct.atoms)) > MAX_ATOMS:
            raise ValueError(f"{k} distinct atoms are past the limit of {MAX_ATOMS}: round them to a grid")
