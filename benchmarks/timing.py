"""Timing and tables for the benchmarks."""

from collections.abc import Callable
from time import perf_counter
from typing import Any


def timed(work: Callable[[], Any], repeat_for: float = 0.0) -> tuple[float, Any]:
    """The best time in seconds, over as many runs as start within `repeat_for`, and the result."""
    times: list[float] = []
    while not times or sum(times) < repeat_for:
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return min(times), result


def interleaved(works: dict[Any, Callable[[], Any]], rounds: int, each: float) -> dict[Any, float]:
    """Each work's best time. They take turns of `each` seconds, so that a busy spell slows them alike."""
    turns = [{name: timed(work, each)[0] for name, work in works.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in works}


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: Any) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )
