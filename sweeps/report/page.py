"""One HTML page that needs no other file, no network and no script."""

import base64
import math
from decimal import Decimal
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from sweeps.analysis.columns import failed_rows, setting_columns, size_column
from sweeps.analysis.curves import evenly_spaced
from sweeps.analysis.elbows import Elbow, Slope
from sweeps.analysis.transitions import Regimes, Transitions
from sweeps.export.quantities import safe_direction
from sweeps.export.rounding import round_digits, round_floats
from sweeps.report.catalogue import FIGURES
from sweeps.report.figures import DrawnFigure

# Display limits, safe to change. The Parquet files have every row.
_MAX_ROWS, _MAX_FAILURES, _MAX_FAMILIES = 30, 20, 12
_MAX_LIST_ITEMS, _MAX_CHARACTERS = 8, 1000
_MAX_POINTS_LISTED = 4  # a sweep this small also gets its values as text


def template(name: str) -> jinja2.Template:
    """One of the package's HTML templates. Whatever it is given is escaped."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"cell": _cell, "base64": lambda image: base64.b64encode(image).decode()}
    return pages.get_template(name)


def render(
    table: pa.Table,
    settings: dict[str, Any],
    families: list[Transitions],
    totals: pa.Table,
    figures: list[DrawnFigure],
    finished: bool,
) -> str:
    """A sweep's page, from its table and what has been measured and drawn from it."""
    failures = table.filter(failed_rows(table))
    varied = [name for name in setting_columns(table) if len(table[name].unique()) > 1]
    with_elbows = [transitions for transitions in families if any(map(_has_elbow, transitions.regimes))]
    return template("page.html").render(
        families=table["family"].unique().to_pylist(),
        designs=table["design"].unique().to_pylist(),
        points=len(table),
        finished=finished,
        scaled=size_column(table) == "scaled_size",
        ranges={name: pc.min_max(table[name]).as_py() for name in ("size", "n", size_column(table))},
        failed=len(failures),
        failures=failures.select([*varied, "size", "n", "failure"]).slice(0, _MAX_FAILURES).to_pylist(),
        values=_listed_values(table),
        totals=_at_largest_point(totals)[: 2 * _MAX_ROWS],
        bounded=bool(families),
        unproven=not all(transitions.group.proven() for transitions in families),
        transitions=[
            (transitions, _some_regimes(transitions)) for transitions in with_elbows[:_MAX_FAMILIES]
        ],
        figures=[(figure, FIGURES[figure.name].heading, FIGURES[figure.name].caption) for figure in figures],
        settings=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
    )


def _has_elbow(regimes: Regimes) -> bool:
    return regimes.first.size > 0 or regimes.second.size > 0


def _some_regimes(transitions: Transitions) -> list[Regimes]:
    return [transitions.regimes[row] for row in evenly_spaced(len(transitions.regimes), _MAX_ROWS)]


def _listed_values(table: pa.Table) -> dict[str, list[Any]]:
    """Every column of a very small table, with bounds rounded in their safe direction."""
    if not 0 < len(table) <= _MAX_POINTS_LISTED:
        return {}
    return {name: round_floats(values, 6, safe_direction(name)) for name, values in table.to_pydict().items()}


def _at_largest_point(totals: pa.Table) -> list[dict[str, Any]]:
    """The rows at the largest size and n, or all of them if they are few."""
    for name in ("size", "n"):
        if len(totals) > _MAX_ROWS:
            totals = totals.filter(pc.equal(totals[name], pc.max(totals[name])))
    return totals.to_pylist()


def _cell(value: Any) -> str:
    """A value as the text of a table's cell."""
    if isinstance(value, Elbow | Slope) and math.isnan(value[0]):
        return "–"
    match value:
        case Elbow(size, lower, upper):
            ends = round_digits(lower, 3, "down"), round_digits(upper, 3, "up")
            return f"{_decimal(round_digits(size, 3))} [{_decimal(ends[0])}, {_decimal(ends[1])}]"
        case Slope(slope, error):
            # The error is rounded up, and so covers the rounding of the slope too.
            return f"{slope:.2f} ± {math.ceil(100 * (error + abs(slope - round(slope, 2)))) / 100:.2f}"
        case list():
            items = [_cell(item) for item in value[:_MAX_LIST_ITEMS]]
            return f"[{', '.join(items if len(items) == len(value) else [*items, '…'])}]"
        case float():
            return f"{value:.6g}"
        case int() if not isinstance(value, bool):
            return f"{value:,}"
    return "–" if value is None else str(value)[:_MAX_CHARACTERS]


def _decimal(value: Decimal) -> str:
    return f"{value:f}" if -5 < value.adjusted() < 6 else f"{value:e}"
