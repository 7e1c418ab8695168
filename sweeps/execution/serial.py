"""The back end that computes in the driver's own process."""

from sweeps.execution.batch import Batch, Outcome, evaluate


class Serial:
    slots = 1

    def submit(self, batch: Batch) -> None:
        self._batch = batch

    def collect(self) -> tuple[Batch, Outcome]:
        return self._batch, evaluate(self._batch)
