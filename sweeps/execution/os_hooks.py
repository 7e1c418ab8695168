"""Reports the kinds of reading for which Python has no audit event. Only workers install these hooks."""

import functools
import os
import sys
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any


def report_lookups(report: Callable[[Any], None]) -> None:
    """Pass to `report` each path given to `os.stat`, `os.lstat` or `os.access`, as by `os.path.exists`."""

    def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def lookup(path: Any, *arguments: Any, **options: Any) -> Any:
            if options.get("dir_fd") is None:
                report(path)
            return original(path, *arguments, **options)

        # `shutil` looks in these sets to learn what a function can do.
        abilities = (
            os.supports_fd,
            os.supports_dir_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        )
        for functions in abilities:
            if original in functions:
                functions.add(lookup)
        return lookup

    os.stat, os.lstat, os.access = wrap(os.stat), wrap(os.lstat), wrap(os.access)


def report_conversions(report: Callable[[Any], None]) -> None:
    """Pass to `report` each path that `os.path.expanduser` or `os.fsencode` returns to a library.

    Libraries call one of these on a path before they pass it to compiled code, as pyarrow does.
    """

    def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def convert(*arguments: Any, **options: Any) -> Any:
            path = original(*arguments, **options)
            # The standard library has audit events, and also encodes text that is no path.
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            if caller.partition(".")[0] not in sys.stdlib_module_names:
                report(path)
            return path

        return convert

    os.path.expanduser, os.fsencode = wrap(os.path.expanduser), wrap(os.fsencode)


def report_spawns(report: Callable[[], None]) -> None:
    """Call `report` when `multiprocessing` starts a process that is no fork, and so lacks these hooks."""
    forks: list[None] = []
    os.register_at_fork(after_in_parent=lambda: forks.append(None))
    original = BaseProcess.start

    @functools.wraps(original)
    def start(self: BaseProcess) -> None:
        forks.clear()
        original(self)
        if not forks:
            report()

    BaseProcess.start = start  # type: ignore[method-assign]


def report_variables(report: Callable[[str], None]) -> None:
    """Pass to `report` the name of each variable that is read, or "" when all their names are listed."""

    class ReportingEnviron(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: Any) -> Any:
            if isinstance(name, str | bytes):
                report(os.fsdecode(name))
            return super().__getitem__(name)

        def __iter__(self) -> Any:
            report("")
            return super().__iter__()

    # The objects stay the same, for modules that hold them already.
    os.environ.__class__ = os.environb.__class__ = ReportingEnviron
