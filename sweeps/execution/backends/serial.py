"""The back end that computes one batch at a time, without Ray."""

import pickle

from sweeps.environment import python_path
from sweeps.execution.batch import Batch, Outcome, decode
from sweeps.execution.supervisor import BatchFailure, Limits, current_generation, supervise


class Serial:
    """Computes in one supervised child of this process, which imports `functions` as this process does."""

    slots = 1

    def __init__(self, functions: list[str], limits: Limits) -> None:
        self._limits = limits

    def submit(self, batch: Batch) -> None:
        self._batch = batch

    def cancel(self) -> None:
        """Nothing runs between the calls of `collect`."""

    def collect(self) -> list[tuple[Batch, Outcome | BatchFailure]]:
        is_retry = self._batch.losses > 0
        answer = supervise(
            pickle.dumps(self._batch), self._limits, python_path(), is_retry, current_generation()
        )
        return [(self._batch, decode(answer))]
