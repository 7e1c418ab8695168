"""The unit of work: some points, and the measures that each still needs."""

import os
import sys
import time
import traceback
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sweeps.errors import SweepError
from sweeps.fingerprint import source_digest
from sweeps.lookup import find_measure
from sweeps.point import Case, Choice, Point
from sweeps.values import Rows

# A batch that runs this long hands back its other points, which bounds what a kill can lose.
MAX_SECONDS = 5.0

# For each measure and digest, how many modules were loaded when the two were last seen to agree.
_checked: dict[tuple[str, str], int] = {}


@dataclass(frozen=True)
class Job:
    """What all the batches of a sweep share."""

    case: Case
    measures: tuple[Choice, ...]
    code: tuple[str, ...]  # each measure's digest, as the driver saw it


@dataclass(frozen=True)
class Batch:
    job: Job
    sizes: NDArray[np.float64]
    ns: NDArray[np.int64]
    needed: NDArray[np.bool_]  # points by measures

    def __len__(self) -> int:
        return len(self.ns)

    def __getitem__(self, points: slice) -> "Batch":
        return replace(self, sizes=self.sizes[points], ns=self.ns[points], needed=self.needed[points])


@dataclass(frozen=True)
class Outcome:
    done: int  # how many of the batch's points, from its start
    seconds: float
    parts: list[list[pa.Table]]  # by measure


def evaluate(batch: Batch) -> Outcome:
    job = batch.job
    functions = [find_measure(measure.name).function for measure in job.measures]
    results = [Rows() for _ in job.measures]
    start, done = time.perf_counter(), 0
    for size, n, needed in zip(batch.sizes.tolist(), batch.ns.tolist(), batch.needed.tolist(), strict=True):
        for measure, function, rows, wanted in zip(job.measures, functions, results, needed, strict=True):
            if not wanted:
                continue
            try:
                rows.add(size, n, function(Point(job.case, size, n, measure.name), **measure.settings))
            except (Exception, SystemExit) as error:
                if _interrupted(error):
                    raise KeyboardInterrupt from None
                rows.add_failure(size, n, _describe(error))
        done += 1
        if time.perf_counter() - start > MAX_SECONDS:
            break
    seconds = time.perf_counter() - start
    parts = [rows.tables() for rows in results]
    _check_code(job)
    return Outcome(done, seconds, parts)


def _interrupted(error: BaseException | None) -> bool:
    """Numba reports a Ctrl-C that arrives in compiled code as the cause of a SystemError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _interrupted(error.__cause__))


def _describe(error: BaseException) -> str:
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    ours = frame.f_globals.get("__name__") in (__name__, Rows.__module__)
    place = "" if ours else f" ({os.path.basename(frame.f_code.co_filename)}, line {line})"
    return f"{type(error).__name__}: {error}{place}"


def _check_code(job: Job) -> None:
    """Keep numbers from code edited mid-sweep from being stored under the old code's key.

    An edit matters only to a process that imports after it, so files are reread only after an import.
    """
    for measure, code in zip(job.measures, job.code, strict=True):
        if _checked.get((measure.name, code)) != len(sys.modules):
            if not code.startswith(source_digest(measure.name)):
                raise SweepError(
                    f"The code behind {measure.name} changed while the sweep ran. Run it again. "
                    "(A measure that changes sys.path must do so at the top of its module.)"
                )
            _checked[measure.name, code] = len(sys.modules)
