"""Runs batches in a child process and watches it, so that a crash, a hang or a leak is pinned on one point.

A Ray worker imports this file and nothing heavier: batches and outcomes pass through it as pickled bytes.
"""

import atexit
import mmap
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe

import psutil

from sweeps.environment import ONE_THREAD, python_command

IDLE = -1  # the step of a child that is not inside a measure
TICK = 0.05  # seconds between looks at the child


@dataclass(frozen=True)
class Limits:
    """The most time and resident memory that one measure may use at one point, and the most failed points."""

    seconds: float
    memory_gb: float
    failures: int | None = None


@dataclass(frozen=True)
class BatchFailure:
    """A batch whose process died."""

    reason: str
    # What was running, if known: its place in the batch's flattened table of points by measures.
    step: int = IDLE
    # False if the cause may have lain outside the point, so that it deserves another try.
    certain: bool = False


class _Child:
    """A process that runs `sweeps.execution.worker`, and the pipe to it."""

    def __init__(self, environment: dict[str, str], generation: int) -> None:
        self.generation = generation
        self.pipe, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(8)
            # The child writes here which step it is at, which costs it nothing and outlives it.
            self.step = memoryview(mmap.mmap(shared.fileno(), 8)).cast("q")
            self.step[0] = IDLE
            handles = [theirs.fileno(), shared.fileno()]
            command = python_command("sweeps.execution.worker", *handles)
            self.process = subprocess.Popen(
                command, pass_fds=handles, env=os.environ | environment | ONE_THREAD
            )
        self._usage = psutil.Process(self.process.pid)

    def run(self, batch: bytes, limits: Limits) -> bytes | BatchFailure:
        """Send a batch, and wait until the child answers, passes a limit or dies."""
        with suppress(EOFError, ConnectionError, psutil.NoSuchProcess):
            self.pipe.send_bytes(batch)
            step, ticks = IDLE, 0  # Ticks and not the clock, which runs on while a sweep is suspended.
            while not self.pipe.poll(TICK) and self.process.poll() is None:
                previous, step = step, self.step[0]
                ticks = ticks + 1 if step == previous else 0
                if step == IDLE:
                    continue
                if ticks * TICK > limits.seconds:
                    reason = f"it ran for longer than limits.seconds={limits.seconds:g}"
                    return BatchFailure(reason, step, certain=True)
                if self._usage.memory_info().rss > limits.memory_gb * 1e9 and self.step[0] == step:
                    # Not certain: earlier points may have left the memory behind.
                    reason = f"it used more memory than limits.memory_gb={limits.memory_gb:g}"
                    return BatchFailure(reason, step, certain=False)
            if self.pipe.poll():
                return self.pipe.recv_bytes()
        status = self.process.wait()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return BatchFailure(f"the worker died ({cause})", self.step[0])

    def stop(self) -> None:
        """Kill the child, and any process that a measure has started."""
        with suppress(psutil.NoSuchProcess):
            for process in self._usage.children(recursive=True):
                process.kill()
        self.process.kill()
        self.process.wait()
        self.pipe.close()


_child: _Child | None = None
_generation = 0


def current_generation() -> int:
    """In the driver: the number to pass to `supervise`."""
    return _generation


def retire_children() -> None:
    """In the driver: run later batches in new children, which hold no code or data loaded so far."""
    global _generation
    _generation += 1


def supervise(
    batch: bytes, limits: Limits, environment: dict[str, str], fresh: bool, generation: int
) -> bytes | BatchFailure:
    """The child's answer to a batch. The child is kept for the next batch, unless this one is lost."""
    global _child
    # A point on trial is `fresh`, so that it is not blamed for what earlier ones left behind.
    if fresh or (_child and _child.generation != generation):
        stop()
    _child = _child or _Child(environment, generation)
    answer = None
    try:
        answer = _child.run(batch, limits)
        return answer
    finally:
        if not isinstance(answer, bytes):
            stop()


@atexit.register
def stop() -> None:
    """End this process's child, if it has one."""
    global _child
    if _child:
        _child.stop()
    _child = None
