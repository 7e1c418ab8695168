"""A sweep's table, joined from each measure's cached results."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.grid import Grid
from sweeps.store import FORMAT, Cache, check_format, read_table
from sweeps.values import FAILURE, SIZE, N

RESULTS, MANIFEST = "results.parquet", "sweep.json"
SETTINGS_KEY = b"permmix.settings"


@dataclass(frozen=True)
class Manifest:
    """All it takes to rebuild a sweep's table from the cache."""

    settings: dict[str, Any]
    grid: Grid
    keys: dict[str, str]  # from a measure's name to its folder in the cache

    def dumps(self) -> str:
        axes = {"sizes": self.grid.sizes.tolist(), "ns": self.grid.ns.tolist()}
        return json.dumps({"format": FORMAT, "settings": self.settings, "keys": self.keys, **axes})

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        stored = json.loads(path.read_bytes())
        check_format(path, stored.get("format"))
        return cls(
            stored["settings"], Grid(np.array(stored["sizes"]), np.array(stored["ns"])), stored["keys"]
        )


def read_results(path: Path) -> pa.Table:
    folder = path.parent if path.name == RESULTS else path
    if path.is_file():
        return read_table(path)
    if (folder / RESULTS).exists():
        return read_table(folder / RESULTS)
    if not (folder / MANIFEST).exists():
        raise FileNotFoundError(f"There is no sweep at {path}: give <output>/<name>, or its {RESULTS}.")
    return assemble(Manifest.read(folder / MANIFEST), Cache(folder.resolve().parent))


def missing_results(manifest: Manifest, cache: Cache) -> NDArray[np.bool_]:
    """For each point and measure, whether it has yet to succeed."""
    missing = np.ones((len(manifest.grid), len(manifest.keys)), dtype=bool)
    for column, key in enumerate(manifest.keys.values()):
        for part in cache.parts(key):
            points = _points(manifest.grid, part)
            missing[points[(points >= 0) & part[FAILURE].is_null().to_numpy()], column] = False
    return missing


def assemble(manifest: Manifest, cache: Cache) -> pa.Table:
    """One row for each point at which every measure has succeeded or failed, in the grid's order."""
    grid = manifest.grid
    sizes, ns = grid.at(np.arange(len(grid)))
    settings = manifest.settings
    columns = {group: pa.repeat(settings[group]["name"], len(grid)) for group in ("family", "design")}
    columns |= {"size": pa.array(sizes), "n": pa.array(ns), "seed": pa.repeat(settings["seed"], len(grid))}
    for group in ("family", "design"):
        own = {key: value for key, value in settings[group].items() if key != "name"}
        columns |= {f"{group}_{key}": pa.repeat(value, len(grid)) for key, value in own.items()}
    columns |= {"status": None, "failure": None}

    finished, failure = np.ones(len(grid), dtype=bool), pa.nulls(len(grid), pa.string())
    for measure, key in manifest.keys.items():
        results = _measure_table(grid, list(cache.parts(key)), taken=set(columns))
        finished &= results[N].is_valid().to_numpy()
        message = pc.binary_join_element_wise(measure, results[FAILURE], ": ")
        failure = pc.coalesce(pc.binary_join_element_wise(failure, message, "; "), failure, message)
        columns |= {name: results[name] for name in results.column_names if name not in (SIZE, N, FAILURE)}
    columns |= {"status": pc.if_else(failure.is_null(), "ok", "failed"), "failure": failure}
    table = pa.table(columns, metadata={SETTINGS_KEY: json.dumps(settings)})
    return table if finished.all() else table.filter(finished)


def _points(grid: Grid, part: pa.Table) -> NDArray[np.int64]:
    return grid.locate(part[SIZE].to_numpy(), part[N].to_numpy())


def _measure_table(grid: Grid, parts: list[pa.Table], taken: set[str]) -> pa.Table:
    """One row per point of the grid, null where there is no result.

    Where points disagree on a column's type, the first in the grid decides, and the others fail.
    """
    schema = pa.schema([(SIZE, pa.float64()), (N, pa.int64()), (FAILURE, pa.string())])
    kept = []
    for part in sorted(_current(grid, parts), key=lambda part: _points(grid, part).min()):
        if clash := _clash(schema, part.schema, taken):
            part = part.select([SIZE, N]).append_column(FAILURE, pa.repeat(clash, len(part)))
        schema = pa.unify_schemas([schema, part.schema], promote_options="permissive")
        kept.append(part)
    # Not `safe`, which refuses to put an integer above 2⁵³ in a column of floats.
    kept = [part.cast(pa.schema(map(schema.field, part.column_names)), safe=False) for part in kept]
    joined = pa.concat_tables([schema.empty_table(), *kept], promote_options="default")
    rows = np.full(len(grid), -1)
    rows[_points(grid, joined)] = np.arange(len(joined))
    return joined.take(pa.array(rows, mask=rows < 0))


def _current(grid: Grid, parts: list[pa.Table]) -> list[pa.Table]:
    """The parts cut down to one row per point of the grid: a success, or else the latest failure."""
    seen = np.zeros(len(grid) + 1, dtype=bool)
    seen[-1] = True  # the number of a point that is off the grid
    current = []
    for failed in (False, True):
        for part in reversed(parts):
            points = _points(grid, part)
            keep = ~seen[points] & (part[FAILURE].is_valid().to_numpy() == failed)
            if keep.any():
                seen[points[keep]] = True
                current.append(part.filter(keep))
    return current


def _clash(schema: pa.Schema, new: pa.Schema, taken: set[str]) -> str | None:
    for field in new:
        if field.name in taken:
            return f"the table already has a column {field.name!r}; give yours another name"
        if field.name in schema.names and (earlier := schema.field(field.name)).type != field.type:
            try:
                pa.unify_schemas([pa.schema([earlier]), pa.schema([field])], promote_options="permissive")
            except pa.ArrowException:
                return (
                    f"the column {field.name!r} is {field.type} here but {earlier.type} at an earlier point"
                )
    return None
