"""Keeps a finished table and its report when a rerun is about to replace its results by failures."""

import sys
from collections import Counter

import pyarrow as pa

from sweeps.report.publish import PUBLISHED
from sweeps.storage.files import DamagedFileError, read_table
from sweeps.storage.folder import publish
from sweeps.storage.results import RESULTS, SETTINGS
from sweeps.storage.s3 import AnyPath, display_path

PREVIOUS = "previous"
_KEPT = (RESULTS, SETTINGS, *PUBLISHED)


def keep_if_results_are_lost(folder: AnyPath, new: pa.Table) -> None:
    """Copy the folder's table and report to its subfolder `previous`, if `new` fails where they did not."""
    if new["failure"].null_count == len(new):
        return
    old, kept = _table_in(folder), _table_in(folder / PREVIOUS)
    if old is None or not _loses_results(old, new):
        return
    # If the old table is itself a failed rerun, the better one that it replaced stays.
    if kept is None or not _loses_results(kept, old):
        files = {name: (folder / name).read_bytes() for name in _KEPT if (folder / name).is_file()}
        publish(folder / PREVIOUS, files, replaces=_KEPT)
    place = display_path(folder / PREVIOUS)
    print(f"Points that were ok have failed. The earlier table and report are in {place}.", file=sys.stderr)


def _table_in(folder: AnyPath) -> pa.Table | None:
    try:
        return read_table(folder / RESULTS) if (folder / RESULTS).is_file() else None
    except DamagedFileError:
        return None


def _loses_results(old: pa.Table, new: pa.Table) -> bool:
    """Whether `new` has failures at a (size, n) where `old` has more successes, or has only failures."""
    before, after = _rows_by_outcome(old), _rows_by_outcome(new)
    if not any(is_ok for *_, is_ok in after):
        return any(is_ok for *_, is_ok in before)
    return any(after[size, n, True] < before[size, n, True] for size, n, is_ok in after if not is_ok)


def _rows_by_outcome(table: pa.Table) -> Counter[tuple[float, int, bool]]:
    """The number of rows for each size, n and whether they are ok."""
    columns = table["size"], table["n"], table["failure"].is_null()
    return Counter(zip(*(column.to_pylist() for column in columns), strict=True))
