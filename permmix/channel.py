"""The finite table that every family reduces to: what each atom puts on each quadrature node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from permmix._numerics.types import Floats, Ints


@dataclass(frozen=True)
class Patch:
    """A block of a channel's table: some nodes, and the atoms whose mass there is not negligible.

    Atom `atoms[a]` puts mass exp(base[q] + ratios[q, a]) on node q. The two are kept apart because
    their sum would round away the difference between near-duplicate atoms.
    """

    atoms: Ints
    base: Floats
    ratios: Floats


@dataclass(frozen=True)
class Channel:
    """A mixture's laws discretised on quadrature nodes, as a sparse table of masses.

    Attributes
    ----------
    patches : tuple of Patch
        The blocks of the table. No two share a node.
    counts : numpy.ndarray
        The counts of the mixture for which the nodes are fine enough.
    error : float
        The flows' relative error where quadrature measured it, and 0 for a fixed rule with 12 digits.
    flows, factor : numpy.ndarray, optional
        The results of `log_flows` and `centred_factor`, if known already. With both, no patch is needed.
    """

    patches: tuple[Patch, ...]
    counts: Ints
    error: float = 0.0
    flows: Floats | None = None
    factor: Floats | None = None

    @cached_property
    def nodes(self) -> int:
        """The number of nodes."""
        return sum(len(patch.base) for patch in self.patches)

    def log_masses(self) -> Floats:
        """The whole table, nodes by atoms."""
        if not self.patches:
            raise ValueError("a product grid's channel has flows but no nodes: ask for a rough one")
        table = np.full((self.nodes, len(self.counts)), -np.inf)
        start = 0
        for patch in self.patches:
            table[start : start + len(patch.base), patch.atoms] = patch.base[:, None] + patch.ratios
            start += len(patch.base)
        return table


def log_normaliser(log_weights: Floats) -> Floats:
    """Each row's log-sum-exp, as a column. SciPy's has an overhead that small tables feel."""
    top = log_weights.max(axis=1, keepdims=True)
    return top + np.log(np.exp(log_weights - top).sum(axis=1, keepdims=True))
