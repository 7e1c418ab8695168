"""Lower estimates of TotReg (eqs. 18 and 19): each estimator's largest regret over the designs tried."""

from typing import Any

import numpy as np
import pyarrow as pa

from sweeps.analysis.columns import family_columns, measure_of, numbers, result_columns, setting_columns

ORACLES = ("vs_separable", "vs_pi")


def estimator_names(table: pa.Table) -> list[str]:
    """The estimators that the measure `estimators` compared, as the prefixes of their columns."""
    columns = result_columns(table)
    if "pi_mse" not in columns:
        return []
    names = [column.removesuffix("_vs_pi") for column in columns if column.endswith("_vs_pi")]
    return [
        name
        for name in names
        if f"{name}_vs_separable" in columns and measure_of(table, f"{name}_vs_pi") == "estimators"
    ]


def total_regrets(table: pa.Table) -> pa.Table:
    """One row for each estimator and set Θ of parameters: a family, a tail condition, a size and an n.

    A supremum over Θ is at least the largest value on the designs tried, up to that value's error.
    """
    rows = _largest_regrets(table) if "tail_condition" in table.column_names else []
    if not rows:
        return pa.table(dict.fromkeys(["estimator", "tail_condition"], pa.array([], pa.string())))
    order = [(key, "ascending") for key in ("tail_condition", "size", "n", "estimator")]
    totals = pa.Table.from_pylist(rows).sort_by(order)
    return totals.append_column("kind", pa.repeat("lower estimate", len(totals)))


def _largest_regrets(table: pa.Table) -> list[dict[str, Any]]:
    parameter_sets = table.select([*family_columns(table), "tail_condition", "size", "n"]).to_pylist()
    design_columns = [name for name in setting_columns(table) if name.partition("_")[0] == "design"]
    designs = table.select(design_columns).to_pylist()
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for name in estimator_names(table):
        for oracle in ORACLES:
            values, errors = numbers(table, f"{name}_{oracle}"), numbers(table, f"{name}_{oracle}_error")
            for index in np.flatnonzero(np.isfinite(values)):
                key = (name, *parameter_sets[index].values())
                row = rows.setdefault(key, {"estimator": name, **parameter_sets[index]})
                if values[index] >= row.get(oracle, -np.inf):
                    row[oracle], row[f"{oracle}_error"] = values[index], errors[index]
                    row[f"{oracle}_design"] = _describe_design(designs[index])
    return list(rows.values())


def _describe_design(settings: dict[str, Any]) -> str:
    """Such as "uniform atoms=64"."""
    options = [
        f"{key.removeprefix('design_')}={value}"
        for key, value in settings.items()
        if key != "design" and value is not None
    ]
    return " ".join([settings["design"], *options])
