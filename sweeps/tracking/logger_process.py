"""The process that talks to MLflow, and the driver's handle on it.

It loads MLflow while the driver computes, and logs while the driver draws. Ctrl-C does not reach it: inside
one of MLflow's transactions that can leave a run that no search finds. It ends when its pipe closes.
"""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

from sweeps.environment import collect_rarely, python_command, python_path
from sweeps.tracking.client import load_mlflow, open_experiment
from sweeps.tracking.runs import Run
from sweeps.tracking.store import open_store
from sweeps.tracking.views import save_views
from sweeps.tracking.writer import Writer

GRACE = 10  # seconds after Ctrl-C in which to end the open runs

Request = tuple[Path, str | None, Run | None]  # the output folder, the server, and the run if there is one
Answer = tuple[str, str]  # the experiment's id, and what went wrong; one of them is empty


class MlflowLogger:
    """Sends requests to the process, which answers each in turn. One serves all of a driver's sweeps."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._unanswered = 0
        atexit.register(self.stop)

    def submit(self, output: Path, server: str | None, run: Run | None = None) -> None:
        """Have the run logged, or with no run the store opened, and return at once."""
        if not self._process or self._process.poll() is not None:
            self._start()
        self._unanswered += 1
        with suppress(ConnectionError):  # Its death shows in `wait`.
            self._pipe.send((output, server, run))

    def wait(self) -> Answer:
        """Wait until every request is answered, and return the last answer."""
        answer = "", ""
        try:
            while self._unanswered:
                answer = self._pipe.recv()
                self._unanswered -= 1
        except (EOFError, ConnectionError):
            self.stop()
            return "", "the process that logs to it died"
        except BaseException:
            self.stop()
            raise
        return answer

    def stop(self) -> None:
        """End the process, and with it any request that is not yet answered."""
        if self._process:
            self._pipe.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE)
            self._process.kill()
            self._process.wait()
        self._process, self._unanswered = None, 0

    def _start(self) -> None:
        self.stop()
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                python_command(__name__, theirs.fileno()),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | python_path(),
                start_new_session=True,
            )


class _Inbox:
    """Reads on a thread of its own, so that the driver never waits to send, and its end is seen at once."""

    def __init__(self, pipe: Connection) -> None:
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._closed = False
        threading.Thread(target=self._read, args=[pipe], daemon=True).start()

    def get(self) -> Request | None:
        """The next request, or None once the driver has gone."""
        request = self._requests.get()
        return None if self._closed else request

    def check_cancelled(self) -> None:
        if self._closed:
            raise SystemExit

    def _read(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._requests.put(pipe.recv())
        self._closed = True
        self._requests.put(None)


def main(handle: int) -> None:
    """Answer the requests that come down the pipe with this file descriptor."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends it to every process of a job.
    collect_rarely()
    pipe = Connection(handle)
    inbox = _Inbox(pipe)
    with suppress(ConnectionError):
        while request := inbox.get():
            try:
                answer = _log(inbox, *request), ""
            except Exception as error:
                answer = "", f"{type(error).__name__}: {error}"
            pipe.send(answer)


def _log(inbox: _Inbox, output: Path, server: str | None, run: Run | None) -> str:
    load_mlflow()
    inbox.check_cancelled()
    if not server:
        with open_store(output, inbox.check_cancelled) as store:
            if run:
                store.log(run)
            return store.writer.experiment
    if not run:
        return ""
    with open_experiment(output, server) as (client, experiment):
        save_views(client, experiment)
        Writer(client, experiment, inbox.check_cancelled).log(run)
        return experiment


if __name__ == "__main__":
    main(int(sys.argv[1]))
