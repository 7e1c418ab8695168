"""Carries messages from a worker's forked children back to it, through a file that they inherit."""

import fcntl
import json
import os
import tempfile
from typing import Any


class ForkLog:
    """Unlike a pipe, it never makes a child wait for a parent that is itself waiting for the child."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  It lasts as long as the process.
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        self._parent, self._received = os.getpid(), 0

    def send(self, *message: Any) -> None:
        """In a child, add a message. In the parent, do nothing."""
        if os.getpid() != self._parent:
            self._file.write(json.dumps(message).encode() + b"\n")

    def receive(self) -> list[list[Any]]:
        """The whole messages that have arrived since the last call."""
        handle = self._file.fileno()
        new = os.pread(handle, os.fstat(handle).st_size - self._received, self._received)
        whole = new[: new.rfind(b"\n") + 1]
        self._received += len(whole)
        return [json.loads(line) for line in whole.splitlines()]
