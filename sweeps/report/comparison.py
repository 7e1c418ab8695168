"""One page for several sweeps: where their settings and their values differ, and one explorer for all."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sweeps.analysis.columns import column_type, is_numeric, setting_columns, size_column, varied_settings
from sweeps.analysis.groups import group_numbers
from sweeps.report.catalogue import FIGURES
from sweeps.report.explorer import explorer, labelled_quantities
from sweeps.report.figures import draw_figures
from sweeps.report.page import overview
from sweeps.report.sweep import Sweep
from sweeps.report.text import cell, rounded, template
from sweeps.storage.results import ROLE_KEY
from sweeps.storage.settings import by_override_key

_FIGURES = ("phase_map", "bracket", "divergence", "regret")  # shown side by side


class Difference(NamedTuple):
    """How one column differs between two sweeps, at the points where both have a value."""

    column: str
    shared: int
    differing: int
    largest: str  # the second sweep's value less the first's, where that is farthest from 0
    place: str


def render_comparison(sweeps: list[Sweep]) -> str:
    """The page that compares sweeps, whose names must differ. Each later one is set against the first."""
    drawn = [
        {figure.name: figure for figure in draw_figures(sweep.planned, sweep.settings["measures"], _FIGURES)}
        for sweep in sweeps
    ]
    return template("comparison.html").render(
        sweeps=[overview(sweep) for sweep in sweeps],
        settings=_differing_settings(sweeps),
        differences=[(other.name, differences(sweeps[0], other)) for other in sweeps[1:]],
        explorer=explorer(_stacked(sweeps), sweeps),
        figures=[
            (
                FIGURES[name],
                [(sweep.name, own[name]) for sweep, own in zip(sweeps, drawn, strict=True) if name in own],
            )
            for name in _FIGURES
            if any(name in own for own in drawn)
        ],
    )


def differences(first: Sweep, second: Sweep) -> list[Difference]:
    """Points are shared if they agree in size, in n and in every setting that either sweep varies."""
    both = _stacked([first, second])
    varied = list(dict.fromkeys(name for sweep in (first, second) for name in varied_settings(sweep.planned)))
    points, count = group_numbers(both, [*varied, "size", "n"]), len(first.planned)
    _, rows, later_rows = np.intersect1d(points[:count], points[count:], return_indices=True)
    found = []
    for column in _compared_columns(both, {*first.settings["measures"], *second.settings["measures"]}):
        values = both[column].to_numpy().astype(float)
        before, after = values[rows], values[count + later_rows]
        if shared := int((~np.isnan(before) & ~np.isnan(after)).sum()):
            differs = (before < after) | (before > after)
            largest = place = "–"
            if differs.any():
                changes = after[differs] - before[differs]
                farthest = np.abs(changes).argmax()
                point = both.select(["size", "n", *varied]).take([rows[differs][farthest]]).to_pylist()[0]
                largest = rounded(changes[farthest])
                place = ", ".join(
                    f"{key} = {cell(value)}" for key, value in point.items() if value is not None
                )
            found.append(Difference(column, shared, int(differs.sum()), largest, place))
    return found


def _compared_columns(table: pa.Table, measures: set[str]) -> Iterator[str]:
    for quantity in labelled_quantities(table, measures):
        if quantity.form == "bracket":
            yield from (f"{quantity.name}_lower", f"{quantity.name}_upper")
        elif is_numeric(table, quantity.name):
            yield quantity.name


def _stacked(sweeps: list[Sweep]) -> pa.Table:
    """Every sweep's planned rows, led by the setting `sweep`."""
    tables = [sweep.planned for sweep in sweeps]
    settings = {name for table in tables for name in setting_columns(table)}
    clashing = {name for table in tables for name in table.column_names if _has_clashing_types(tables, name)}
    dropped = {"sweep", *(clashing - settings)}
    if any(size_column(table) == "size" for table in tables):
        dropped.add("scaled_size")
    as_setting = {ROLE_KEY: "setting"}
    parts = []
    for sweep, table in zip(sweeps, tables, strict=True):
        fields, columns = (
            [pa.field("sweep", pa.string(), metadata=as_setting)],
            [pa.repeat(sweep.name, len(table))],
        )
        for field in table.schema:
            if field.name not in dropped:
                kind = pa.string() if field.name in clashing else field.type
                fields.append(
                    pa.field(
                        field.name, kind, metadata=as_setting if field.name in settings else field.metadata
                    )
                )
                columns.append(table[field.name].cast(kind))
        parts.append(pa.table(columns, schema=pa.schema(fields)))
    return pa.concat_tables(parts, promote_options="permissive")


def _has_clashing_types(tables: list[pa.Table], name: str) -> bool:
    try:
        schemas = [pa.schema({name: column_type(table, name)}) for table in tables]
        pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException:
        return True
    return False


def _differing_settings(sweeps: list[Sweep]) -> list[list[str]]:
    """Each setting that is not the same throughout: its name on the command line, and then its values."""
    flat = [_as_text(sweep.settings) for sweep in sweeps]
    rows = {key: [settings.get(key, "–") for settings in flat] for keys in flat for key in keys}
    return [[key, *values] for key, values in rows.items() if len(set(values)) > 1]


def _as_text(settings: dict[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in by_override_key(settings)
    }
