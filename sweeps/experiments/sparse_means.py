"""`experiment=sparse_means`: the benchmark of Jiang and Zhang (2009), with the PI oracle as a new row."""

import numpy as np
import pyarrow as pa

from sweeps.analysis.columns import numbers
from sweeps.analysis.total_regret import estimator_names
from sweeps.experiments.summary import Panel, Series, Summary
from sweeps.report.experiment import TextTable
from sweeps.report.text import estimate, span

PREFACE = (
    "Total squared error over {n} normal means, of which some share a non-zero value and "
    "the rest are 0. A column headed “5 at 3” has 5 means at 3. "
    "A sampled risk has its standard error beside it. The estimators share their draws."
)
BEST_NOTE = "The estimator with the least measured risk is in bold. Another may lie within its error."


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
    on_page = [
        text_table
        for count in np.unique(signals)
        for text_table in _page_tables(table.filter(signals == count), count, prefixes)
    ]
    preface = PREFACE.format(n=span(table["n"]))
    return Summary("Sparse normal means", preface, stored, pa.table(shown), figures, page_tables=on_page)


def _page_tables(table: pa.Table, count: float, prefixes: dict[str, str]) -> list[TextTable]:
    """The risks for one number of non-zero means, and the regrets against each oracle."""
    estimators, rows = estimator_names(table), table.to_pylist()
    risks = np.array([numbers(table, f"{name}_mse") for name in estimators]).reshape(-1, len(rows))
    is_best = risks == np.fmin.reduce(risks, initial=np.inf)
    best = [[row, column + 1] for row, column in np.argwhere(is_best).tolist()]  # The names come first.

    def cells(label: str, columns: dict[str, str]) -> dict[str, list[str]]:
        return {label: list(columns)} | {
            f"{count:g} at {row['size']:g}": [
                estimate(row.get(name), row.get(f"{name}_error"), row.get(f"{name}_kind"))
                for name in columns.values()
            ]
            for row in rows
        }

    risk_cells = cells("total risk", {name: f"{prefix}_mse" for name, prefix in prefixes.items()})
    against_separable = cells(
        "less the separable oracle", {name: f"{name}_vs_separable" for name in estimators}
    )
    against_pi = cells("less the PI oracle", {name: f"{name}_vs_pi" for name in estimators})
    return [
        TextTable(risk_cells, f"{count:g} non-zero means", BEST_NOTE, best),
        TextTable(against_separable, marked=best),
        TextTable(against_pi, marked=best),
    ]


def _cell(value: float, error: float) -> str:
    """A risk to one decimal, with its error unless that would print as 0.0."""
    return f"{value:.1f} ± {error:.1f}" if error >= 0.05 else f"{value:.1f}"
