"""What a name in a table stands for, and the direction in which it is safe to round."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, get_args

import pyarrow as pa

from sweeps.analysis.columns import POINT_COLUMNS, check_column, measure_of, setting_columns
from sweeps.export.rounding import MAX_DIGITS, Direction

# Upper bounds whose names do not say so.
_UPPER_BOUNDS = ("partition_diameters", "ceiling")


@dataclass(frozen=True)
class Quantity:
    """One thing to export, which may take several columns of the table.

    Attributes
    ----------
    name : str
        The name that was asked for.
    form : str
        "bracket" for `name_lower` and `name_upper`, "estimate" for `name` and `name_error`, "label" for
        a column that says which point a row is, and "plain" for any other.
    direction : str
        The safe direction in which to round it.
    proof_column : str or None
        The column that says whether it is proven, if it is a bound that has one.
    """

    name: str
    form: Literal["bracket", "estimate", "label", "plain"]
    direction: Direction = "nearest"
    proof_column: str | None = None


def find_quantities(
    table: pa.Table, names: Sequence[str], rounding: Mapping[str, Direction] | None
) -> list[Quantity]:
    """The quantity behind each name. `rounding` overrides the directions that the names imply."""
    names = [names] if isinstance(names, str) else list(names)
    if not names:
        raise ValueError("columns must name at least one column.")
    rounding = rounding or {}
    for name, direction in rounding.items():
        if name not in names or name not in table.column_names:
            raise ValueError(f"rounding names {name!r}, which is not one of the single columns to export.")
        if direction not in get_args(Direction):
            raise ValueError(f"rounding must be 'down', 'up' or 'nearest', not {direction!r}.")
    labels = {*setting_columns(table), *POINT_COLUMNS} - rounding.keys()
    return [_quantity(table, name, name in labels, rounding.get(name)) for name in names]


def check_digits(digits: Any) -> int:
    if isinstance(digits, bool) or not isinstance(digits, Integral) or not 1 <= int(digits) <= MAX_DIGITS:
        raise ValueError(f"digits must be a whole number from 1 to {MAX_DIGITS}, not {digits!r}.")
    return int(digits)


def cells(table: pa.Table, name: str | None) -> list[Any]:
    """A column's values, or None for each row if there is no such column."""
    return table[name].to_pylist() if name in table.column_names else [None] * len(table)


def _quantity(table: pa.Table, name: str, is_label: bool, direction: Direction | None) -> Quantity:
    present = table.column_names
    if name not in present and f"{name}_lower" in present and f"{name}_upper" in present:
        return Quantity(name, "bracket", proof_column=f"{name}_proven")
    check_column(table, name)
    if is_label:
        return Quantity(name, "label")
    direction = direction or safe_direction(name)
    if f"{name}_error" in present:
        return Quantity(name, "estimate", direction)
    return Quantity(name, "plain", direction, _proof_column(table, name))


def safe_direction(name: str) -> Direction:
    """The direction in which a column of this name can be rounded and stay true."""
    words = re.findall(r"[a-z]+", name.lower())
    if words[-1:] == ["error"] or name in _UPPER_BOUNDS:
        return "up"
    # The last such word decides, as in `lower_tail_upper`.
    for word in reversed(words):
        if word in ("lower", "floor"):
            return "down"
        if word == "upper":
            return "up"
    return "up" if "bound" in words else "nearest"


def _proof_column(table: pa.Table, name: str) -> str | None:
    stem, _, end = name.rpartition("_")
    if end in ("lower", "upper"):
        return f"{stem}_proven"
    is_class_bound = measure_of(table, name) == "bounds" and safe_direction(name) != "nearest"
    return "worst_proven" if is_class_bound else None
