"""Batches as Ray tasks, on whichever cluster Ray is connected to."""

import logging
import pickle
import signal
import sys
import time
from typing import Any

import ray
from ray import exceptions

from sweeps.errors import SweepError
from sweeps.execution.batch import Batch, Outcome, decode
from sweeps.execution.supervisor import BatchFailure, Limits, current_generation, supervise

# The scheduler retries, since Ray would rerun for ever a task that always runs out of memory.
_supervise = ray.remote(max_retries=0)(supervise)
_WORKER_LOST = (
    exceptions.WorkerCrashedError,
    exceptions.OutOfMemoryError,
    exceptions.NodeDiedError,
    exceptions.LocalRayletDiedError,
    exceptions.ObjectLostError,
)
_CANCEL_SECONDS = 5.0  # heuristic: the longest wait for cancelled tasks to end
# Seconds between counts of the cluster's cores, and the longest that `collect` waits.
RECOUNT_SECONDS = 1.0
# Ray waits for minutes on tasks whose node is cut off, and does not say which they are. So any task that
# was in flight when a node went gets a copy if it is still unanswered this many seconds later. The first
# of the two to answer counts, so a long point on a healthy node is neither restarted nor blamed.
COPY_AFTER_SECONDS = 10.0


def connect(**options: Any) -> None:
    """Call `ray.init`, and put back the handler of SIGTERM that it replaces."""
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(logging_level=logging.ERROR, **options)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)


class RayTasks:
    """A back end that runs each batch as one Ray task. `environment` is added to the measures' own."""

    def __init__(self, limits: Limits, environment: dict[str, str]) -> None:
        self._limits, self._environment = limits, environment
        self._running: dict[Any, Batch] = {}
        self._cores, self._counted = -1, -float("inf")
        self._nodes: set[str] = set()
        self._deadlines: dict[Any, float] = {}
        self._copies: dict[Any, Any] = {}  # by the original task

    @property
    def slots(self) -> int:
        """How many batches to keep in flight: one for each core that the cluster has now, and some spare.

        The spare ones keep workers busy while the driver answers, and prompt an autoscaler.
        """
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._recount()
        return self._cores + 1 + self._cores // 4

    def submit(self, batch: Batch) -> None:
        self._running[self._start(batch)] = batch

    def collect(self) -> list[tuple[Batch, Outcome | BatchFailure]]:
        originals = {copy: task for task, copy in self._copies.items()}
        tasks = [*self._running, *originals]
        ray.wait(tasks, timeout=RECOUNT_SECONDS)
        ready, _ = ray.wait(tasks, num_returns=len(tasks), timeout=0)
        ended = []
        for answered in ready:
            if (task := originals.get(answered, answered)) not in self._running:
                continue  # Both have answered at once.
            ended.append((self._running.pop(task), _outcome(answered)))
            self._deadlines.pop(task, None)
            if copy := self._copies.pop(task, None):
                ray.cancel(copy if answered == task else task, force=True)
        self._copy_overdue()
        return ended

    def cancel(self) -> None:
        tasks = [*self._running, *self._copies.values()]
        for task in tasks:
            ray.cancel(task, force=True)
        if tasks:  # Ray should not be shut down while it is still cancelling.
            ray.wait(tasks, num_returns=len(tasks), timeout=_CANCEL_SECONDS)

    def _recount(self) -> None:
        """Count the cluster's cores. If a node has gone, set a deadline for every task in flight."""
        resources = ray.cluster_resources()
        cores = int(resources.get("CPU", 0))
        nodes = {key for key in resources if key.startswith("node:")}
        if self._nodes - nodes:
            for task in self._running:
                self._deadlines.setdefault(task, time.monotonic() + COPY_AFTER_SECONDS)
        if cores == 0 and self._cores != 0:
            print("The cluster has no cores; waiting for a worker to join.", file=sys.stderr, flush=True)
        self._nodes, self._cores, self._counted = nodes, cores, time.monotonic()

    def _start(self, batch: Batch) -> Any:
        return _supervise.remote(
            pickle.dumps(batch), self._limits, self._environment, batch.losses > 0, current_generation()
        )

    def _copy_overdue(self) -> None:
        """Start a second task for each batch that is past its deadline."""
        overdue = [task for task, deadline in self._deadlines.items() if deadline < time.monotonic()]
        for task in overdue:
            del self._deadlines[task]
            if task in self._copies:  # It may have been on the node that went this time.
                ray.cancel(self._copies[task], force=True)
            self._copies[task] = self._start(self._running[task])
        if overdue:
            print("A node was lost; unanswered batches also run elsewhere.", file=sys.stderr, flush=True)


def _outcome(task: Any) -> Outcome | BatchFailure:
    """The result of a task that has ended."""
    try:
        return decode(ray.get(task))
    except _WORKER_LOST as error:
        return BatchFailure(f"the worker died or its node was lost ({type(error).__name__})")
    except exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise SweepError(f"A Ray task failed: {cause} Fix that, and the same command resumes.") from error
