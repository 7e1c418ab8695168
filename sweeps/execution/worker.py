"""The process in which measures run: `worker PIPE STEP`, with the two handles that its supervisor passes."""

import ctypes
import gc
import mmap
import os
import pickle
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

from sweeps.errors import SweepError

PR_SET_PDEATHSIG = 1


def main(pipe_handle: int, step_handle: int) -> None:
    """Answer each batch that arrives on the pipe, until it closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A sweep could crash once for each of its points.
    os.set_inheritable(pipe_handle, False)
    pipe, step = Connection(pipe_handle), memoryview(mmap.mmap(step_handle, 8)).cast("q")
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send_bytes(pickle.dumps(_answer(pipe.recv_bytes(), step)))


def _answer(batch: bytes, step: memoryview) -> object:
    try:
        return _evaluator()(pickle.loads(batch), step)
    except ImportError as error:
        return SweepError(f"The worker on {os.uname().nodename} lacks one of permmix's dependencies: {error}")
    except SweepError as error:
        return error


@cache
def _evaluator() -> Callable[..., object]:
    gc.disable()  # Imports leave next to no garbage, and searching them for it takes a fifth of their time.
    try:
        import pyarrow as pa

        from sweeps.execution.batch import evaluate

        pa.scalar([0.0])  # Arrow imports pandas on first use, which is not to count against a point.
    finally:
        gc.freeze()
        gc.enable()
    return evaluate


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
