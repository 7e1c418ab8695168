"""The process that talks to MLflow: `scribe PIPE`.

It loads MLflow while the driver computes, and logs while the driver draws. Ctrl-C does not reach it: inside
one of MLflow's transactions that can leave a run that no search finds. It ends when the pipe closes.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from sweeps.environment import collect_rarely, python_command, python_path
from sweeps.tracking import client as runs

GRACE = 10  # seconds after Ctrl-C in which to end the runs


class Scribe:
    """The driver's end. One process serves all of a driver's sweeps."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def start(self, output: Path, server: str | None) -> None:
        if self._process and self._process.poll() is None:
            return
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                python_command(__name__, theirs.fileno()),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | python_path(),
                start_new_session=True,
            )
        self._send((output, server))

    def log(
        self, output: Path, server: str | None, run: runs.Run, more: Callable[[], runs.Additions]
    ) -> tuple[str, str]:
        """The experiment's id, and what went wrong, if anything. `more` is called in either case."""
        try:
            self.start(output, server)
            self._send((output, server, run))
            self._send(more())
            with suppress(EOFError, ConnectionError):
                return self._pipe.recv()
        except BaseException:
            self.stop()
            raise
        self.stop()
        return "", "the process that logs to it died"

    def stop(self) -> None:
        if self._process:
            self._pipe.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE)
            self._process.kill()
            self._process.wait()
        self._process = None

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # Its death shows when the answer is due.
            self._pipe.send(message)


class _Inbox:
    """Reads on a thread of its own, so that the driver never waits to send, and its end is seen at once."""

    def __init__(self, pipe: Connection) -> None:
        self.writing = threading.Lock()  # held while a run is open
        self._messages: SimpleQueue[bytes] = SimpleQueue()
        self._closed = False
        threading.Thread(target=self._read, args=[pipe], daemon=True).start()

    def get(self) -> Any:
        message = self._messages.get()
        self.heed()
        return pickle.loads(message)

    def heed(self) -> None:
        if self._closed:
            raise SystemExit

    def _read(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._messages.put(pipe.recv_bytes())
        self._closed = True
        self._messages.put(b"")
        with self.writing:
            os._exit(0)


def main(handle: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to every process of a job.
    collect_rarely()
    pipe = Connection(handle)
    inbox = _Inbox(pipe)
    output, server = inbox.get()
    with suppress(Exception):  # It comes up again, and is reported, when there is a run to log.
        runs.load_mlflow()
        if not server:
            with runs.open_experiment(output):
                pass
    with suppress(ConnectionError):
        while True:
            pipe.send(_answer(inbox, *inbox.get()))


def _answer(inbox: _Inbox, output: Path, server: str | None, run: runs.Run) -> tuple[str, str]:
    more = cache(inbox.get)
    try:
        with runs.open_experiment(output, server) as (client, experiment):
            if runs.is_new(client, experiment, run):
                with inbox.writing:
                    runs.write(client, experiment, run, more, inbox.heed)
        answer = experiment, ""
    except Exception as error:
        answer = "", f"{type(error).__name__}: {error}"
    more()  # The driver sends it whether or not it is needed.
    return answer


if __name__ == "__main__":
    main(int(sys.argv[1]))
