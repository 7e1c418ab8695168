"""The unit of work: some points, and the measures that each still needs."""

import os
import pickle
import sys
import time
import traceback
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.errors import SweepError
from sweeps.execution.supervisor import IDLE, BatchFailure
from sweeps.measures.columns import Rows
from sweeps.measures.lookup import find_measure
from sweeps.measures.point import Point
from sweeps.plan.fingerprint import CodeFingerprint
from sweeps.plan.job import Job
from sweeps.redaction import redact

# A batch that runs this long hands back its other points, so that they do not wait behind dear ones.
MAX_SECONDS = 3.0

# For each measure's code, how many modules were loaded when the files were last seen to match it.
_checked: dict[CodeFingerprint, int] = {}


@dataclass(frozen=True)
class Batch:
    job: Job
    sizes: NDArray[np.float64]
    ns: NDArray[np.int64]
    needed: NDArray[np.bool_]  # points by measures
    losses: int = 0  # how often these points were running when a process died

    def __len__(self) -> int:
        return len(self.ns)

    def __getitem__(self, points: slice | NDArray[Any]) -> "Batch":
        return replace(self, sizes=self.sizes[points], ns=self.ns[points], needed=self.needed[points])

    def only(self, needed: NDArray[np.bool_]) -> "Batch":
        return replace(self, needed=needed)[np.flatnonzero(needed.any(axis=1))]


@dataclass(frozen=True)
class Outcome:
    done: int  # how many of the batch's points, from its start
    seconds: float
    parts: list[list[pa.Table]]  # by measure


def evaluate(batch: Batch, step: memoryview) -> Outcome:
    """Keeps `step[0]` at the measure and point that are running."""
    job = batch.job
    for code in set(job.code) - _checked.keys():
        code.check_libraries()
    functions = [find_measure(measure.name).function for measure in job.measures]
    work = [(*item, Rows()) for item in zip(range(len(functions)), job.measures, functions, strict=True)]
    start, done = time.perf_counter(), 0
    for size, n, needed in zip(batch.sizes.tolist(), batch.ns.tolist(), batch.needed.tolist(), strict=True):
        for column, measure, function, rows in work:
            if not needed[column]:
                continue
            step[0] = done * len(work) + column
            try:
                rows.add(size, n, function(Point(job.case, size, n, measure.name), **measure.settings))
            except BaseException as error:
                rows.add_failure(size, n, _describe(error))
        done += 1
        if time.perf_counter() - start > MAX_SECONDS:
            break
    step[0] = IDLE
    seconds = time.perf_counter() - start
    _check_sources(job)
    return Outcome(done, seconds, [rows.tables() for *_, rows in work])


def decode(answer: bytes | BatchFailure) -> Outcome | BatchFailure:
    """In the driver: what a supervisor has returned."""
    outcome = pickle.loads(answer) if isinstance(answer, bytes) else answer
    if isinstance(outcome, SweepError):
        raise outcome
    return outcome


def _describe(error: BaseException) -> str:
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    ours = frame.f_globals.get("__name__") in (__name__, Rows.__module__)
    place = "" if ours else f" ({os.path.basename(frame.f_code.co_filename)}, line {line})"
    return redact(f"{type(error).__name__}: {error}") + place


def _check_sources(job: Job) -> None:
    """Keep numbers from code edited mid-sweep from being stored under the old code's key.

    An edit matters only to a process that imports after it, so files are reread only after an import.
    """
    for code in job.code:
        if _checked.get(code) != len(sys.modules):
            code.check_source()
            _checked[code] = len(sys.modules)
