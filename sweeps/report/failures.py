"""Failed points grouped by their cause, and the ranges that a set of points covers."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.analysis.columns import failed_rows, setting_columns, varied_settings
from sweeps.report.text import cell, span

_MAX_VALUES_LISTED = 6  # of one setting; a display limit
_NUMBER = re.compile(r"0x[0-9a-f]+|(?<![\w.])-?(\d[\d,]*(\.\d*)?|\.\d+)(e[-+]?\d+)?")
_PLACE = re.compile(r"\([^()]*, line \d+\)")


class Cause(NamedTuple):
    """Failures whose messages differ only in their numbers."""

    example: str
    points: int
    ranges: str


def failure_causes(table: pa.Table) -> list[Cause]:
    """The causes of a table's failures, the commonest first."""
    failed = table.select([*setting_columns(table), "size", "n", "failure"]).filter(failed_rows(table))
    messages = failed["failure"].unique()
    codes: dict[tuple[str, ...], int] = {}
    cause_of_message = [codes.setdefault(_cause(message), len(codes)) for message in messages.to_pylist()]
    cause_of_row = np.array(cause_of_message, dtype=int)[pc.index_in(failed["failure"], messages).to_numpy()]
    counts, rows = np.bincount(cause_of_row), np.argsort(cause_of_row, kind="stable")
    varied = varied_settings(table)
    parts = [failed.take(part) for part in np.split(rows, np.cumsum(counts)[:-1]) if len(part)]
    causes = [Cause(part["failure"][0].as_py(), len(part), ranges(part, varied)) for part in parts]
    return sorted(causes, key=lambda cause: -cause.points)


def ranges(points: pa.Table, settings: list[str]) -> str:
    """Where some points lie, such as "size 1 to 4; n 100; design uniform, two_point"."""
    parts = [f"{name} {span(points[name])}" for name in ("size", "n")]
    for name in settings:
        if values := points[name].unique().drop_null().to_pylist():
            others = len(values) - _MAX_VALUES_LISTED
            listed = ", ".join(map(cell, values[:_MAX_VALUES_LISTED]))
            parts.append(f"{name} {listed}" + (f" and {others:,} more" if others > 0 else ""))
    return "; ".join(parts)


def _cause(message: str) -> tuple[str, ...]:
    """A message without its numbers, and the lines of code that it names."""
    return _NUMBER.sub("#", message), *_PLACE.findall(message)
