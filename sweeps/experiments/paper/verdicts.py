"""From measured growth to a verdict.

A rate has an unknown constant, so what can be tested is the exponent of a value against it, which is 1 where
the rate is right.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from permmix._numerics.types import Floats
from sweeps.analysis.elbows import Slope, power_law
from sweeps.experiments.summary import Panel, Series

SUPPORTED, NOT_SUPPORTED, OUT_OF_REACH = "supported", "not supported", "out of reach"
TOLERANCE = 0.2  # in an exponent; the rates that the paper tells apart differ by a third or more


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str = ""


@dataclass(frozen=True)
class Finding:
    claim: str
    prediction: str
    measurement: str
    verdict: Verdict
    panels: tuple[Panel, ...] = ()


def select(table: pa.Table, **equal: Any) -> pa.Table:
    """The rows that succeeded and have these values, by size and n."""
    for column, value in {"status": "ok", **equal}.items():
        table = table.filter(pc.equal(table[column], value))
    return table.sort_by([("size", "ascending"), ("n", "ascending")])


def upper_half(table: pa.Table) -> pa.Table:
    """A claim about growth is about large values, so the first half of a curve is left out."""
    return table.slice(max(min(len(table) // 2, len(table) - 4), 0))


def exponent(rates: Floats, values: Floats, errors: Floats | float = 0.0) -> Slope:
    """NaN unless there are four points, over which the rate's square at least doubles, as √(log n)'s can."""
    usable = (rates > 0) & (values > 0)
    relative = np.broadcast_to(errors, values.shape)[usable] / values[usable]
    return power_law(rates[usable] ** 2, values[usable] ** 2, 2 * relative)[0]


def at_most(slope: Slope, limit: float, subject: str) -> Verdict:
    """Whether an exponent is within the tolerance of `limit`, or below it."""
    if math.isnan(slope.value):
        return Verdict(OUT_OF_REACH, "too few points, or the rate hardly changes over them")
    if slope.value - slope.error > limit + TOLERANCE:
        return Verdict(NOT_SUPPORTED, f"{subject} departs from the rate")
    if slope.value <= limit + TOLERANCE and slope.value + slope.error <= limit + 2 * TOLERANCE:
        return Verdict(SUPPORTED)
    return Verdict(OUT_OF_REACH, f"the exponent of {subject} has not settled in this range")


def at_least(slope: Slope, limit: float, subject: str) -> Verdict:
    return at_most(Slope(-slope.value, slope.error), -limit, subject)


def weakest(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=lambda one: (NOT_SUPPORTED, OUT_OF_REACH, SUPPORTED).index(one.word))


def between(lower: Floats, upper: Floats, below: Floats, above: Floats) -> tuple[Verdict, Slope, Slope]:
    """Whether a truth between `lower` and `upper` grows no slower than one rate and no faster than another.

    Only the lower end can show growth, and only the upper end can limit it. So an end that is merely loose
    refutes nothing.
    """
    grows, limited = exponent(below, lower), exponent(above, upper)
    refutations = (
        at_most(exponent(above, lower), 1, "the lower end"),
        at_least(exponent(below, upper), 1, "the upper end"),
    )
    proofs = (
        (at_least(grows, 1, "the lower end"), "the best witness found grows more slowly than the rate"),
        (at_most(limited, 1, "the upper end"), "the proven upper bound grows faster than the rate"),
    )
    verdicts = [one for one in refutations if one.word == NOT_SUPPORTED]
    verdicts += [Verdict(OUT_OF_REACH, loose) if one.word == NOT_SUPPORTED else one for one, loose in proofs]
    return weakest(*verdicts), grows, limited


def show(slope: Slope) -> str:
    return "none" if math.isnan(slope.value) else f"{slope.value:.2f} ± {max(slope.error, 0.01):.2f}"


def guide(label: str, x: Floats, rates: Floats, values: Floats) -> Series:
    """A rate, scaled to pass through the last of the values."""
    ratios = (values / rates)[(values > 0) & (rates > 0)]
    return Series(label, x, rates * (ratios[-1] if len(ratios) else np.nan), guide=True)
