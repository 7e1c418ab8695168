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
    """Set up the driver: one thread for each library, and no telemetry from Ray or MLflow.

    Call it first, since a user's measure may import Ray or MLflow long before the sweep does.
    """
    os.environ.update(ONE_THREAD | QUIET_RAY | QUIET_MLFLOW)
    collect_rarely()
    if not os.access(Path(__file__).parent, os.W_OK):
        # In a read-only installation Numba would keep its cache in the home folder.
        os.environ.setdefault("NUMBA_CACHE_DIR", os.path.abspath(".numba_cache"))


def collect_rarely() -> None:
    """Run Python's garbage collector less often, and not at exit.

    By default it takes a fifth of the time of the imports, and a second at exit.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def keep_matplotlib_in(folder: Path | str) -> None:
    """Point Matplotlib's cache at `folder`, and limit it to its own fonts, the only ones that figures use.

    By default it writes a list of all the system's fonts to the home folder.
    """
    if "MPLCONFIGDIR" not in os.environ:
        os.environ.update(MPLCONFIGDIR=str(folder), MPL_IGNORE_SYSTEM_FONTS="1")


def python_command(module: str, *arguments: object) -> list[str]:
    """The command that runs one of this package's modules in a new process, with unbuffered output."""
    flags = ["-P", "-u"]  # With -P, no file in the working folder can hide the module.
    if sys.dont_write_bytecode:
        flags.append("-B")
    return [sys.executable, *flags, "-m", module, *map(str, arguments)]


def python_path() -> dict[str, str]:
    """The environment variable that lets another process on this machine import what this one can."""
    places = map(os.path.abspath, sys.path)
    # The variable cannot hold a colon, as in a working folder named for a time of day.
    usable = [os.path.relpath(place) if os.pathsep in place else place for place in places]
    return {"PYTHONPATH": os.pathsep.join(usable)}
