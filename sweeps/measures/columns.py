"""From what a measure returns to typed columns."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from permmix.results import Bracket, Estimate

# A stored row's own fields. The underscore keeps them apart from any measure's columns.
SIZE, N, FAILURE = "_size", "_n", "_failure"
SCALARS = {float: pa.float64(), int: pa.int64(), bool: pa.bool_(), str: pa.string(), type(None): pa.null()}


class Rows:
    """One measure's results. Rows are grouped by their types, so that none is coerced by a batch-mate."""

    def __init__(self) -> None:
        self._groups: dict[tuple[tuple[str, pa.DataType], ...], list[tuple[Any, ...]]] = {}

    def add(self, size: float, n: int, returned: Any) -> None:
        """Raises TypeError, and adds nothing, if a table cannot hold what was returned."""
        columns = _flatten(returned)
        types = tuple((name, _type(name, value)) for name, value in columns.items())
        self._groups.setdefault(types, []).append((size, n, None, *columns.values()))

    def add_failure(self, size: float, n: int, message: str) -> None:
        self._groups.setdefault((), []).append((size, n, message.encode(errors="replace").decode()[:2000]))

    def tables(self) -> list[pa.Table]:
        own = [(SIZE, pa.float64()), (N, pa.int64()), (FAILURE, pa.string())]
        return [
            pa.table(list(map(list, zip(*rows, strict=True))), schema=pa.schema([*own, *types]))
            for types, rows in self._groups.items()
        ]


def _flatten(returned: Any) -> dict[str, Any]:
    if not isinstance(returned, Mapping):
        raise TypeError(f"a measure must return a dict of columns, not {type(returned).__name__}")
    columns: dict[str, Any] = {}
    for name, value in returned.items():
        if not isinstance(name, str) or not name or name[0] == "_" or not name.isprintable():
            raise TypeError(f"a column's name must be text that does not start with '_', not {name!r}")
        if isinstance(value, Estimate):
            parts = {
                "": value.value * 1.0,
                "_error": value.error * 1.0,
                "_kind": value.kind,
                "_method": value.method,
            }
        elif isinstance(value, Bracket):
            parts = {"_lower": float(value.lower), "_upper": float(value.upper), "_proven": value.proven}
        else:
            parts = {"": value}
        for suffix, part in parts.items():
            if name + suffix in columns:
                raise TypeError(f"the column {name + suffix!r} is returned twice")
            columns[name + suffix] = _plain(part)
    return columns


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
    kind = type(value)
    if kind in SCALARS and kind is not str and (kind is not int or abs(value) < 2**63):
        return SCALARS[kind]
    try:
        found = inner = pa.scalar(value).type if isinstance(value, list | str | int | float) else None
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise TypeError(f"the column {name!r} cannot be stored: {error}") from None
    while isinstance(inner, pa.ListType):
        inner = inner.value_type
    if inner is None or inner not in SCALARS.values():
        raise TypeError(
            f"the column {name!r} holds {value!r:.60}; "
            "use real numbers, booleans, text, None, lists or arrays of these, an Estimate or a Bracket"
        )
    return found
