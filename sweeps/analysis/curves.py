"""A table's columns as functions of the size, at each n."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from permmix._numerics.types import Floats
from sweeps.analysis.columns import list_lengths, numbers, size_column


@dataclass(frozen=True)
class Curve:
    """The bounds on one family's worst case at one n, by ascending size. A missing value is NaN.

    Attributes
    ----------
    n : int
        The number of observations.
    sizes : ndarray
        The true sizes of the class.
    lower, upper : ndarray
        The bracket on the worst case at this n.
    any_n : ndarray
        The lower bound on the worst case over all n.
    atoms : ndarray
        The number of atoms in the witness.
    size_factor : float
        `size` over `scaled_size` at this n. It is 1 unless the sweep's sizes scale with n.
    """

    n: int
    sizes: Floats
    lower: Floats
    upper: Floats
    any_n: Floats
    atoms: Floats
    size_factor: float = 1.0


def curves(
    table: pa.Table, column: str = "worst_lower", bound: str = "worst_upper", counts: str = "witness_counts"
) -> list[Curve]:
    """One family's curves, by ascending n, from the columns of their two ends and the witness's counts.

    Designs and seeds repeat a point, and one copy is kept.
    """
    if not len(table):
        return []
    sizes, ns = numbers(table, "size"), table["n"].to_numpy()
    lower, upper = numbers(table, column), numbers(table, bound)
    any_n, atoms = numbers(table, "any_n_lower"), list_lengths(table, counts)
    factors = sizes / numbers(table, size_column(table))
    order = np.lexsort((np.isnan(lower), sizes, ns))  # among copies, one with a value comes first
    is_new_point = np.append(True, (np.diff(sizes[order]) != 0) | (np.diff(ns[order]) != 0))
    order = order[is_new_point]
    return [
        Curve(
            n=int(ns[rows[0]]),
            sizes=sizes[rows],
            lower=lower[rows],
            upper=upper[rows],
            any_n=any_n[rows],
            atoms=atoms[rows],
            size_factor=float(np.fmax.reduce(factors[rows])),
        )
        for rows in np.split(order, np.flatnonzero(np.diff(ns[order])) + 1)
    ]


def largest(table: pa.Table, column: str, along: str) -> pa.Table:
    """For each value of `along`, ascending, the row in which `column` is largest."""
    places, values = numbers(table, along), np.nan_to_num(numbers(table, column), nan=-np.inf)
    order = np.lexsort((-values, places))
    _, first_of_each = np.unique(places[order], return_index=True)
    return table.take(order[first_of_each])


def evenly_spaced(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` evenly spaced indices below `count`, which include the last."""
    return np.linspace(count - 1, 0, min(most, count)).round().astype(np.intp)[::-1]
