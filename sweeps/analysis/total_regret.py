"""Lower estimates of TotReg (eqs. 18 and 19): each estimator's largest regret over the designs tried."""

import numpy as np
import pyarrow as pa

from sweeps.analysis.curves import numbers, setting_columns

ORACLES = ("vs_separable", "vs_pi")


def estimator_names(table: pa.Table) -> list[str]:
    """The prefixes of the columns that the measure `estimators` gave."""
    names = table.column_names
    own = names[names.index("pi_mse") : names.index("draws")] if {"pi_mse", "draws"} <= set(names) else []
    return [name.removesuffix("_vs_pi_kind") for name in own if name.endswith("_vs_pi_kind")]


def total_regrets(table: pa.Table) -> pa.Table:
    """One row for each estimator and set Θ: a family, a tail condition, a size and an n.

    A supremum over Θ is at least the largest value on the designs tried, up to that value's error.
    """
    rows: dict[tuple[object, ...], dict[str, object]] = {}
    if names := estimator_names(table):
        settings = setting_columns(table)
        keys = [name for name in settings if name.startswith("family")] + ["tail_condition", "size", "n"]
        points = table.select(keys).to_pylist()
        designs = table.select([name for name in settings if name.startswith("design")]).to_pylist()
        for name in names:
            for oracle in ORACLES:
                values, errors = (numbers(table, f"{name}_{oracle}{end}") for end in ("", "_error"))
                for row in np.argsort(values)[: np.isfinite(values).sum()]:  # ascending, so the largest stays
                    entry = rows.setdefault((name, *points[row].values()), {"estimator": name, **points[row]})
                    own = (
                        f"{k.removeprefix('design_')}={x}" for k, x in designs[row].items() if x is not None
                    )
                    entry |= {
                        oracle: values[row],
                        f"{oracle}_error": errors[row],
                        f"{oracle}_design": " ".join(own).removeprefix("design="),
                    }
    if not rows:
        return pa.table(dict.fromkeys(["estimator", "tail_condition"], pa.array([], pa.string())))
    order = [(key, "ascending") for key in ("tail_condition", "size", "n", "estimator")]
    found = pa.Table.from_pylist(list(rows.values())).sort_by(order)
    return found.append_column("kind", pa.repeat("lower estimate", len(found)))
