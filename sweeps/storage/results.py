"""A sweep's table, joined from each measure's cached results."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.measures.columns import FAILURE, SIZE, N
from sweeps.plan.grid import Grid, Scale
from sweeps.plan.inputs import Inputs
from sweeps.storage.cache import Cache
from sweeps.storage.files import FORMAT, DamagedFileError, check_format, read_table
from sweeps.storage.s3 import AnyPath

RESULTS, MANIFEST, SETTINGS = "results.parquet", "sweep.json", "settings.yaml"
SETTINGS_KEY, PROVENANCE_KEY = b"permmix.settings", b"permmix.provenance"
# In a column's metadata: `setting` for a column that describes the variant, or the measure that gave it.
ROLE_KEY, MEASURE_KEY = b"permmix.role", b"permmix.measure"


@dataclass(frozen=True)
class Variant:
    """A job as the table records it. It has a row for each point of the grid."""

    labels: dict[str, Any]  # its columns, such as `design` and `seed`
    keys: dict[str, str]  # from a measure's name to its folder in the cache


@dataclass(frozen=True)
class Manifest:
    """All it takes to rebuild a sweep's table from the cache."""

    settings: dict[str, Any]
    grid: Grid
    variants: list[Variant]
    # By key, the inputs that some cached parts read in another state, with their state for this sweep.
    changed_inputs: dict[str, Inputs] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)  # empty in a store of version 1

    def dumps(self) -> bytes:
        """The content of sweep.json."""
        grid: dict[str, Any] = {
            "sizes": self.grid.sizes.tolist(),
            "ns": self.grid.ns.tolist(),
            "extra": self.grid.extra,
        }
        if self.grid.scale:
            grid |= {"scale": asdict(self.grid.scale), "scaled_sizes": self.grid.scaled_sizes}
        variants = [asdict(variant) for variant in self.variants]
        stored = {"format": FORMAT, "settings": self.settings, "variants": variants, **grid}
        return json.dumps(
            stored | {"changed_inputs": self.changed_inputs, "provenance": self.provenance}
        ).encode()

    @classmethod
    def read(cls, path: AnyPath) -> "Manifest":
        """Read a sweep.json of any known version."""
        try:
            stored = json.loads(path.read_bytes())
        except ValueError as error:
            raise DamagedFileError(f"{path} is damaged; running its sweep again repairs it.") from error
        check_format(path, stored.get("format"))
        grid = Grid(
            np.array(stored["sizes"], dtype=float),
            np.array(stored["ns"], dtype=np.int64),
            tuple(map(tuple, stored["extra"])),
            Scale(**stored["scale"]) if "scale" in stored else None,
            tuple(stored.get("scaled_sizes", ())),
        )
        variants = [Variant(**variant) for variant in stored["variants"]]
        return cls(
            stored["settings"], grid, variants, stored.get("changed_inputs", {}), stored.get("provenance", {})
        )


def read_results(path: AnyPath) -> pa.Table:
    """The finished table at a path, or else the points of its sweep that the cache holds so far."""
    folder = path.parent if path.name == RESULTS else path
    for file in (path, folder / RESULTS):
        if file.is_file():
            return read_table(file)
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(f"There is no sweep at {path}: give <output>/<name>, or its {RESULTS}.")
    manifest, cache = Manifest.read(folder / MANIFEST), Cache(folder.resolve().parent)
    for key, present in manifest.changed_inputs.items():
        cache.set_aside_outdated(key, present)
    return assemble(manifest, cache)


def missing_results(manifest: Manifest, cache: Cache) -> NDArray[np.bool_]:
    """For each variant, point and measure, whether it has yet to succeed."""
    keys = [list(variant.keys.values()) for variant in manifest.variants]
    distinct = {key for row in keys for key in row}
    missing = {key: missing_points(manifest.grid, cache, key) for key in distinct}
    return np.array([np.column_stack([missing[key] for key in row]) for row in keys])


def missing_points(grid: Grid, cache: Cache, key: str) -> NDArray[np.bool_]:
    """For each point, whether the cache lacks a success under this key."""
    missing = np.ones(len(grid), dtype=bool)
    for part in cache.parts(key):
        points = _points(grid, part)
        missing[points[(points >= 0) & part[FAILURE].is_null().to_numpy()]] = False
    return missing


