"""Threads that help with a sum if they get to it in time. Nobody ever waits for them.

Numba's own pools are unsafe after a fork or under concurrent callers, and a future's hand-off costs a
tenth of a small permanent.
"""

import os
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from threading import Thread
from typing import Any

from numba import config
from numba.np.ufunc import parallel

Job = tuple[Callable[..., object], tuple[Any, ...]]


def threads() -> int:
    """`numba.get_num_threads()` without its lock, which a forked child that is killed can leave held."""
    own = vars(parallel)
    return own["_get_num_threads"]() if own["_is_initialized"] else vars(config)["NUMBA_NUM_THREADS"]


def offer(helpers: int, work: Callable[..., object], *arguments: Any) -> None:
    """Have this many other threads call `work`, sooner or later. It must release the GIL."""
    for index in range(helpers):
        _inbox(index, os.getpid()).put((work, arguments))


@cache
def _inbox(index: int, process: int) -> SimpleQueue[Job]:
    """A thread for each process, since none survives a fork."""
    inbox: SimpleQueue[Job] = SimpleQueue()
    Thread(target=_serve, args=(inbox,), name=f"permmix-{index}", daemon=True).start()
    return inbox


def _serve(inbox: SimpleQueue[Job]) -> None:
    while True:
        work, arguments = inbox.get()
        work(*arguments)
