"""The earlier way to call `sweeps.tracking.tracker`, until the pipeline has switched."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from sweeps.tracking import tracker

Entry = SimpleNamespace


def _settings(output: Path, server: str | None) -> Any:
    return SimpleNamespace(local_output=output, tracking=SimpleNamespace(enabled=True, uri=server))


def check_server(uri: str) -> None:
    tracker.check_server(_settings(Path(), uri))


def prepare_tracking(output: Path, server: str | None) -> None:
    tracker.prepare_tracking(_settings(output, server))


def track(entry: Any, output: Path, server: str | None, draw: Any = lambda: None) -> str | None:
    settings, folder = _settings(output, server), output / entry.name
    tracker.begin_tracking(settings, folder)
    draw()
    return tracker.track(settings, folder, getattr(entry, "code", None) or entry.tags["code"])
