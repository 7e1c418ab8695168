"""Sweeps of permmix over (size, n): `sweep` or `python -m sweeps.run` computes, and `load` reads."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from sweeps import plot
    from sweeps.export import to_csv, to_latex

__all__ = ["load", "plot", "sweep", "to_csv", "to_latex"]


def __getattr__(name: str) -> Any:
    """Import Matplotlib and Arrow only when they are used, so that `import sweeps` stays quick."""
    if name == "plot":
        return importlib.import_module("sweeps.plot")
    if name in ("to_csv", "to_latex"):
        return getattr(importlib.import_module("sweeps.export"), name)
    raise AttributeError(f"module 'sweeps' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def sweep(**settings: Any) -> Any:
    """Run, resume or widen a sweep, and return its table.

    It does all that `python -m sweeps.run` does, with the same cache, report and MLflow store. The work
    runs in a background process, which later calls reuse and which ends with this one. docs/notebook.md
    has more.

    Parameters
    ----------
    **settings : optional
        Any setting of docs/sweeps.md, such as `family`, `design`, `grid`, `measures`, `seed`, `output` and
        `name`. A group is a dict, as in ``grid={"n": [10, 100]}``, and so is a name with its own settings,
        as in ``family={"name": "gaussian_ball", "dim": 3}``. A function may stand for the name of a measure,
        a family or an estimator. `config_dir` and `config_name` are the command's flags of those names.

    Returns
    -------
    pyarrow.Table
        What `sweeps.load` gives for the sweep. Points that failed have the `status` "failed". A list of
        families gives a list of tables, an experiment gives its summary, and a dry run gives None.

    Raises
    ------
    ValueError
        If a setting is refused, which is before any work begins.
    sweeps.errors.SweepError
        If the sweep cannot go on, as at `limits.failures`. Finished points are saved.

    Examples
    --------
    >>> def area(point, k):
    ...     return {"area": k * point.size**2}
    >>> quick = {"cluster": "serial", "report": {"enabled": False}, "tracking": {"enabled": False}}
    >>> table = sweeps.sweep(  # doctest: +ELLIPSIS
    ...     measures=[{"name": area, "k": [1, 2]}], grid={"size": 3, "n": 10}, name="small", **quick
    ... )
    small: 0 reused, 2 computed, 0 failed.
    Table: ...
    >>> table.select(["area_k", "area"]).to_pydict()
    {'area_k': [1, 2], 'area': [9.0, 18.0]}
    """
    from sweeps.notebook.client import run

    tables = [load(path) for path in run(settings)]
    return tables if len(tables) > 1 else next(iter(tables), None)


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
    >>> quick = {"cluster": "serial", "report": {"enabled": False}, "tracking": {"enabled": False}}
    >>> grid = {"size": [1, 2], "n": 10}
    >>> _ = sweeps.sweep(measures=["spectrum"], grid=grid, name="small", **quick)  # doctest: +ELLIPSIS
    small: 0 reused, 2 computed, 0 failed.
    Table: ...
    >>> sweeps.load("results/small").select(["size", "n", "status"]).to_pydict()
    {'size': [1.0, 2.0], 'n': [10, 10], 'status': ['ok', 'ok']}
    """
    # Late, because `sweeps.run` must limit threads before NumPy loads.
    from sweeps.storage.results import read_results
    from sweeps.storage.s3 import parse_path

    return read_results(parse_path(os.fspath(path)))
