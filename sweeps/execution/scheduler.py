"""Streams points to a back end, in batches sized from their measured cost."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sweeps.execution.batch import MAX_SECONDS, Batch, Job, Outcome
from sweeps.grid import Grid
from sweeps.lookup import find_measure
from sweeps.values import Rows

TARGET_SECONDS = 0.5
MAX_BATCH = 20_000
# A size with no more points than this goes to one worker, if a measure shares work between them.
SHORT_ROW = 32


@dataclass(frozen=True)
class Lost:
    """A batch whose worker died."""

    reason: str


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """How many batches to keep in flight."""

    def submit(self, batch: Batch) -> None: ...

    def collect(self) -> tuple[Batch, Outcome | Lost]:
        """Wait for any one submitted batch."""


def schedule(job: Job, grid: Grid, missing: NDArray[np.bool_], backend: Backend) -> Iterator[Outcome]:
    """Compute what is missing, yielding results as they arrive."""
    queue = _Queue(job, grid, missing)
    in_flight = 0
    while queue or in_flight:
        while queue and in_flight < backend.slots:
            backend.submit(queue.take(backend.slots))
            in_flight += 1
        batch, outcome = backend.collect()
        in_flight -= 1
        if isinstance(outcome, Outcome):
            queue.finish(batch, outcome)
            yield outcome
        elif halves := _halves(batch):
            queue.returned.extend(halves)
        else:
            yield _failure(batch, outcome.reason)


class _Queue:
    def __init__(self, job: Job, grid: Grid, missing: NDArray[np.bool_]) -> None:
        self._job, self._grid, self._missing = job, grid, missing
        self._points = np.flatnonzero(missing.any(axis=1))
        self._shares_size = np.array([find_measure(measure.name).shares_size for measure in job.measures])
        self._cost = 0.0  # seconds per point in recent batches
        self._longest = 0  # the most points that a batch has finished
        self.returned: deque[Batch] = deque()

    def __bool__(self) -> bool:
        return len(self._points) + len(self.returned) > 0

    def take(self, slots: int) -> Batch:
        if self.returned:
            return self.returned.popleft()
        # Batches grow by steps, as the first points may be the cheapest, and shrink near the end.
        count = min(8 * self._longest, MAX_BATCH, math.ceil(len(self._points) / slots))
        count = max(1, min(count, int(TARGET_SECONDS / max(self._cost, 1e-9))))
        last, row = self._points[count - 1], len(self._grid.ns)
        if row <= SHORT_ROW and (self._missing[last] & self._shares_size).any():
            count = int(np.searchsorted(self._points, (last // row + 1) * row))
        points, self._points = self._points[:count], self._points[count:]
        return Batch(self._job, *self._grid.at(points), self._missing[points])

    def finish(self, batch: Batch, outcome: Outcome) -> None:
        cost = outcome.seconds / outcome.done
        self._cost = max(cost, (self._cost + 3 * cost) / 4)
        self._longest = max(self._longest, outcome.done)
        step = max(1, int(MAX_SECONDS / max(cost, 1e-9)))
        self.returned.extend(batch[start : start + step] for start in range(outcome.done, len(batch), step))


def _halves(batch: Batch) -> list[Batch]:
    """Split a lost batch by points and then by measures, until the one that kills its worker stands alone."""
    if len(batch) > 1:
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    alone = np.eye(batch.needed.shape[1], dtype=bool)[batch.needed[0]]
    return [Batch(batch.job, batch.sizes, batch.ns, row[None]) for row in alone] if len(alone) > 1 else []


def _failure(batch: Batch, reason: str) -> Outcome:
    rows = Rows()
    rows.add_failure(float(batch.sizes[0]), int(batch.ns[0]), reason)
    return Outcome(1, 0.0, [rows.tables() if needed else [] for needed in batch.needed[0]])
