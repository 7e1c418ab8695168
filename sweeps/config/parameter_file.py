"""A user's own parameters, from CSV or Parquet. What could be read in two ways is refused."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from permmix._numerics.types import Floats
from sweeps.errors import SweepError

MAX_BYTES = 200_000_000
THETA, COUNT = re.compile(r"(?:thetas?|θ)(?:[_ .]?(\d+))?"), re.compile("counts?")
_ROW_LABELS = re.compile(r"id|index|__index_level_\d+__")
_TOTAL = re.compile(
    r"(.*\b(sub)?tota(l|ls|le|al)\b|sum of|gesamt).*|.*ergebnis"
    r"|(sum|summ?[ae]|somm?[ae]|mean|(.* )?average|all|overall|итого|合计|合計|总计):?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NUMERIC = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+)?")  # a number however it is written, such as 1,000 or 90%
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_HEADER_LINES = 50  # among which the header is looked for

Columns = list[tuple[str, list[Any]]]


def read_parameters(path: Path) -> tuple[Floats, Floats]:
    """θ, as numbers or vectors, and the count of each."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(
                f"it is past the limit of {MAX_BYTES // 10**6} MB; give each θ once, with a count"
            )
        return _parameters(*(_parquet if path.suffix.lower() in (".parquet", ".pq") else _text)(path))
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as CSV UTF-8, or as Parquet with a name that ends in .parquet"
    except OSError as error:
        cause = error.strerror or str(error)
    except (ValueError, csv.Error, pa.ArrowException) as error:
        cause = str(error)
    raise SweepError(f"design.path: {path}: {cause.rstrip('.')}.")


def _parquet(path: Path) -> tuple[Columns, Callable[[int], str]]:
    table = pq.ParquetFile(path).read()
    columns = []
    for name, column in zip(map(_name, table.column_names), table.columns, strict=True):
        values = column.to_pylist()
        if name == "theta" and values and all(isinstance(value, list) for value in values):
            if len({len(value) for value in values}) > 1:
                raise ValueError("the vectors in the column theta differ in length")
            columns += [(f"theta_{i}", list(part)) for i, part in enumerate(zip(*values, strict=True))]
        else:
            columns.append((name, values))
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"]:  # pandas stores evenly spaced integers as a range
            steps = range(index["start"], index["stop"], index["step"])
            if len(steps) != len(table) and table.num_columns:
                raise ValueError(f"its index {index['name']!r} does not match its rows")
            columns.append((_name(str(index["name"])), list(steps)))
    return columns, lambda row: f"row {row + 1}"


def _text(path: Path) -> tuple[Columns, Callable[[int], str]]:
    text = path.read_text(encoding="utf-8-sig")
    separator, start, names = _header(text.split("\n", _HEADER_LINES)[:_HEADER_LINES])
    if not start and text.startswith("0\n"):
        raise ValueError(
            "its first line, 0, may be a θ or pandas's name for a column. Start with a line theta"
        )
    if names == ["theta"] and '""' in text.split("\n")[start:]:  # as pandas writes a NaN
        raise ValueError('a line with only "" may be blank, or a missing θ. Remove it')
    rows, lines = [], []
    for line, cells in _rows(text, separator):
        filled = [cell for cell in cells if cell]
        if line < start and filled and all(map(_NUMBER.fullmatch, filled)):
            raise ValueError(f"line {line} has numbers, but comes before the header")
        if line <= start or not filled:
            continue
        if any(cells[len(names) :]):
            raise ValueError(
                f"line {line} has more values than there are column names ({', '.join(names)}). "
                "Write decimals with a point, and start with a header such as theta,count"
            )
        rows.append(cells[: len(names)] + [""] * (len(names) - len(cells)))
        lines.append(line)
    marked = [line for line, row in zip(lines, rows, strict=True) if row[0].startswith("#")]
    if 0 < len(marked) < len(rows) and not (THETA.fullmatch(names[0]) or COUNT.fullmatch(names[0])):
        raise ValueError(f"line {marked[0]} starts with #, so it may be a comment. Remove the line or the #")
    columns = [(name, [row[i] for row in rows]) for i, name in enumerate(names)]
    commas = separator == "," and len(names) > 1
    for name, cells in columns:
        pointed = [row for row, cell in enumerate(cells) if "." in cell]
        # A point may group thousands in a count, where semicolons separate, and beside numbers without one.
        foreign = separator == ";" or (not commas and len(pointed) < len(cells))
        doubtful = COUNT.fullmatch(name) or (foreign and THETA.fullmatch(name))
        if doubtful and pointed and all(_THOUSANDS.fullmatch(cells[row]) for row in pointed):
            raise ValueError(
                f"line {lines[pointed[0]]}: the point in {cells[pointed[0]]} may mark decimals or "
                "thousands. Leave out a thousands mark, or write more or fewer decimals"
            )
    return columns, lambda row: f"line {lines[row]}"


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} does not split as the header does: {error}") from error


