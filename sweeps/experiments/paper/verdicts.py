"""From measured growth to a verdict.

A rate has an unknown constant, so what can be tested is the exponent of a value against it, which is 1 where
the rate is right.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from permmix._numerics.types import Floats
from sweeps.analysis.elbows import Slope, power_law
from sweeps.experiments.summary import Panel, Series

SUPPORTED, NOT_SUPPORTED, OUT_OF_REACH = "supported", "not supported", "out of reach"
# The allowed error in an exponent. The rates that the paper tells apart differ by a third or more.
TOLERANCE = 0.2


@dataclass(frozen=True)
class Verdict:
    """One of the three words above, with the reason if it is not "supported"."""

    word: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.word}: {self.reason}" if self.reason else self.word


@dataclass(frozen=True)
class Finding:
    """One row of the summary, and the panels that show its evidence."""

    claim: str
    prediction: str
    measurement: str
    verdict: Verdict
    panels: tuple[Panel, ...] = ()


class Path(NamedTuple):
    """Rows along which one variable grows while the others stay fixed."""

    variable: str  # its column
    table: pa.Table


def select(table: pa.Table, **equal: Any) -> pa.Table:
    """The rows that succeeded and have these values, by size and n."""
    for column, value in {"status": "ok", **equal}.items():
        table = table.filter(pc.equal(table[column], value))
    return table.sort_by([("size", "ascending"), ("n", "ascending")])


def upper_half(table: pa.Table) -> pa.Table:
    """The last half of the rows, but at least four. A claim about growth is about large values."""
    return table.slice(max(min(len(table) // 2, len(table) - 4), 0))


def exponent(rates: Floats, values: Floats, errors: Floats | float = 0.0) -> Slope:
    """The exponent of the values against the rates, on log axes.

    It is NaN unless there are four points over which the rate's square at least doubles. Fitting the
    squares leaves the exponent as it is, and admits a rate as slow as √(log n).
    """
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
    """Whether an exponent is within the tolerance of `limit`, or above it."""
    return at_most(Slope(-slope.value, slope.error), -limit, subject)


def weakest(*verdicts: Verdict) -> Verdict:
    """The least favourable verdict."""
    return min(verdicts, key=lambda verdict: (NOT_SUPPORTED, OUT_OF_REACH, SUPPORTED).index(verdict.word))


def between(lower: Floats, upper: Floats, below: Floats, above: Floats) -> tuple[Verdict, Slope, Slope]:
    """Whether a truth between `lower` and `upper` grows no slower than one rate and no faster than another.

    Only the lower end can show growth, and only the upper end can limit it. So an end that is merely loose
    refutes nothing. Also returns the exponents of `lower` against `below` and of `upper` against `above`.
    """
    lower_slope, upper_slope = exponent(below, lower), exponent(above, upper)
    refutations = (
        at_most(exponent(above, lower), 1, "the lower end"),
        at_least(exponent(below, upper), 1, "the upper end"),
    )
    confirmations = (
        (at_least(lower_slope, 1, "the lower end"), "the best witness found grows more slowly than the rate"),
        (at_most(upper_slope, 1, "the upper end"), "the proven upper bound grows faster than the rate"),
    )
    verdicts = [verdict for verdict in refutations if verdict.word == NOT_SUPPORTED]
    for verdict, why_loose in confirmations:
        verdicts.append(Verdict(OUT_OF_REACH, why_loose) if verdict.word == NOT_SUPPORTED else verdict)
    return weakest(*verdicts), lower_slope, upper_slope


def format_range(x: Floats) -> str:
    return f" from {x[0]:.3g} to {x[-1]:.3g}" if len(x) else ""


def format_slope(slope: Slope) -> str:
    return "none" if math.isnan(slope.value) else f"{slope.value:.2f} ± {max(slope.error, 0.01):.2f}"


def scaled_rate(label: str, x: Floats, rates: Floats, values: Floats) -> Series:
    """A rate, scaled to pass through the last of the values."""
    ratios = (values / rates)[(values > 0) & (rates > 0)]
    return Series(label, x, rates * (ratios[-1] if len(ratios) else np.nan), is_prediction=True)
