"""What a sweep shows of a class's phases, as tables and metrics."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sweeps.analysis import elbows
from sweeps.analysis.curves import Curve, Group, curves, spread
from sweeps.analysis.elbows import Elbow, Slope

TABLES = ("elbows", "elbow_fit", "exponents", "witness_steps")
MAX_STEPS, MAX_CLASSES = 100, 12  # in MLflow


@dataclass(frozen=True)
class Phases:
    """One curve's three slopes and the two elbows between them."""

    curve: Curve
    slopes: tuple[Slope, Slope, Slope]
    first: Elbow
    second: Elbow

    @classmethod
    def of(cls, curve: Curve) -> "Phases":
        before, after = elbows.plateaus(curve)
        slopes = before, after, elbows.third_slope(curve)
        return cls(curve, slopes, elbows.first_elbow(curve, before, after), elbows.second_elbow(curve))

    @property
    def in_fit(self) -> bool:
        """A curve that is never far above 90% of the value over all n crosses that level almost by chance."""
        return bool(self.second.size > 0 and (self.curve.lower >= 0.95 * self.curve.any_n).any())

    def row(self) -> dict[str, float]:
        row: dict[str, float] = {"n": self.curve.n}
        for name, elbow in (("first_elbow", self.first), ("second_elbow", self.second)):
            row |= {name: elbow.size, f"{name}_lower": elbow.lower, f"{name}_upper": elbow.upper}
        for name, slope in zip(("first_slope", "second_slope", "third_slope"), self.slopes, strict=True):
            row |= {name: slope.value, f"{name}_error": slope.error}
        ceiling = elbows.ceiling(self.curve.n)
        return row | {"ceiling": ceiling, "ceiling_share": np.fmax.reduce(self.curve.lower) / ceiling}


@dataclass(frozen=True)
class Transitions:
    """One class's phases at each n, and the fit second elbow ≈ scale · (log n)^exponent."""

    group: Group
    phases: list[Phases]
    exponent: Slope
    scale: float

    @classmethod
    def of(cls, group: Group) -> "Transitions":
        phases = [Phases.of(curve) for curve in curves(group.table)]
        ns, sizes, lower, upper = np.array([(one.curve.n, *one.second) for one in phases]).T
        sizes[[not one.in_fit for one in phases]] = np.nan
        return cls(group, phases, *elbows.power_law(np.log(ns), sizes, np.log(upper / lower) / 2))

    @property
    def curves(self) -> list[Curve]:
        return [one.curve for one in self.phases]

    def fit(self) -> dict[str, float]:
        return {"exponent": self.exponent.value, "exponent_error": self.exponent.error, "scale": self.scale}

    def tables(self) -> dict[str, pa.Table]:
        """One for each of TABLES, led by the class's settings. What was not found is null."""
        rows = [one.row() for one in self.phases]
        columns: list[dict[str, Any]] = [
            {name: np.array([row[name] for row in rows]) for name in rows[0]},
            {name: np.array([value]) for name, value in self.fit().items()},
            _stack([_exponents(curve) for curve in self.curves]),
            _stack([witness_steps(curve) for curve in self.curves]),
        ]
        return dict(zip(TABLES, map(self._table, columns), strict=True))

    def _table(self, columns: dict[str, Any]) -> pa.Table:
        length = len(next(iter(columns.values())))
        settings = {key: pa.repeat(self.group.table[key][0], length) for key in self.group.settings}
        return pa.table(settings | {key: pa.array(value, from_pandas=True) for key, value in columns.items()})


def witness_steps(curve: Curve) -> dict[str, Any]:
    """Each pair of neighbouring sizes between which the witness gains atoms."""
    known = np.isfinite(curve.atoms)
    sizes, atoms = curve.sizes[known], curve.atoms[known].astype(np.int64)
    at = np.flatnonzero(np.diff(atoms) > 0)
    ends = {"size_lower": sizes[at], "size_upper": sizes[at + 1]}
    return {"n": np.full(len(at), curve.n), **ends, "atoms_before": atoms[at], "atoms_after": atoms[at + 1]}


def metrics(found: list[Transitions]) -> Iterator[tuple[str, float, int]]:
    """The fit, and a series over n for each column of the elbows. A step is a place on the axis of n."""
    for one in found[:MAX_CLASSES]:
        label = re.sub(r"[^\w\-]+", "_", one.group.label, flags=re.ASCII)[:150]
        prefix = f"{label}/" if label else ""
        rows = [(0, {f"second_elbow_{name}": value for name, value in one.fit().items()})]
        for step in spread(len(one.phases), MAX_STEPS).tolist():
            row = one.phases[step].row()
            row["elbow_log10_n"] = math.log10(row.pop("n"))
            rows.append((step, row))
        for step, row in rows:
            yield from ((prefix + key, float(x), step) for key, x in row.items() if math.isfinite(x))


def _exponents(curve: Curve) -> dict[str, Any]:
    sizes, slopes, errors = elbows.local_exponents(curve)
    return {"n": np.full(len(sizes), curve.n), "size": sizes, "exponent": slopes, "exponent_error": errors}


def _stack(parts: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
