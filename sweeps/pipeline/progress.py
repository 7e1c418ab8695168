"""Shows how far a sweep has come: a bar on a terminal or in a notebook, and a line a minute in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress, Task, TimeElapsedColumn

LOG_SECONDS = 60  # between lines of progress, where there is no terminal
REDRAW_SECONDS = 0.2  # between drawings of the plain bar
BAR_CELLS, LINE_WIDTH = 30, 70

_has_plain_bar = False


def use_plain_bar(wanted: bool) -> None:
    """Whether to draw the bar with carriage returns alone, which a notebook shows as a terminal does."""
    global _has_plain_bar
    _has_plain_bar = wanted


def say(line: str) -> None:
    """Print a line to standard error, in place of the plain bar if that is showing."""
    _draw("")
    print(line, file=sys.stderr, flush=True)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of results that have just arrived, out of `total`."""
    console = Console(stderr=True)
    has_rich_bar = console.is_terminal and not _has_plain_bar
    columns: list[Any] = [*Progress.get_default_columns(), "left,", TimeElapsedColumn(), "so far"]
    bar = Progress(*columns, console=console, transient=True, disable=not has_rich_bar, redirect_stdout=False)
    bar.add_task("Computing", total=total)
    (task,), shown = bar.tasks, time.monotonic()

    def advance(count: int) -> None:
        nonlocal shown
        bar.advance(task.id, count)
        if has_rich_bar or time.monotonic() - shown < (REDRAW_SECONDS if _has_plain_bar else LOG_SECONDS):
            return
        if _has_plain_bar:
            _draw(_plain_bar(task))
        else:
            say(f"{_status(task)}.")
        shown = time.monotonic()

    _draw(_plain_bar(task))
    try:
        with bar:
            yield advance
    finally:
        _draw("")


def _status(task: Task) -> str:
    seconds = task.time_remaining
    left = "" if seconds is None else f", about {seconds // 60 + 1:.0f} min left"
    return f"{task.percentage:.0f}% done{left}"


def _plain_bar(task: Task) -> str:
    filled = "█" * round(BAR_CELLS * task.percentage / 100)
    return f"{filled:░<{BAR_CELLS}} {_status(task)}"


def _draw(text: str) -> None:
    if _has_plain_bar:
        print(f"\r{text:<{LINE_WIDTH}}\r", end="", file=sys.stderr, flush=True)
