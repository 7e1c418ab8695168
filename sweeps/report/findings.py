"""The sentences that open a page, and those that say why a slope or an elbow is withheld."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from sweeps.analysis.columns import measure_of, numbers, size_column, varied_settings
from sweeps.analysis.elbows import WHY_NO_FIT
from sweeps.analysis.groups import Group
from sweeps.analysis.transitions import Transitions
from sweeps.report.sweep import Sweep
from sweeps.report.text import cell, estimate, rounded

_MAX_FAMILIES, _MAX_NS_LISTED = 4, 4  # display limits
# The estimates whose largest value is a finding.
_ESTIMATES = {
    "log1p_chi2": "The design's V = log(1 + χ²)",
    "regret_gap": "The design's regret gap",
    "worst_regret_gap": "The worst regret gap found in the class",
}


def findings(sweep: Sweep) -> list[str]:
    """What a sweep found, in a few short paragraphs."""
    paragraphs = []
    for transitions in sweep.transitions[:_MAX_FAMILIES]:
        group = transitions.group
        lead = f"With {group.label}: " if group.label else ""
        paragraphs.append(
            " ".join(filter(None, [lead + _bracket(group), _width(group), _growth(transitions)]))
        )
    if (others := len(sweep.transitions) - _MAX_FAMILIES) > 0:
        paragraphs.append(f"The table has {others:,} more choices of the family's settings.")
    largest = [_largest(sweep, column) for column in _ESTIMATES]
    return list(filter(None, [*paragraphs, " ".join(filter(None, largest))]))


def withheld(transitions: Transitions) -> list[str]:
    """A sentence for each reason why a family's slopes or elbows are not given, and at which n."""
    affected: dict[tuple[str, str], list[int]] = {}
    for regimes in transitions.regimes:
        for missing_and_reason in regimes.withheld().items():
            affected.setdefault(missing_and_reason, []).append(regimes.curve.n)
    sentences = [
        f"No {missing} is given {_at(ns, len(transitions.regimes))}: {reason}."
        for (missing, reason), ns in affected.items()
    ]
    if math.isnan(transitions.scale) and any(regimes.second.size > 0 for regimes in transitions.regimes):
        sentences.append(f"The second elbow is not fitted against n: {WHY_NO_FIT}.")
    return sentences


def _at(ns: list[int], total: int) -> str:
    if len(ns) == total > 1:
        return "at any n"
    if len(ns) <= _MAX_NS_LISTED:
        return f"at n = {' or '.join(map(cell, ns))}"
    return f"at {len(ns):,} values of n from {ns[0]:,} to {ns[-1]:,}"


def _bracket(group: Group) -> str:
    """The bracket at the largest size and n that have one."""
    table = group.table
    keys = (numbers(table, "n"), numbers(table, size_column(table)), numbers(table, "worst_lower") > 0)
    row = _row(table, np.lexsort(keys)[-1])
    upper = row.get("worst_upper")
    bounds = f"is at least {rounded(row['worst_lower'], 'down')}"
    if upper is not None and math.isfinite(upper):
        bounds = f"lies between {rounded(row['worst_lower'], 'down')} and {rounded(upper, 'up')}"
    return f"V*, the worst case of log(1 + χ²) over the class, {bounds} at {_place(row, [])}."


def _width(group: Group) -> str:
    lower, upper = numbers(group.table, "worst_lower"), numbers(group.table, "worst_upper")
    with np.errstate(over="ignore"):
        ratios = upper[lower > 0] / lower[lower > 0]
    finite = ratios[np.isfinite(ratios)]
    sentences = []
    if len(finite):
        least, most = rounded(finite.min(), "down"), rounded(finite.max(), "up")
        factor = most if len(finite) == 1 else f"{least} to {most}"
        sentences.append(f"The bracket's upper end is {factor} times its lower end.")
    if len(finite) < len(ratios):
        sentences.append(f"It has no finite upper end at {len(ratios) - len(finite):,} of the points.")
    if not group.proven():
        sentences.append("Where worst_proven is false, it rests on numerical evidence and is not proven.")
    elif "worst_proven" in group.table.column_names:
        sentences.append("The bracket is proven at every point.")
    return " ".join(sentences)


def _growth(transitions: Transitions) -> str:
    """The slopes and elbows at the largest n."""
    regimes = transitions.regimes[-1]
    first, second = regimes.scaled_elbows
    axis = "c =" if size_column(transitions.group.table) == "scaled_size" else "size"
    elbows = [
        f"the {place} elbow is at {axis} {cell(elbow)}"
        for place, elbow in (("first", first), ("second", second))
        if elbow.size > 0
    ]
    at_n = f"At n = {regimes.curve.n:,}"
    if not elbows:
        return f"{at_n} these sizes show no elbow; see Transitions for why."
    sentences = [f"{at_n} {' and '.join(elbows)}."]
    small, middle, large = regimes.slopes
    if not math.isnan(large.value):
        sentences.append(f"Past the second, the lower bound's slope on log axes is {cell(large)}.")
    if not (math.isnan(small.value) or math.isnan(middle.value)):
        sentences.append(
            f"The lower bound over all n has the slope {cell(small)} at the smallest sizes "
            f"and {cell(middle)} at the largest, on log axes."
        )
    return " ".join(sentences)


def _largest(sweep: Sweep, column: str) -> str:
    table, values = sweep.table, numbers(sweep.table, column)
    measure = measure_of(table, column) if np.isfinite(values).any() else None
    if measure not in sweep.settings["measures"] or "." in str(measure):  # absent, or a user's own
        return ""
    row = _row(table, np.nanargmax(values))
    kind = row.get(f"{column}_kind")
    value = estimate(row[column], row.get(f"{column}_error", 0.0), kind)
    how = f" ({kind.replace('_', ' ')})" if kind else ""
    return f"{_ESTIMATES[column]} reaches {value}{how}, at {_place(row, varied_settings(table))}."


def _row(table: pa.Table, index: Any) -> dict[str, Any]:
    return dict(table.slice(int(index), 1).to_pylist()[0])


def _place(row: dict[str, Any], settings: list[str]) -> str:
    others = "".join(f", {name} = {cell(row[name])}" for name in settings if row[name] is not None)
    return f"size {cell(row['size'])} and n = {cell(row['n'])}{others}"
