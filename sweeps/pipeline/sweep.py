"""One sweep from end to end: settings → points → measures → store → report → tracking."""

import functools
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from sweeps.config.schema import Settings
from sweeps.environment import keep_matplotlib_in
from sweeps.errors import SweepError
from sweeps.pipeline.compute import compute, plan
from sweeps.pipeline.dry_run import describe
from sweeps.plan.fingerprint import digest
from sweeps.plan.grid import check_count
from sweeps.redaction import redact
from sweeps.report import Report
from sweeps.report.publish import PUBLISHED, clear_report, publish_report, report_identity
from sweeps.storage.cache import Cache
from sweeps.storage.files import check_ours, to_parquet, write_file
from sweeps.storage.results import MANIFEST, RESULTS, Manifest, Variant, assemble, missing_results
from sweeps.storage.s3 import AnyPath, display_path
from sweeps.tracking import Entry, check_server, prepare_tracking, track

SETTINGS = "settings.yaml"


@dataclass(frozen=True)
class Counts:
    """Each point is in exactly one of these. It is reused only if none of its measures had to run."""

    reused: int
    computed: int
    failed: int


def run_sweep(settings: Settings) -> int:
    """Returns the exit status."""
    folder, cache = settings.output / settings.name, Cache(settings.output)
    manifest = Manifest(settings.record(), settings.grid, _variants(settings))
    if settings.dry_run:
        describe(settings, missing_results(manifest, cache))
        return 0
    if settings.tracking.enabled and settings.tracking.uri:
        check_server(settings.tracking.uri)
    keep_matplotlib_in(settings.local_output / "cache" / "matplotlib")
    with _claim(folder):
        check_ours(folder, MANIFEST, (RESULTS, SETTINGS, *PUBLISHED))
        manifest, table, ran = _fill(settings, manifest, folder, cache)
        parquet = to_parquet(table)
        _describe(folder, manifest, stale=not _holds(folder / RESULTS, parquet))
        write_file(folder / RESULTS, parquet)
        failed = table["failure"].is_valid().to_numpy()
        counts = Counts(int((~ran & ~failed).sum()), int((ran & ~failed).sum()), int(failed.sum()))
        _print_counts(settings.name, counts, table)
        print(f"Table:   {display_path(folder / RESULTS)}", flush=True)
        cache.compact()
        del cache
        identity = report_identity(parquet)

        @functools.cache
        def draw() -> Report | None:
            return _report(folder, table, identity) if settings.report else Report({}, [])

        if settings.tracking.enabled:
            entry = Entry(
                name=settings.name,
                identity=digest([settings.name, manifest.dumps().decode(), identity, settings.report]),
                code=digest([code.digest for code in settings.jobs[0].code]),
                settings=manifest.settings,
                counts=vars(counts),
                table=table,
                rows_per_variant=len(manifest.grid),
                files={RESULTS: parquet, SETTINGS: _as_yaml(manifest)},
                metrics=[],
            )
            if link := track(entry, settings.local_output, settings.tracking.uri, draw):
                print(f"Browse:  {link}")
        report = draw()
    return 2 if report is None else int(counts.failed > 0)


def _variants(settings: Settings) -> list[Variant]:
    record, variants = settings.record(), []
    for job in settings.jobs:
        family, design = job.case.family, job.case.design
        labels = {"family": family.name, "design": design.name, "seed": job.case.seed}
        labels |= {f"family_{key}": value for key, value in family.settings.items()}
        labels |= {f"design_{key}": value for key, value in design.settings.items()}
        for measure in job.measures:
            axes = {k: value for k, value in measure.settings.items() if value != record[measure.name][k]}
            labels |= {f"{measure.name}_{key}": value for key, value in axes.items()}
        variants.append(Variant(labels, job.keys()))
    return variants


def _fill(
    settings: Settings, manifest: Manifest, folder: AnyPath, cache: Cache
) -> tuple[Manifest, pa.Table, NDArray[np.bool_]]:
    """Compute the grid and then each round of refinement. Also returns which rows needed work."""
    earlier, ran = np.array([], dtype=np.int64), np.zeros((len(manifest.variants), 0), dtype=bool)
    for turn in range(settings.refine.rounds + 1):
        missing = missing_results(manifest, cache)
        missing[:, earlier] = False  # What failed in an earlier round waits for the next run.
        ran, before = np.logical_or.reduce(missing, axis=2), ran
        if ran.any():
            _describe(folder, manifest, stale=True)
            title = f"{settings.name}, refining round {turn}" if turn else settings.name
            print(f"{title}: {ran.sum():,} of {ran.size:,} points to compute.", file=sys.stderr, flush=True)
            if settings.tracking.enabled:
                prepare_tracking(settings.local_output, settings.tracking.uri)
            compute(settings, plan(settings, manifest.grid, missing), cache)
        ran[:, earlier] = before
        table = assemble(manifest, cache)
        if turn == settings.refine.rounds:
            break
        from sweeps.analysis.refine import next_points

        grid = manifest.grid.adding(*next_points(table, settings.refine.tolerance))
        if len(grid) == len(manifest.grid):
            break
        check_count(len(grid) * len(manifest.variants))
        earlier = grid.locate(*manifest.grid.at(np.arange(len(manifest.grid))))
        manifest = replace(manifest, grid=grid)
    return manifest, table, ran.ravel()


def _claim(folder: AnyPath) -> AbstractContextManager[Any]:
    """A lock, not yet held, on a sweep's folder. S3 has none to offer."""
    if not isinstance(folder, Path):
        return nullcontext()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
        lock.release()
    except Timeout:
        print(f"Waiting for another sweep that is writing to {display_path(folder)}.", file=sys.stderr)
    return lock


def _describe(folder: AnyPath, manifest: Manifest, stale: bool) -> None:
    """Describe the sweep, and clear away a table and a report that would not match the description."""
    description = manifest.dumps()
    if stale or not _holds(folder / MANIFEST, description):
        (folder / RESULTS).unlink(missing_ok=True)
        clear_report(folder)
        write_file(folder / MANIFEST, description)
    write_file(folder / SETTINGS, _as_yaml(manifest))


def _holds(path: AnyPath, content: bytes | pa.Buffer) -> bool:
    return path.is_file() and path.read_bytes() == content


def _as_yaml(manifest: Manifest) -> bytes:
    return str(yaml.safe_dump(manifest.settings, sort_keys=False)).encode()


def _report(folder: AnyPath, table: pa.Table, identity: str) -> Report | None:
    try:
        report = publish_report(folder, table, identity)
    except SweepError:
        raise
    except Exception as error:
        cause = redact(f"{type(error).__name__}: {error}")
        print(f"error: The table is saved, but its report could not be drawn ({cause}).", file=sys.stderr)
        return None
    pages = [name for name in report.files if name.endswith(".html")]
    if names := pages or [name for name in report.files if name.endswith(".png")]:
        print(f"Report:  {', '.join(display_path(folder / name) for name in names)}", flush=True)
    return report


def _print_counts(name: str, counts: Counts, table: pa.Table) -> None:
    print(f"{name}: {counts.reused:,} reused, {counts.computed:,} computed, {counts.failed:,} failed.")
    failures = table.select(["size", "n", "failure"]).filter(pc.is_valid(table["failure"]))
    for row in failures.slice(0, 3).to_pylist():
        print(f"  size={row['size']:g} n={row['n']}: {row['failure'].splitlines()[0]}")
    if counts.failed:
        print("  The column `failure` has every message. The same command retries only what failed.")