def _header(lines: list[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line, and the columns' names. Numbers alone, one on a line, need none."""
    found = None
    for number, line in enumerate(lines, start=1):
        separator = next((mark for mark in "\t;,|" if mark in line), " " if len(line.split()) > 1 else ",")
        cells = next(csv.reader([line.lstrip("# ")], delimiter=separator, skipinitialspace=True))
        names = [_name(cell) for cell in cells]
        if found and any(map(_NUMBER.fullmatch, names)):
            break
        # A title may mention θ too, so the last such line before the numbers counts.
        if any(map(THETA.fullmatch, names)):
            found = separator, number, names
    return found or (",", 0, ["theta"])


def _name(cell: str) -> str:
    return cell.strip().casefold()


def _parameters(columns: Columns, where: Callable[[int], str]) -> tuple[Floats, Floats]:
    thetas, counts = ([one for one in columns if kind.fullmatch(one[0])] for kind in (THETA, COUNT))
    if not thetas:
        raise ValueError(f"no column is named theta; it has {', '.join(name for name, _ in columns)}")
    places = [int(re.sub(r"\D", "", name) or -1) for name, _ in thetas]
    if len(counts) > 1 or len(set(places)) < len(places) or (-1 in places and len(places) > 1):
        raise ValueError(f"its columns {', '.join(name for name, _ in thetas + counts)} give one thing twice")
    if max(places) - min(places) >= len(places):
        raise ValueError(f"a coordinate is missing among {', '.join(name for name, _ in thetas)}")
    for place, (name, cells) in enumerate(columns):
        for row in (
            row for row, cell in enumerate(cells) if isinstance(cell, str) and _TOTAL.fullmatch(cell)
        ):
            raise ValueError(
                f"{where(row)} is labelled {cells[row]!r}, so it may not be a θ. Remove or rename it"
            )
        labels = _ROW_LABELS.fullmatch(name) or (place, name) == (0, "")
        # Such a column could be the counts under another name, or the decimals of θ.
        doubtful = not (labels or THETA.fullmatch(name) or (counts and name))
        if doubtful and any(_NUMERIC.fullmatch(str(cell)) for cell in cells):
            raise ValueError(
                f"the column {name!r} has numbers. Name it count if it counts each θ, or remove it"
            )
    if not thetas[0][1]:
        raise ValueError("it has no parameters")
    atoms = np.column_stack([_numbers(thetas[i], where) for i in np.argsort(places).tolist()])
    weights = _numbers(counts[0], where) if counts else np.ones(len(atoms))
    for row in np.flatnonzero((weights < 0) | (weights != np.round(weights)))[:1]:
        raise ValueError(f"{where(row)}: a count must be a whole number, not {weights[row]:g}")
    # With only two rows before it, a sum is too often chance: θ = 1, 2, 3 with counts 10, 20, 30.
    if (
        len(atoms) > 3
        and weights[-1] == weights[:-1].sum()
        and np.allclose(atoms[-1], atoms[:-1].sum(axis=0), 1e-3, 0)
    ):
        raise ValueError(
            f"{where(len(atoms) - 1)} is the sum of the others. Remove it, or move it up if it is a θ"
        )
    return (atoms[:, 0] if places == [-1] else atoms)[weights > 0], weights[weights > 0]


def _numbers(column: tuple[str, list[Any]], where: Callable[[int], str]) -> Floats:
    name, cells = column
    texts = [str(cell).strip().replace("−", "-") for cell in cells]
    for row, text in enumerate(texts):
        if not _NUMBER.fullmatch(text):
            found = "nothing" if cells[row] in ("", None) else repr(text[:40])
            raise ValueError(
                f"{where(row)} has {found} for {name}. Give a finite number such as 1234.5, under a header "
                "such as theta,count"
            )
    return np.array(texts, dtype=float)
