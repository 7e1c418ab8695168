"""The role of each column of a result table, and its values as numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from permmix._numerics.types import Floats

# Keys of a column's metadata.
_ROLE, _MEASURE = b"permmix.role", b"permmix.measure"
_POINT_COLUMNS = ("size", "scaled_size", "n")
_STATUS_COLUMNS = ("status", "failure")


def setting_columns(table: pa.Table) -> list[str]:
    """The columns that hold a sweep's settings: the family, the design, the seed and their options.

    A table records which these are. One that has lost the record, as in pandas, or that is older than it,
    has them before `status`. If that column is gone too, they are known by name.
    """
    names = table.column_names
    if recorded := [field.name for field in table.schema if (field.metadata or {}).get(_ROLE) == b"setting"]:
        settings = recorded
    elif "status" in names:
        settings = names[: names.index("status")]
    else:
        settings = [name for name in names if name.partition("_")[0] in ("family", "design", "seed")]
    return [name for name in settings if name not in _POINT_COLUMNS]


def family_columns(table: pa.Table) -> list[str]:
    """The settings that name the family and give its options."""
    return [name for name in setting_columns(table) if name.partition("_")[0] == "family"]


def result_columns(table: pa.Table) -> list[str]:
    """The columns that measures returned."""
    others = {*setting_columns(table), *_POINT_COLUMNS, *_STATUS_COLUMNS}
    return [name for name in table.column_names if name not in others]


def measure_of(table: pa.Table, name: str) -> str | None:
    """The measure that returned a column, or None if the table does not record it."""
    measure = (table.schema.field(name).metadata or {}).get(_MEASURE)
    return None if measure is None else measure.decode()


def size_column(table: pa.Table) -> str:
    """The column to draw on the size axis: c if the sweep's sizes are c times a function of n."""
    return "scaled_size" if np.isfinite(numbers(table, "scaled_size")).any() else "size"


def column_type(table: pa.Table, name: str) -> pa.DataType:
    """A column's type, which is the null type if the column is absent."""
    return table[name].type if name in table.column_names else pa.null()


def is_numeric(table: pa.Table, name: str) -> bool:
    kind = column_type(table, name)
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def numbers(table: pa.Table, name: str) -> Floats:
    """A column as floats: NaN where it is null or infinite, and throughout if it is absent or not numeric."""
    if not is_numeric(table, name):
        return np.full(len(table), np.nan)
    values = table[name].to_numpy().astype(float)
    return np.where(np.isfinite(values), values, np.nan)


def list_entries(table: pa.Table, name: str, index: int) -> Floats:
    """One place in a column of lists, as floats: NaN where the list is too short."""
    if not pa.types.is_list(column_type(table, name)):
        return np.full(len(table), np.nan)
    lists = table[name]
    long_enough = pc.if_else(pc.greater(pc.list_value_length(lists), index), lists, None)
    return numbers(pa.table({name: pc.list_element(long_enough, index)}), name)


def list_lengths(table: pa.Table, name: str) -> Floats:
    """The lengths in a column of lists: NaN where there is no list."""
    if not pa.types.is_list(column_type(table, name)):
        return np.full(len(table), np.nan)
    return pc.list_value_length(table[name]).to_numpy().astype(float)


def count_failures(table: pa.Table) -> int:
    return len(table) - table["failure"].null_count
