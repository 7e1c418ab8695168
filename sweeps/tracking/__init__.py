"""MLflow: a view of the sweeps' folders, which can be rebuilt from them."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Until the pipeline imports from `sweeps.tracking.tracker`."""
    if name in ("Entry", "check_server", "prepare_tracking", "track"):
        return getattr(import_module("sweeps.tracking.entries"), name)
    raise AttributeError(name)
