"""Computes what the cache lacks, showing progress and saving results as they arrive."""

import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from sweeps.config.schema import Settings
from sweeps.execution import BACKENDS
from sweeps.execution.batch import Batch
from sweeps.execution.scheduler import schedule
from sweeps.plan.grid import Grid
from sweeps.storage.cache import Cache

# The pause between saves is 1% of the time spent so far, within these bounds.
SAVE_SECONDS = 1.0, 30.0
LOG_SECONDS = 60


def plan(settings: Settings, grid: Grid, missing: NDArray[np.bool_]) -> list[Batch]:
    """One batch for each job. Results that jobs share, such as `bounds` across seeds, fall to the first."""
    sizes, ns = grid.at(np.arange(len(grid)))
    work, claimed = [], set[str]()
    for job, needed in zip(settings.jobs, missing, strict=True):
        keys = job.keys().values()
        work.append(Batch(job, sizes, ns, needed).only(needed & [key not in claimed for key in keys]))
        claimed.update(keys)
    return list(filter(len, work))


def compute(settings: Settings, work: list[Batch], cache: Cache) -> None:
    start_backend = pkgutil.resolve_name(BACKENDS[settings.cluster.name])
    keys = {id(batch.job): list(batch.job.keys().values()) for batch in work}
    with _progress(sum(int(batch.needed.sum()) for batch in work)) as advance, _saving(cache) as save:
        backend = start_backend(settings.functions, settings.limits, **settings.cluster.settings)
        for batch, outcome in schedule(work, backend):
            for key, parts in zip(keys[id(batch.job)], outcome.parts, strict=True):
                for part in parts:
                    save(key, part)
                    advance(len(part))


@contextmanager
def _saving(cache: Cache) -> Iterator[Callable[[str, pa.Table], None]]:
    """Parts are gathered and written by another thread, so that a slow store does not idle the workers."""
    waiting: SimpleQueue[tuple[str, pa.Table]] = SimpleQueue()
    ended, start = threading.Event(), time.monotonic()

    def write() -> None:
        last = False
        while not last:
            last = ended.wait(float(np.clip((time.monotonic() - start) / 100, *SAVE_SECONDS)))
            gathered: dict[str, list[pa.Table]] = {}
            for key, part in (waiting.get() for _ in range(waiting.qsize())):
                gathered.setdefault(key, []).append(part)
            for key, parts in gathered.items():
                cache.add(key, parts)

    def save(key: str, part: pa.Table) -> None:
        if writer.done():
            writer.result()  # It has failed, and the sweep stops with its error.
        waiting.put((key, part))

    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(write)
        try:
            yield save
        finally:
            ended.set()
    writer.result()


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and a line a minute in a batch job's log."""
    console = Console(stderr=True)
    columns: list[Any] = [*Progress.get_default_columns(), "left,", TimeElapsedColumn(), "so far"]
    bar = Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )
    bar.add_task("Computing", total=total)
    (task,), logged = bar.tasks, time.monotonic()

    def advance(count: int) -> None:
        nonlocal logged
        bar.advance(task.id, count)
        if not console.is_terminal and time.monotonic() - logged > LOG_SECONDS:
            left = (
                "" if task.time_remaining is None else f", about {task.time_remaining // 60 + 1:.0f} min left"
            )
            print(f"{task.percentage:.0f}% done{left}.", file=sys.stderr, flush=True)
            logged = time.monotonic()

    with bar:
        yield advance