def assemble(manifest: Manifest, cache: Cache) -> pa.Table:
    """One row for each point at which every measure has succeeded or failed, by variant, size and n."""
    grid, variants = manifest.grid, manifest.variants
    columns: dict[str, Any] = point_columns(manifest) | {"status": None, "failure": None}
    roles = {name: {ROLE_KEY: "setting"} for variant in variants for name in variant.labels}
    count = len(variants) * len(grid)
    finished, failure = np.ones(count, dtype=bool), pa.nulls(count, pa.string())
    for measure in variants[0].keys:
        keys = [variant.keys[measure] for variant in variants]
        results = _measure_table(grid, cache, keys, taken=set(columns))
        finished &= results[N].is_valid().to_numpy()
        message = pc.binary_join_element_wise(measure, results[FAILURE], ": ")
        failure = pc.coalesce(pc.binary_join_element_wise(failure, message, "; "), failure, message)
        for name in results.drop_columns([SIZE, N, FAILURE]).column_names:
            columns[name], roles[name] = results[name], {MEASURE_KEY: measure}
    columns |= {"status": pc.if_else(failure.is_null(), "ok", "failed"), "failure": failure}
    fields = [pa.field(name, column.type, metadata=roles.get(name)) for name, column in columns.items()]
    metadata = {SETTINGS_KEY: json.dumps(manifest.settings)}
    if manifest.provenance:
        metadata[PROVENANCE_KEY] = json.dumps(manifest.provenance)
    table = pa.table(columns, schema=pa.schema(fields, metadata))
    return table if finished.all() else table.filter(finished)


def point_columns(manifest: Manifest) -> dict[str, Any]:
    """The columns that say which variant, size and n each row is for."""
    grid, variants = manifest.grid, manifest.variants
    owners, points = np.divmod(np.arange(len(variants) * len(grid)), len(grid))
    columns = dict.fromkeys(["family", "design", "size", "scaled_size", "n", "seed"])
    if grid.scale:
        columns["scaled_size"] = pa.array(grid.scaled_sizes).take(points)
    else:
        del columns["scaled_size"]
    for name in dict.fromkeys(name for variant in variants for name in variant.labels):
        columns[name] = _labels([variant.labels.get(name) for variant in variants]).take(owners)
    columns["size"], columns["n"] = map(pa.array, grid.at(points))
    return columns


def _labels(values: list[Any]) -> pa.Array:
    """A setting's column. Lists, mappings and values of mixed types are stored as JSON."""
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds in ({str}, {bool}):
        return pa.array(values)
    return pa.array([None if value is None else json.dumps(value, ensure_ascii=False) for value in values])


def _points(grid: Grid, part: pa.Table) -> NDArray[np.int64]:
    """The number of each row's point, or −1 if it is off the grid."""
    return grid.locate(part[SIZE].to_numpy(), part[N].to_numpy())


def _measure_table(grid: Grid, cache: Cache, keys: list[str], taken: set[str]) -> pa.Table:
    """One row per key and point of the grid, null where there is no result.

    Where points disagree on a column's type, the first in the table decides, and the others fail.
    """
    schema = pa.schema([(SIZE, pa.float64()), (N, pa.int64()), (FAILURE, pa.string())])
    rows = {key: np.full(len(grid), -1) for key in keys}
    kept, count = [], 0
    for key, places in rows.items():
        for part in sorted(_current(grid, cache.parts(key)), key=lambda part: _points(grid, part).min()):
            if clash := _clash(schema, part.schema, taken):
                part = part.select([SIZE, N]).append_column(FAILURE, pa.repeat(clash, len(part)))
            schema = pa.unify_schemas([schema, part.schema], promote_options="permissive")
            places[_points(grid, part)] = count + np.arange(len(part))
            kept.append(part)
            count += len(part)
    # Not `safe`, which refuses to put an integer above 2⁵³ in a column of floats.
    kept = [part.cast(pa.schema(map(schema.field, part.column_names)), safe=False) for part in kept]
    joined = pa.concat_tables([schema.empty_table(), *kept], promote_options="default")
    order = np.concatenate([rows[key] for key in keys])
    return joined.take(pa.array(order, mask=order < 0))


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
                current.append(part if keep.all() else part.filter(keep))
    return current


def _clash(schema: pa.Schema, new: pa.Schema, taken: set[str]) -> str | None:
    """Why a part with the schema `new` cannot join the table, if it cannot."""
    for column in new:
        name = column.name
        if name in taken:
            return f"the table already has a column {name!r}; give yours another name"
        if name in schema.names and (earlier := schema.field(name)).type != column.type:
            try:
                pa.unify_schemas([pa.schema([earlier]), pa.schema([column])], promote_options="permissive")
            except pa.ArrowException:
                return f"the column {name!r} is {column.type} here but {earlier.type} at an earlier point"
    return None
