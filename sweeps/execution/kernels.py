"""Workers take turns to compile permmix's kernels, so that one compiles and the rest load its result."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core import event
from numba.core.dispatcher import Dispatcher


class _NotOnDiskError(Exception):
    pass


class _OnlyLoading(event.Listener):
    """Numba announces a compilation once it has found nothing in its cache."""

    def on_start(self, event: event.Event) -> None:
        raise _NotOnDiskError

    def on_end(self, event: event.Event) -> None:
        pass


def compile_in_turns() -> None:
    load_or_compile = Dispatcher.compile

    def in_turn(kernel: Dispatcher, signature: Any) -> Any:
        module, folder = kernel.py_func.__module__, kernel.stats.cache_path
        if not folder or not module.startswith("permmix."):
            return load_or_compile(kernel, signature)
        with suppress(_NotOnDiskError), event.install_listener("numba:compile", _OnlyLoading()):
            return load_or_compile(kernel, signature)
        # One lock for each file. A kernel calls only those of its own, so no two workers wait for each other.
        with ExitStack() as turn:
            with suppress(OSError, NotImplementedError):  # another user's lock, or a disk without locks
                turn.enter_context(FileLock(Path(folder, f"{module}.lock"), is_singleton=True))
            return load_or_compile(kernel, signature)

    Dispatcher.compile = in_turn  # type: ignore[method-assign,assignment]
