"""Reports two kinds of reading for which Python has no audit event. Only workers install these hooks."""

import functools
import os
from collections.abc import Callable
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
