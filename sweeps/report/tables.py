"""Measured transitions as the report's Parquet tables."""

import numpy as np
import pyarrow as pa

from permmix.bounds import permutation_bound
from sweeps.analysis.columns import size_column
from sweeps.analysis.curves import Curve
from sweeps.analysis.elbows import Elbow, local_exponents
from sweeps.analysis.groups import Group
from sweeps.analysis.transitions import Regimes, Transitions, witness_steps

TABLES = ("elbows", "elbow_fit", "exponents", "witness_steps")

Columns = dict[str, np.ndarray]


def transition_tables(transitions: Transitions) -> dict[str, pa.Table]:
    """One table for each of TABLES, led by the family's settings. What was not found is null."""
    scaled = size_column(transitions.group.table) == "scaled_size"
    rows = [_elbow_row(regimes, scaled) for regimes in transitions.regimes]
    columns = {
        "elbows": {name: np.array([row[name] for row in rows]) for name in rows[0]},
        "elbow_fit": {name: np.array([value]) for name, value in _fit_row(transitions).items()},
        "exponents": _concatenate([_exponent_columns(curve, scaled) for curve in transitions.curves]),
        "witness_steps": _concatenate([witness_steps(curve) for curve in transitions.curves]),
    }
    return {name: _with_settings(transitions.group, columns[name]) for name in TABLES}


def regret_table(transitions: Transitions) -> pa.Table:
    """The elbows and slopes of the worst regret gap at each n, led by the family's settings."""
    scaled = size_column(transitions.group.table) == "scaled_size"
    rows = [_elbow_row(regimes, scaled) for regimes in transitions.regimes]
    names = [name for name in rows[0] if not name.startswith("ceiling")]  # which is that of V*
    return _with_settings(transitions.group, {name: np.array([row[name] for row in rows]) for name in names})


def _elbow_row(regimes: Regimes, scaled: bool) -> dict[str, float]:
    row: dict[str, float] = {"n": regimes.curve.n}
    row |= _elbow_cells("first_elbow", regimes.first) | _elbow_cells("second_elbow", regimes.second)
    for name, slope in zip(("first_slope", "second_slope", "third_slope"), regimes.slopes, strict=True):
        row |= {name: slope.value, f"{name}_error": slope.error}
    ceiling = permutation_bound(regimes.curve.n)
    row |= {"ceiling": ceiling, "ceiling_share": np.fmax.reduce(regimes.curve.lower) / ceiling}
    if scaled:
        first, second = regimes.scaled_elbows
        row |= _elbow_cells("scaled_first_elbow", first) | _elbow_cells("scaled_second_elbow", second)
    return row


def _elbow_cells(name: str, elbow: Elbow) -> dict[str, float]:
    return {name: elbow.size, f"{name}_lower": elbow.lower, f"{name}_upper": elbow.upper}


def _fit_row(transitions: Transitions) -> dict[str, float]:
    exponent = transitions.exponent
    return {"exponent": exponent.value, "exponent_error": exponent.error, "scale": transitions.scale}


def _exponent_columns(curve: Curve, scaled: bool) -> Columns:
    sizes, slopes, errors = local_exponents(curve)
    columns = {"n": np.full(len(sizes), curve.n), "size": sizes, "exponent": slopes, "exponent_error": errors}
    if scaled:
        columns["scaled_size"] = sizes / curve.size_factor
    return columns


def _concatenate(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _with_settings(group: Group, columns: Columns) -> pa.Table:
    length = len(next(iter(columns.values())))
    settings = {key: pa.repeat(group.table[key][0], length) for key in group.settings}
    # `from_pandas` stores NaN as null.
    return pa.table(settings | {key: pa.array(values, from_pandas=True) for key, values in columns.items()})
