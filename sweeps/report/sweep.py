"""What a page is drawn from: a sweep's table, with its name, its settings and any points that it lacks."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweeps.analysis.columns import numbers
from sweeps.analysis.groups import Group, by_family
from sweeps.analysis.transitions import Transitions
from sweeps.analysis.worst_regret import regret_transitions
from sweeps.errors import SweepError
from sweeps.storage.files import to_parquet
from sweeps.storage.results import MANIFEST, RESULTS, SETTINGS_KEY, Manifest, point_columns, read_results
from sweeps.storage.s3 import AnyPath

MISSING = "missing"  # the status of a point that an unfinished sweep has yet to compute


@dataclass(frozen=True)
class Sweep:
    """A sweep, finished or not.

    Attributes
    ----------
    name : str
        The name of its folder.
    table : pyarrow.Table
        The points that have been computed.
    settings : dict
        The settings that decide the table.
    parquet : bytes or pyarrow.Buffer
        The table as a file.
    missing : pyarrow.Table, optional
        The settings, size and n of each point still to compute. None if the sweep has finished.
    """

    name: str
    table: pa.Table
    settings: dict[str, Any]
    parquet: bytes | pa.Buffer
    missing: pa.Table | None = None

    @classmethod
    def read(cls, path: AnyPath) -> "Sweep":
        """Read a sweep's folder or its table, which may have been renamed."""
        table = read_results(path)
        if SETTINGS_KEY not in (table.schema.metadata or {}):
            raise SweepError(f"{path} is not a sweep's table; give its {RESULTS}.")
        settings = json.loads(table.schema.metadata[SETTINGS_KEY])
        place = path.parent if path.name == RESULTS else path
        name = place.resolve().name
        if place.is_file():
            return cls(name.removesuffix(".parquet"), table, settings, place.read_bytes())
        if (place / RESULTS).is_file():
            return cls(name, table, settings, (place / RESULTS).read_bytes())
        missing = _missing_points(table, Manifest.read(place / MANIFEST))
        return cls(name, table, settings, to_parquet(table), missing)

    @cached_property
    def planned(self) -> pa.Table:
        """The table with a row of nulls for each missing point, so that a map keeps its full extent."""
        if self.missing is None:
            return self.table
        missing = self.missing.append_column("status", pa.repeat(MISSING, len(self.missing)))
        return pa.concat_tables([self.table, missing], promote_options="default")

    @cached_property
    def families(self) -> list[Group]:
        """The rows of each family whose worst case is bounded at some point."""
        # Without the measure `bounds`, a column `worst_lower` is a user's own and bounds nothing.
        groups = by_family(self.table) if "bounds" in self.settings["measures"] else []
        return [group for group in groups if (numbers(group.table, "worst_lower") > 0).any()]

    @cached_property
    def transitions(self) -> list[Transitions]:
        return [Transitions.of(group) for group in self.families]

    @cached_property
    def gap_transitions(self) -> list[Transitions]:
        """The regimes of the worst regret gap, for each family that has a value of it."""
        groups = by_family(self.table) if "worst_regret" in self.settings["measures"] else []
        return [
            regret_transitions(group)
            for group in groups
            if (numbers(group.table, "worst_regret_gap") > 0).any()
        ]


def _missing_points(table: pa.Table, manifest: Manifest) -> pa.Table:
    planned = pa.table(point_columns(manifest))
    keys = planned.column_names
    # A join would not match the nulls of a setting that some variants lack.
    both = pa.concat_tables([planned, table.select(keys)])
    counted = both.group_by(keys, use_threads=False).aggregate([([], "count_all")])
    return counted.filter(pc.equal(counted["count_all"], 1)).select(keys)
