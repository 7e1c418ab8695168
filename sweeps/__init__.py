"""Sweeps of permmix over (size, n): `python -m sweeps.run` computes, `sweeps.load` reads."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> "pa.Table":
    """A sweep's table, from its folder or its results.parquet, on disk or at an s3:// URL.

    While the sweep is running or interrupted, the table holds the points finished so far.
    """
    # Late, because `sweeps.run` must limit threads before NumPy loads.
    from sweeps.storage.results import read_results
    from sweeps.storage.s3 import parse_path

    return read_results(parse_path(os.fspath(path)))
