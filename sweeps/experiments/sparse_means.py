"""`experiment=sparse_means`: the benchmark of Jiang and Zhang (2009), with the PI oracle as a new row."""

import numpy as np
import pyarrow as pa

from sweeps.analysis.columns import numbers
from sweeps.analysis.total_regret import estimator_names
from sweeps.experiments.summary import Panel, Series, Summary

PREFACE = (
    "Total squared error over 1,000 normal means, of which some have the value in the column's heading and "
    "the rest are 0. A sampled risk has its standard error beside it. The estimators share their draws."
)


def summarise(tables: dict[str, pa.Table]) -> Summary:
    """Each estimator's and oracle's total risk, for each number and value of the non-zero means."""
    table = tables["risks"].sort_by([("design_signals", "ascending"), ("size", "ascending")])
    signals, sizes = numbers(table, "design_signals"), numbers(table, "size")
    prefixes = {name: name for name in estimator_names(table)} | {
        "separable oracle": "separable",
        "PI oracle": "pi",
    }
    risks = {
        name: (numbers(table, f"{prefix}_mse"), numbers(table, f"{prefix}_mse_error"))
        for name, prefix in prefixes.items()
    }
    stored = pa.Table.from_pylist(
        [
            {"estimator": name, "signals": int(count), "size": size, "mse": value, "mse_error": error}
            for name, columns in risks.items()
            for count, size, value, error in zip(signals, sizes, *columns, strict=True)
        ]
    )
    shown = {"estimator": list(risks)}
    for row, (count, size) in enumerate(zip(signals, sizes, strict=True)):
        shown[f"{count:g} at {size:g}"] = [
            _cell(values[row], errors[row]) for values, errors in risks.values()
        ]
    panels = []
    for count in np.unique(signals):
        rows = signals == count
        series = [Series(name, sizes[rows], risk[rows], error[rows]) for name, (risk, error) in risks.items()]
        panels.append(Panel(f"{count:g} non-zero means", "their value", "total risk", series))
    figures = {"risks": ("Each estimator's total risk. Bars are standard errors.", panels)}
    return Summary("Sparse normal means", PREFACE, stored, pa.table(shown), figures)


def _cell(value: float, error: float) -> str:
    """A risk to one decimal, with its error unless that would print as 0.0."""
    return f"{value:.1f} ± {error:.1f}" if error >= 0.05 else f"{value:.1f}"
