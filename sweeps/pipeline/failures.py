"""Shows the first failure of each kind as it arrives, and counts failed points against `limits.failures`."""

import re

from sweeps.execution.batch import Batch, Outcome
from sweeps.measures.columns import FAILURE, SIZE, N
from sweeps.pipeline.progress import say

MAX_KINDS_SHOWN = 10


class Failures:
    """The failures of one run of a sweep. `limit` is the number of failed points at which it stops."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self.first = ""  # the first failure, as it was shown
        self._points: set[tuple[int, float, int]] = set()  # the job's identity, size and n
        self._kinds: set[tuple[str, str]] = set()

    @property
    def allowance(self) -> int | None:
        """How many more points may fail before the sweep stops, or None if there is no limit."""
        return None if self.limit is None else max(self.limit - len(self._points), 0)

    def note(self, batch: Batch, outcome: Outcome) -> None:
        """Take in the failures among a batch's results."""
        for measure, parts in zip(batch.job.measures, outcome.parts, strict=True):
            for part in parts:
                if part[FAILURE].null_count == len(part):
                    continue
                for row in part.select([SIZE, N, FAILURE]).drop_null().to_pylist():
                    if self.limit is not None:
                        self._points.add((id(batch.job), row[SIZE], row[N]))
                    self._show_if_new(measure.name, row[SIZE], row[N], row[FAILURE])

    def _show_if_new(self, measure: str, size: float, n: int, message: str) -> None:
        kind = measure, _kind(message)
        if kind not in self._kinds and len(self._kinds) < MAX_KINDS_SHOWN:
            self._kinds.add(kind)
            line = f"{measure} failed at size={size:g} n={n}: {message.splitlines()[0]}"
            self.first = self.first or line
            say(line)


def _kind(message: str) -> str:
    """An exception's type and place, which leaves out the values in its text, or else the whole message."""
    place = re.search(r"\([^()]*, line \d+\)$", message)
    return message.partition(":")[0] + (place[0] if place else "")
