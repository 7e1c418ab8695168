"""The process in which measures run: `child PIPE STEP`, the two handles that its supervisor passes."""

import ctypes
import mmap
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from sweeps.errors import SweepError

PR_SET_PDEATHSIG = 1


def main(pipe_handle: int, step_handle: int) -> None:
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
        from sweeps.execution.batch import evaluate

        return evaluate(pickle.loads(batch), step)
    except ImportError as error:
        return SweepError(f"The worker on {os.uname().nodename} lacks one of permmix's dependencies: {error}")
    except SweepError as error:
        return error


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
