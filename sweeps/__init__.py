"""Sweeps of permmix over (size, n): `python -m sweeps.run` computes, `sweeps.load` reads."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from sweeps import plot
    from sweeps.export import to_csv, to_latex

__all__ = ["load", "plot", "to_csv", "to_latex"]


def __getattr__(name: str) -> Any:
    """Import Matplotlib and Arrow only when they are used, so that `import sweeps` stays quick."""
    if name == "plot":
        return importlib.import_module("sweeps.plot")
    if name in ("to_csv", "to_latex"):
        return getattr(importlib.import_module("sweeps.export"), name)
    raise AttributeError(f"module 'sweeps' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load(path: str | os.PathLike[str]) -> "pa.Table":
    """Read a sweep's table.

    A sweep that has never finished gives the points that are done so far. One that has finished gives that
    table until a later run of the same name finishes too.

    Parameters
    ----------
    path : str or path-like
        The sweep's folder, `<output>/<name>`, or its `results.parquet`, on disk or at an `s3://` URL.

    Returns
    -------
    pyarrow.Table
        One row for each point, with the columns of docs/columns.md. `to_pandas()` makes a data frame.

    Raises
    ------
    FileNotFoundError
        If there is no sweep at `path`.

    Examples
    --------
    >>> import subprocess, sys
    >>> settings = "measures=[spectrum] design=two_point grid.size=[1,2] grid.n=10 name=small"
    >>> quick = "cluster=serial report.enabled=false tracking.enabled=false"
    >>> command = [sys.executable, "-m", "sweeps.run", *settings.split(), *quick.split()]
    >>> _ = subprocess.run(command, check=True, capture_output=True)
    >>> sweeps.load("results/small").select(["size", "n", "status"]).to_pydict()
    {'size': [1.0, 2.0], 'n': [10, 10], 'status': ['ok', 'ok']}
    """
    # Late, because `sweeps.run` must limit threads before NumPy loads.
    from sweeps.storage.results import read_results
    from sweeps.storage.s3 import parse_path

    return read_results(parse_path(os.fspath(path)))
