"""The back end that computes on an embedded Ray, which neither calls nor listens beyond loopback."""

import atexit
import logging
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

from sweeps.environment import QUIET_RAY
from sweeps.errors import SweepError
from sweeps.execution.batch import Batch, Outcome, evaluate
from sweeps.execution.scheduler import Lost

os.environ.update(QUIET_RAY)

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError

_TOKEN = secrets.token_hex(32)


# The scheduler retries, since Ray would rerun for ever a task that always runs out of memory.
@ray.remote(max_retries=0)
def _evaluate(batch: Batch, home: str) -> Outcome:
    os.environ["HOME"] = home
    return evaluate(batch)


class LocalRay:
    """Ray starts once and lasts until the process exits, so the sweeps of a --multirun share it."""

    def __init__(self, workers: int | None) -> None:
        self._home = str(Path.home())
        if ray.is_initialized() and workers not in (None, ray.cluster_resources()["CPU"]):
            ray.shutdown()
        if not ray.is_initialized():
            _start(workers, self._home)
        # One spare batch keeps a worker busy while the driver writes.
        self.slots = int(ray.cluster_resources()["CPU"]) + 1
        self._running: dict[Any, Batch] = {}

    def submit(self, batch: Batch) -> None:
        self._running[_evaluate.remote(batch, self._home)] = batch

    def collect(self) -> tuple[Batch, Outcome | Lost]:
        (ready,), _ = ray.wait(list(self._running))
        batch = self._running.pop(ready)
        try:
            return batch, ray.get(ready)
        except (WorkerCrashedError, OutOfMemoryError):
            return batch, Lost("the worker died: it crashed, was killed or ran out of memory")
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, SweepError):
                raise error.cause from None
            raise SweepError(f"Ray failed; the same command resumes. {error}") from error


def _start(workers: int | None, home: str) -> None:
    # Not under TMPDIR, which may be too long for the paths of Ray's sockets.
    private = tempfile.mkdtemp(prefix="permmix-", dir="/tmp" if os.name == "posix" else None)
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    # Ray asks cloud metadata addresses who hosts it, unless it finds this file in the home folder.
    Path(private, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=private, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)))
    os.environ["RAY_AUTH_TOKEN"] = _TOKEN
    others = set(psutil.Process().children(recursive=True))
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address="local",
            num_cpus=workers,
            include_dashboard=False,
            object_store_memory=256 * 2**20,
            logging_level=logging.ERROR,
            _temp_dir=private,
        )
    finally:
        os.environ["HOME"] = home
        signal.signal(signal.SIGTERM, on_terminate)
    pids = [str(child.pid) for child in set(psutil.Process().children(recursive=True)) - others]
    command = [sys.executable, "-m", "sweeps.execution.janitor", private, *pids]
    janitor = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    atexit.register(janitor.communicate)
    atexit.register(ray.shutdown)  # Last in, first out.
