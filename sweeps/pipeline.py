"""One sweep from end to end: settings → points → measures → store → report → tracking."""

import os
import pkgutil
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress, ProgressColumn, TimeElapsedColumn

from sweeps.config import Settings
from sweeps.execution import BACKENDS
from sweeps.execution.batch import Job
from sweeps.execution.scheduler import schedule
from sweeps.fingerprint import digest
from sweeps.lookup import find_measure
from sweeps.report import FIGURES, write_figures
from sweeps.store import Cache, write_file, write_table
from sweeps.table import MANIFEST, RESULTS, Manifest, assemble, missing_results
from sweeps.tracking import track


@dataclass(frozen=True)
class Counts:
    """Each point is in exactly one of these. It is reused only if none of its measures had to run."""

    reused: int
    computed: int
    failed: int


def run_sweep(settings: Settings) -> Counts:
    folder, cache = settings.output / settings.name, Cache(settings.output)
    job = Job(settings.case, settings.measures, settings.code)
    manifest = Manifest(settings.record(), settings.grid, _keys(job))
    # Matplotlib would keep its list of fonts in the home folder.
    os.environ.setdefault("MPLCONFIGDIR", str(settings.output / "cache" / "matplotlib"))
    with _claim(folder):
        missing = missing_results(manifest, cache)
        _begin(folder, manifest, stale=bool(missing.any()))
        if missing.any():
            _compute(settings, job, manifest, missing, cache)
        table = assemble(manifest, cache)
        write_table(folder / RESULTS, table)
        failed, ran = table["failure"].is_valid().to_numpy(), missing.any(axis=1)
        counts = Counts(int((~ran & ~failed).sum()), int((ran & ~failed).sum()), int(failed.sum()))
        _print_counts(settings.name, counts, table)
        print(f"Table:   {_shown(folder / RESULTS)}", flush=True)
        if figures := write_figures(table, folder):
            print(f"Figures: {', '.join(_shown(path) for path in figures if path.suffix == '.png')}")
        files = [folder / RESULTS, folder / "settings.yaml", *figures]
        if settings.tracking and track(folder, manifest, table, digest(job.code), vars(counts), files):
            print(f"Browse:  python -m sweeps.ui {shlex.quote(f'output={_shown(settings.output)}')}")
    return counts


def _keys(job: Job) -> dict[str, str]:
    """Each measure's folder in the cache, named for all that decides its results besides size and n."""
    case, keys = job.case.as_dict(), {}
    for measure, code in zip(job.measures, job.code, strict=True):
        inputs = {name: case[name] for name in find_measure(measure.name).inputs}
        label = re.sub(r"\W", "_", measure.name, flags=re.ASCII)[-60:]
        keys[measure.name] = f"{label}-{digest([measure.name, measure.settings, inputs, code])}"
    return keys


def _claim(folder: Path) -> FileLock:
    """A lock, not yet held, on a sweep's folder."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
        lock.release()
    except Timeout:
        print(f"Waiting for another sweep that is writing to {_shown(folder)}.", file=sys.stderr)
    return lock


def _begin(folder: Path, manifest: Manifest, stale: bool) -> None:
    """Describe the sweep, and clear away a table and figures that would not match the description."""
    description = manifest.dumps().encode()
    if stale or not (folder / MANIFEST).exists() or (folder / MANIFEST).read_bytes() != description:
        for name in (RESULTS, *FIGURES):
            (folder / name).unlink(missing_ok=True)
    write_file(folder / MANIFEST, description)
    write_file(folder / "settings.yaml", yaml.safe_dump(manifest.settings, sort_keys=False).encode())


def _compute(
    settings: Settings, job: Job, manifest: Manifest, missing: NDArray[np.bool_], cache: Cache
) -> None:
    console = Console(stderr=True)
    points = int(missing.any(axis=1).sum())
    print(f"{settings.name}: {points:,} of {len(missing):,} points to compute.", file=sys.stderr)
    columns: tuple[str | ProgressColumn, ...] = (
        *Progress.get_default_columns(),
        "left,",
        TimeElapsedColumn(),
        "so far",
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Computing", total=int(missing.sum()))
        backend = pkgutil.resolve_name(BACKENDS[settings.cluster.name])(**settings.cluster.settings)
        for outcome in schedule(job, settings.grid, missing, backend):
            for key, parts in zip(manifest.keys.values(), outcome.parts, strict=True):
                for part in parts:
                    cache.add(key, part)
                    bar.advance(task, len(part))


def _print_counts(name: str, counts: Counts, table: pa.Table) -> None:
    print(f"{name}: {counts.reused:,} reused, {counts.computed:,} computed, {counts.failed:,} failed.")
    failures = table.select(["size", "n", "failure"]).filter(pc.is_valid(table["failure"]))
    for row in failures.slice(0, 3).to_pylist():
        print(f"  size={row['size']:g} n={row['n']}: {row['failure'].splitlines()[0]}")
    if counts.failed:
        print("  The column `failure` has every message. The same command retries only what failed.")


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
