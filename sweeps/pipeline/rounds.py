"""Computes a sweep's grid, and then each round of the points that refining adds."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.config.schema import Settings
from sweeps.pipeline.compute import compute, plan
from sweeps.pipeline.failures import Failures
from sweeps.plan.grid import Grid, check_count
from sweeps.storage.cache import Cache
from sweeps.storage.results import Manifest, assemble, missing_results


@dataclass(frozen=True)
class Computed:
    """A complete table, with the manifest that describes it."""

    manifest: Manifest
    table: pa.Table
    is_new: NDArray[np.bool_]  # for each row, whether any of its measures had to run


def compute_rounds(
    settings: Settings, manifest: Manifest, cache: Cache, before_work: Callable[[Manifest], None]
) -> Computed:
    """Complete the table. `before_work` is called for each round that has points to compute."""
    # Both are by variant and point.
    is_new = np.zeros((len(manifest.variants), len(manifest.grid)), dtype=bool)
    was_tried = is_new.copy()
    failures = Failures(settings.limits.failures)
    for number in range(settings.refine.rounds + 1):
        missing = missing_results(manifest, cache)
        missing[was_tried] = False  # What failed in an earlier round waits for the next run.
        needs_work = missing.any(axis=2)
        if needs_work.any():
            before_work(manifest)
            title = f"{settings.name}, refining round {number}" if number else settings.name
            count = f"{needs_work.sum():,} of {needs_work.size:,}"
            print(f"{title}: {count} points to compute.", file=sys.stderr, flush=True)
            compute(settings, plan(settings, manifest.grid, missing), cache, failures)
        is_new |= needs_work
        table = assemble(manifest, cache)
        if number == settings.refine.rounds:
            break
        grid = _refined(manifest.grid, table, settings.refine.tolerance)
        if len(grid) == len(manifest.grid):
            break
        check_count(len(grid) * len(manifest.variants))
        was_tried = _renumbered(np.ones_like(is_new), manifest.grid, grid)
        is_new = _renumbered(is_new, manifest.grid, grid)
        manifest = replace(manifest, grid=grid)
    return Computed(manifest, table, is_new.ravel())


def _refined(grid: Grid, table: pa.Table, tolerance: float) -> Grid:
    from sweeps.analysis.refine import next_points  # late, as most sweeps do not refine

    return grid.adding(*next_points(table, tolerance))


def _renumbered(flags: NDArray[np.bool_], old: Grid, new: Grid) -> NDArray[np.bool_]:
    """Flags by variant and point, carried to a larger grid. They are False at the added points."""
    carried = np.zeros((len(flags), len(new)), dtype=bool)
    carried[:, new.locate(*old.at(np.arange(len(old))))] = flags
    return carried
