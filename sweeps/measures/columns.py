"""From what a measure returns to typed columns."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from permmix.results import Bracket, Estimate

# A stored row's own fields. The underscore keeps them apart from any measure's columns.
SIZE, N, FAILURE = "_size", "_n", "_failure"
SCALARS = {float: pa.float64(), int: pa.int64(), bool: pa.bool_(), str: pa.string(), type(None): pa.null()}
MAX_MESSAGE_LENGTH = 2000  # characters of a failure's message that are stored


class Rows:
    """One measure's results in a batch, grouped by their types so that no row's types change another's."""

    def __init__(self) -> None:
        self._groups: dict[tuple[tuple[str, pa.DataType], ...], list[tuple[Any, ...]]] = {}

    def add(self, size: float, n: int, returned: Any) -> None:
        """Add what a measure returned. If a table cannot hold it, add nothing and raise a TypeError."""
        columns = _flatten(returned)
        types = tuple((name, _type(name, value)) for name, value in columns.items())
        self._groups.setdefault(types, []).append((size, n, None, *columns.values()))

    def add_failure(self, size: float, n: int, message: str) -> None:
        """Record that the measure failed at a point."""
        text = message.encode(errors="replace").decode()[:MAX_MESSAGE_LENGTH]
        self._groups.setdefault((), []).append((size, n, text))

    def tables(self) -> list[pa.Table]:
        """The rows, as one table for each set of types."""
        own = [(SIZE, pa.float64()), (N, pa.int64()), (FAILURE, pa.string())]
        tables = []
        for types, rows in self._groups.items():
            columns = [list(column) for column in zip(*rows, strict=True)]
            tables.append(pa.table(columns, schema=pa.schema([*own, *types])))
        return tables


def _flatten(returned: Any) -> dict[str, Any]:
    """A measure's dict as columns of plain values."""
    if not isinstance(returned, Mapping):
        raise TypeError(f"a measure must return a dict of columns, not {type(returned).__name__}")
    columns: dict[str, Any] = {}
    for name, value in returned.items():
        if not isinstance(name, str) or not name or name[0] == "_" or not name.isprintable():
            raise TypeError(f"a column's name must be text that does not start with '_', not {name!r}")
        for suffix, part in _by_suffix(value).items():
            if name + suffix in columns:
                raise TypeError(f"the column {name + suffix!r} is returned twice")
            columns[name + suffix] = _plain(part)
    return columns


def _by_suffix(value: Any) -> dict[str, Any]:
    """The columns that one value takes, by the suffix of their names."""
    if isinstance(value, Estimate):
        # Multiplying by 1.0 makes floats of a number and of an array alike.
        numbers = {"": value.value * 1.0, "_error": value.error * 1.0}
        return numbers | {"_kind": value.kind, "_method": value.method}
    if isinstance(value, Bracket):
        return {"_lower": float(value.lower), "_upper": float(value.upper), "_proven": value.proven}
    return {"": value}


def _plain(value: Any) -> Any:
    """A copy made of Python's own types, which later changes to the original cannot reach."""
    if hasattr(value, "tolist"):
        match getattr(getattr(value, "dtype", None), "kind", ""):
            case "f":
                return value.astype(float).tolist()
            case "O":
                return _plain(value.tolist())
            case "m" | "M":
                return value  # to be refused, since a time would lose its unit
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def _type(name: str, value: Any) -> pa.DataType:
    """The Arrow type of a plain value. Raises a TypeError if a column cannot hold it."""
    kind = type(value)
    # Text and large integers can fail to convert, so Arrow must try them.
    if kind in (float, bool, type(None)) or (kind is int and abs(value) < 2**63):
        return SCALARS[kind]
    try:
        whole = inner = pa.scalar(value).type if isinstance(value, list | str | int | float) else None
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise TypeError(f"the column {name!r} cannot be stored: {error}") from None
    while isinstance(inner, pa.ListType):
        inner = inner.value_type
    if inner is None or inner not in SCALARS.values():
        raise TypeError(
            f"the column {name!r} holds {value!r:.60}; "
            "use real numbers, booleans, text, None, lists or arrays of these, an Estimate or a Bracket"
        )
    return whole
