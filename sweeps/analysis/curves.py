"""A table's rows, sorted into the groups and curves that are measured and drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from permmix._numerics.types import Floats


@dataclass(frozen=True)
class Group:
    """The rows that agree on `settings`."""

    settings: dict[str, Any]
    table: pa.Table
    varied: list[str]  # the settings that tell it from the other groups

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {x}" for key in self.varied if (x := self.settings[key]) is not None)

    @property
    def proven(self) -> bool:
        """False if any bracket rests on numerical evidence alone."""
        flagged = pa.types.is_boolean(column_type(self.table, "worst_proven"))
        return not flagged or pc.all(self.table["worst_proven"], min_count=0).as_py()


@dataclass(frozen=True)
class Curve:
    """A class's columns at one n, by ascending size. They are NaN where the point has no value."""

    n: int
    sizes: Floats
    lower: Floats
    upper: Floats
    any_n: Floats
    atoms: Floats


def setting_columns(table: pa.Table) -> list[str]:
    """The columns that say which point a row is, besides size and n."""
    names = table.column_names
    return [name for name in names[: names.index("status")] if name not in ("size", "n")]


def classes(table: pa.Table) -> list[Group]:
    """One group for each family and choice of its settings, which is all that the bounds depend on."""
    return _groups(table, [name for name in setting_columns(table) if name.split("_")[0] == "family"])


def cases(table: pa.Table) -> list[Group]:
    """One group for each choice of every setting but the seed."""
    return _groups(table, [name for name in setting_columns(table) if name != "seed"])


def curves(table: pa.Table) -> list[Curve]:
    """One class's curves, by ascending n. Designs and seeds repeat a point, and one copy is kept."""
    sizes, ns, lower = numbers(table, "size"), table["n"].to_numpy(), numbers(table, "worst_lower")
    atoms = np.full(len(table), np.nan)
    if pa.types.is_list(column_type(table, "witness_counts")):
        atoms = pc.list_value_length(table["witness_counts"]).to_numpy()
    columns = np.array([sizes, lower, numbers(table, "worst_upper"), numbers(table, "any_n_lower"), atoms])
    order = np.lexsort((np.isnan(lower), sizes, ns))
    order = order[(np.diff(sizes[order], prepend=0) != 0) | (np.diff(ns[order], prepend=0) != 0)]
    rows = np.split(order, np.flatnonzero(np.diff(ns[order])) + 1)
    return [Curve(int(ns[row[0]]), *columns[:, row]) for row in rows if len(row)]


def column_type(table: pa.Table, name: str) -> pa.DataType:
    return table[name].type if name in table.column_names else pa.null()


def numbers(table: pa.Table, name: str) -> Floats:
    """A column as floats: NaN where it is null or infinite, and throughout if it is absent or not numeric."""
    kind = column_type(table, name)
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return np.full(len(table), np.nan)
    values = table[name].to_numpy().astype(float)
    return np.where(np.isfinite(values), values, np.nan)


def largest(table: pa.Table, column: str, along: str) -> pa.Table:
    """For each value of `along`, ascending, the row in which `column` is largest."""
    order = np.lexsort((-np.nan_to_num(numbers(table, column), nan=-np.inf), numbers(table, along)))
    return table.take(order[np.unique(numbers(table, along)[order], return_index=True)[1]])


def spread(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` evenly spaced indices below `count`, which include the last."""
    return np.linspace(count - 1, 0, min(most, count)).round().astype(np.intp)[::-1]


def _groups(table: pa.Table, keys: list[str]) -> list[Group]:
    codes = [pc.index_in(table[key], table[key].unique()).to_numpy() for key in keys]
    varied = [key for key, code in zip(keys, codes, strict=True) if code.any()]
    member = np.zeros(len(table), dtype=np.int64)
    for code in codes:
        member = np.unique(member * len(table) + code, return_inverse=True)[1]
    groups = []
    for rows in np.split(np.argsort(member, kind="stable"), np.cumsum(np.bincount(member)))[:-1]:
        part = table if len(rows) == len(table) else table.take(rows)
        settings = {key: part[key][0].as_py() for key in keys}
        groups.append(Group(settings, part, varied))
    return groups
