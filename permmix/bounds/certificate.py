"""The numbers behind the upper end of a worst case, as plain data."""

import dataclasses
import math
from typing import Any

import numpy as np

from permmix.bounds import pivots
from permmix.bounds.eigenvalue_bounds import EigenvalueBounds
from permmix.bounds.geometries import geometry_for
from permmix.bounds.rounding import RELATIVE_ALLOWANCE
from permmix.bounds.upper import covering_cells
from permmix.families import Family
from permmix.spaces import Space

_CONSTANTS = {
    "max_excess": pivots.MAX_EXCESS,
    "excess_per_trace": pivots.EXCESS_PER_TRACE,
    "hazard_slope": pivots.HAZARD_SLOPE,
    "hazard_offset": pivots.HAZARD_OFFSET,
    "relative_allowance": RELATIVE_ALLOWANCE,
}


def upper_evidence(space: Space, n: int | None, method: str) -> dict[str, Any]:
    """What the bound of this name is computed from. docs/bounds.md describes the keys."""
    if method in ("one member", "permutations"):
        return {"constants": _CONSTANTS}
    geometry = geometry_for(space)
    most = covering_cells(space, n) if n is not None and method.startswith("covering") else 1
    bounds = geometry.cell_bounds(most)
    evidence = {"constants": _CONSTANTS, "copies": bounds.copies, "cells": _cells(bounds)}
    if method == "diameter":
        evidence["diameter"] = geometry.partition(1).upper
    elif method == "truncated" and n is not None:
        evidence["shift"] = bounds.of_items(n).truncated(n).parameters[0]
    elif method == "series" or method.startswith("covering"):
        evidence["item_ranges"] = [
            {"fewest": fewest, "most": last, "inverse_stretches": tuned.parameters}
            for fewest, last, tuned in bounds.series_by_range(n if method == "series" else None)
        ]
    return evidence | geometry.partitions_behind(most)


def _cells(bounds: EigenvalueBounds) -> list[dict[str, Any]]:
    hazards = [None] * len(bounds.traces) if bounds.hazards is None else bounds.hazards
    rows = zip(bounds.log_gaps, bounds.tails, bounds.traces, hazards, strict=True)
    return [dict(zip(("log_gaps", "tail", "capacity", "hazard_length"), row, strict=True)) for row in rows]


def as_plain_data(value: Any) -> Any:
    """Convert to what strict JSON can hold. Infinities become the strings "inf" and "-inf"."""
    if isinstance(value, Family):
        return repr(value)
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: as_plain_data(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain_data(entry) for entry in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value
