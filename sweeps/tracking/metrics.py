"""The few numbers of a table that MLflow can chart."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.analysis.curves import spread

MAX_CURVES, MAX_STEPS, MAX_COLUMNS = 12, 100, 20
# MLflow's charts are linear, so these are logged as logarithms too.
LOG_SCALE = ("size", "worst_lower", "worst_upper", "log1p_chi2", "regret_gap")


def extremes(table: pa.Table) -> dict[str, float]:
    largest = {
        f"max_{name}": pc.max(table[name]).as_py() for name in LOG_SCALE[1:] if name in _numeric(table)
    }
    return {name: value for name, value in largest.items() if value is not None and math.isfinite(value)}


def _numeric(table: pa.Table) -> list[str]:
    """The size, and the measures' columns of numbers."""
    measured = list(table.schema)[table.schema.get_field_index("failure") + 1 :]
    return ["size", *(field.name for field in measured if field.type in (pa.float64(), pa.int64()))]


def curves(table: pa.Table) -> Iterator[tuple[int, list[tuple[str, Any, int]]]]:
    """For a spread of n, each column against the size. The step is the size's place on its axis."""
    ns = table["n"].to_numpy()
    for n in _spread(np.unique(ns), MAX_CURVES):
        rows = np.flatnonzero(ns == n)
        steps = _spread(np.arange(len(rows)), MAX_STEPS)
        metrics = []
        for column in _numeric(table)[:MAX_COLUMNS]:
            name = re.sub(r"[^\w\-]", "_", column)[:200]
            for step, value in zip(steps, table[column].take(rows[steps]).to_pylist(), strict=True):
                # MLflow would store an infinity as 1.8e308.
                if value is not None and math.isfinite(value):
                    metrics.append((name, value, step))
                    if column in LOG_SCALE and value > 0:
                        metrics.append((f"log10_{name}", math.log10(value), step))
        yield n, metrics


def _spread(values: Any, most: int) -> list[int]:
    return values[spread(len(values), most)].tolist()
