"""How a sweep's processes are set up, before the libraries are imported. Workers inherit the variables."""

import atexit
import gc
import os
import sys
from pathlib import Path

# Points run side by side, each on one thread.
ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM")
}
QUIET_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # a node that is given no address takes loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` uploads the working folder
}
QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


def prepare() -> None:
    """Call this first: a user's measure may import Ray or MLflow long before the sweep does."""
    os.environ.update(ONE_THREAD | QUIET_RAY | QUIET_MLFLOW)
    collect_rarely()
    if not os.access(Path(__file__).parent, os.W_OK):
        # In a read-only installation Numba would keep its cache in the home folder.
        os.environ.setdefault("NUMBA_CACHE_DIR", os.path.abspath(".numba_cache"))


def collect_rarely() -> None:
    """Python would spend a fifth of the imports, and a second on exit, searching modules for garbage."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def keep_matplotlib_in(folder: Path | str) -> None:
    """It would list every font of the system, in the home folder. The figures use only its own fonts."""
    if "MPLCONFIGDIR" not in os.environ:
        os.environ.update(MPLCONFIGDIR=str(folder), MPL_IGNORE_SYSTEM_FONTS="1")


def python_command(module: str, *arguments: object) -> list[str]:
    """Runs one of this package's modules, which no file in the working folder can hide."""
    return [sys.executable, "-PuB" if sys.dont_write_bytecode else "-Pu", "-m", module, *map(str, arguments)]


def python_path() -> dict[str, str]:
    """Lets another process on this machine import what this one can."""
    places = map(os.path.abspath, sys.path)
    # The variable cannot hold a colon, as in a working folder named for a time of day.
    return {"PYTHONPATH": os.pathsep.join(os.path.relpath(p) if os.pathsep in p else p for p in places)}
