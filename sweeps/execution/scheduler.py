"""Streams points to a back end, in batches sized from their measured cost, and retries what is lost."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from sweeps.errors import SweepError
from sweeps.execution.batch import MAX_SECONDS, Batch, Outcome
from sweeps.execution.supervisor import IDLE, BatchFailure
from sweeps.measures.columns import Rows
from sweeps.measures.lookup import find_measure

TARGET_SECONDS = 0.5
# On a large cluster, batches last longer, so that the driver sees no more than this many a second.
BATCH_RATE = 200
MAX_BATCH = 20_000
# A size with no more points than this goes to one worker, if a measure shares work between them.
SHORT_ROW = 32
# A measure fails at a point once it has died there this often. A lost node counts for half a death.
DEATHS = 2
# The sweep stops if this many batches in a row, besides those in flight at once, die outside any measure.
HOPELESS = 40


class Backend(Protocol):
    @property
    def slots(self) -> int:
        """How many batches to keep in flight just now."""

    def submit(self, batch: Batch) -> None: ...

    def collect(self) -> list[tuple[Batch, Outcome | BatchFailure]]:
        """Wait a while, and return the submitted batches that have ended."""


def schedule(work: list[Batch], backend: Backend) -> Iterator[tuple[Batch, Outcome]]:
    """Compute batches of any length, yielding results as they arrive."""
    queue = _Queue(work)
    in_flight = widest = unexplained = 0
    while queue.points or in_flight:
        slots = backend.slots
        widest = max(widest, slots)
        while queue.points and in_flight < slots:
            backend.submit(queue.take(slots))
            in_flight += 1
        for batch, outcome in backend.collect():
            in_flight -= 1
            if isinstance(outcome, Outcome):
                unexplained = 0
                queue.finish(batch, outcome)
                yield batch, outcome
                continue
            unexplained += outcome.step == IDLE
            if unexplained > HOPELESS + widest:
                raise SweepError(
                    f"No batch gets done: {outcome.reason}. Mend that, and the same command resumes."
                )
            for piece in _after_loss(batch, outcome):
                if piece.losses >= 2 * DEATHS:
                    yield piece, _failure(piece, outcome.reason)
                else:
                    queue.put_back(piece)


def shared_row(batch: Batch, point: int) -> slice:
    """The points that share work with this one: those of its size, or else itself alone."""
    first, end = (int(batch.sizes.searchsorted(batch.sizes[point], side)) for side in ("left", "right"))
    shares = [find_measure(measure.name).shares_size for measure in batch.job.measures]
    together = end - first <= SHORT_ROW and (batch.needed[point] & shares).any()
    return slice(first, end) if together else slice(point, point + 1)


class _Queue:
    def __init__(self, work: list[Batch]) -> None:
        self._work = deque(filter(len, work))
        self.points = sum(map(len, work))
        self._cost = 1e-9  # seconds per point in recent batches
        self._longest = 0  # the most points that a batch has finished

    def take(self, slots: int) -> Batch:
        batch = self._work.popleft()
        seconds = min(max(TARGET_SECONDS, slots / BATCH_RATE), 0.8 * MAX_SECONDS)
        # Batches grow by steps, as the first points may be the cheapest, and shrink near the end.
        share = math.ceil(self.points / slots)
        count = max(1, min(8 * self._longest, MAX_BATCH, share, int(seconds / self._cost), len(batch)))
        row = shared_row(batch, count - 1).stop
        if row <= share or row * self._cost < MAX_SECONDS:  # else other workers would stand idle
            count = row
        self.points -= len(batch)
        self.put_back(batch[count:])
        return batch[:count]

    def put_back(self, batch: Batch) -> None:
        if len(batch):
            self._work.appendleft(batch)
            self.points += len(batch)

    def finish(self, batch: Batch, outcome: Outcome) -> None:
        cost = outcome.seconds / outcome.done
        self._cost = max(cost, (self._cost + 3 * cost) / 4, 1e-9)
        self._longest = max(self._longest, outcome.done)
        self.put_back(batch[outcome.done :])


def _after_loss(batch: Batch, lost: BatchFailure) -> list[Batch]:
    """A lost batch in pieces. Only a measure at a point that stands alone is ever blamed."""
    steps = np.arange(batch.needed.size).reshape(batch.needed.shape)
    if lost.step != IDLE:
        suspect = batch.only(steps == lost.step)
        blame = 2 * DEATHS if lost.certain else 2
        return [
            batch.only(batch.needed & (steps != lost.step)),
            replace(suspect, losses=batch.losses + blame),
        ]
    wanted = steps[batch.needed]
    if len(wanted) == 1:
        return [replace(batch, losses=batch.losses + 1)]
    early = steps < wanted[len(wanted) // 2]
    return [batch.only(batch.needed & ~early), batch.only(batch.needed & early)]


def _failure(batch: Batch, reason: str) -> Outcome:
    rows = Rows()
    rows.add_failure(float(batch.sizes[0]), int(batch.ns[0]), reason)
    return Outcome(1, 0.0, [rows.tables() if needed else [] for needed in batch.needed[0]])
