"""Tests a claimed rate of growth beside rival rates. docs/findings.md describes the test.

A rate has an unknown constant, so what can be measured is the exponent of value / rate against a growing
variable x. It is 0 if the rate is right. Each rival predicts another exponent, and the data reject whichever
of the two lies beyond the midpoint between them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from sweeps.analysis.elbows import Slope, power_law
from sweeps.experiments.paper.verdicts import (
    CONSISTENT,
    NOT_SUPPORTED,
    OUT_OF_REACH,
    SUPPORTED,
    Finding,
    Verdict,
)
from sweeps.experiments.summary import Panel, Series

# Definitions. They are the same for every claim, and changing one changes docs/findings.md.
_RIVAL_POWER = 0.25
_MIN_POINTS = 4
# Error allowance: the least multiple of a fit's error that is allowed, as with two standard errors.
_MIN_WIDENING = 2.0


@dataclass(frozen=True)
class Path:
    """What is known of a quantity while one variable grows, and the rates that are claimed for it.

    Attributes
    ----------
    symbol : str
        The variable's name. It is what the rate is a power of, such as μ, 1/μ or log n.
    x : ndarray
        The variable, ascending, over the whole regime for which the claim is made.
    lower, upper : ndarray
        The quantity lies between them. `upper` is None if there is no upper end.
    below, above : ndarray or None
        The claim is Ω(below) and O(above). A one-sided claim has only one of them.
    errors : ndarray, optional
        The errors of `lower`.
    log_rivals : bool
        False if the claim itself allows any power of log x.
    """

    symbol: str
    x: Floats
    lower: Floats
    upper: Floats | None
    below: Floats | None = None
    above: Floats | None = None
    errors: Floats | None = None
    log_rivals: bool = True


class _Rival(NamedTuple):
    """A rate that is the claimed one times, or divided by, a growing factor."""

    name: str
    factors: Floats  # at the tested points


def tested_points(x: Floats) -> np.ndarray:
    """The indices of the last half of the points with x > 1, but at least four. Every range is set here."""
    points = np.flatnonzero(x > 1)
    return points[max(min(len(points) // 2, len(points) - _MIN_POINTS), 0) :]


def exponent(x: Floats, values: Floats, errors: Floats | None = None) -> Slope:
    """The exponent of the values against x at the tested points, with an error that allows for its drift.

    It is NaN unless four points or more span a factor of √2, and all of them have a value.
    """
    points = tested_points(x)
    if not np.all(values[points] > 0):
        return Slope()
    relative = 0.0 if errors is None else errors[points] / values[points]
    # Squaring leaves the exponent as it is, and lets `power_law` take a span as short as that of log n.
    fit = power_law(x[points] ** 2, values[points] ** 2, 2 * relative)[0]
    if math.isnan(fit.value):
        return fit
    # The fit's error is at least the change of slope between the two halves of the range, whose centres are
    # a factor of √span apart. If the slope nears its limit like 1/x, it has this many such changes to go.
    changes_to_go = 0.5 + 1 / (math.sqrt(x[points[-1]] / x[points[0]]) - 1)
    return Slope(fit.value, fit.error * max(changes_to_go, _MIN_WIDENING))


def judge(*paths: Path) -> Verdict:
    """Test a claim along each path: from below beside its slower rivals, and from above beside its faster."""
    outcomes = [outcome for path in paths for outcome in _test_rivals(path)]
    reasons = {
        NOT_SUPPORTED: "the data favour",
        OUT_OF_REACH: "too few values, or too short a range, along",
        CONSISTENT: "cannot exclude",
    }
    for word, reason in reasons.items():
        if names := dict.fromkeys(name for name, outcome in outcomes if outcome == word):
            return Verdict(word, f"{reason} {', '.join(names)}")
    return Verdict(SUPPORTED)


def describe(path: Path) -> str:
    """The tested range, and the exponent of each end over its rate."""
    x = path.x[tested_points(path.x)]
    span = f" from {x[0]:.3g} to {x[-1]:.3g}" if len(x) else ""
    lower_rates, upper_rates = _rates_of_ends(path)
    lower, upper = _exponents(path, lower_rates)[0], _exponents(path, upper_rates)[1]
    if path.upper is None:
        return f"{path.symbol}{span}: {format_slope(lower)}"
    return f"{path.symbol}{span}: lower end {format_slope(lower)}, upper end {format_slope(upper)}"


def panel(path: Path, title: str, quantity: str) -> Panel:
    """Each end over its rate, and over the tested range the course that each rival predicts."""
    lower_rates, upper_rates = _rates_of_ends(path)
    errors = None if path.errors is None else path.errors / lower_rates
    lower_label, upper_label = "lower end", "upper end"
    if not np.array_equal(lower_rates, upper_rates, equal_nan=True):
        lower_label, upper_label = "lower end / Ω rate", "upper end / O rate"
    ends = [Series(lower_label, path.x, path.lower / lower_rates, errors)]
    if path.upper is not None:
        ends.append(Series(upper_label, path.x, path.upper / upper_rates))
    points = tested_points(path.x)
    rivals = [
        Series(
            "rivals", path.x[points], end.y[points[0]] * (factors / factors[0]) ** sign, is_prediction=True
        )
        for rates, end, sign in ((path.below, ends[0], -1), (path.above, ends[-1], 1))
        for _, factors in _rivals(path)
        if rates is not None and len(points)
    ]
    return Panel(title, path.symbol, f"{quantity} / rate", ends + rivals)


def finding(claim: str, prediction: str, quantity: str, paths: list[Path]) -> Finding:
    """The row for a claim about growth, which must hold along each of the paths."""
    measurement = f"Exponent of {quantity} / rate against {'; '.join(map(describe, paths))}"
    panels = tuple(panel(path, claim.rpartition(": ")[2], quantity) for path in paths)
    return Finding(claim, prediction, measurement, judge(*paths), panels)


def format_slope(slope: Slope) -> str:
    if math.isnan(slope.value):
        return "none"
    return f"{round(slope.value, 2) + 0.0:.2f} ± {max(slope.error, 0.01):.2f}"  # adding 0 turns −0 into 0


def _test_rivals(path: Path) -> Iterator[tuple[str, str]]:
    """Each rival's name, with the word for the claim beside it; or the variable's, if there is no test.

    Only the lower end can show that the quantity grows, and only the upper end can limit its growth. So an
    end that is merely loose refutes nothing, and nor does an upper limit that the lower end falls short of.
    """
    x = path.x[tested_points(path.x)]
    for rates, sign, operator in ((path.below, -1, "/"), (path.above, 1, "×")):
        if rates is None:
            continue
        lower, upper = _exponents(path, rates)
        if math.isnan(lower.value) or (path.upper is not None and math.isnan(upper.value)):
            yield path.symbol, OUT_OF_REACH
            continue
        for name, factors in _rivals(path):
            midpoint = sign * math.log(factors[-1] / factors[0]) / math.log(x[-1] / x[0]) / 2
            faster, slower = lower.value - lower.error > midpoint, upper.value + upper.error < midpoint
            if faster == slower:  # if both, the ends are closing in, and either could be the one to bend
                word = CONSISTENT
            elif faster == (sign > 0):
                word = NOT_SUPPORTED
            else:
                word = SUPPORTED
            yield f"rate {operator} {name}", word


def _exponents(path: Path, rates: Floats) -> tuple[Slope, Slope]:
    """The exponents of the lower and the upper end over these rates. A missing end has NaN."""
    lower = exponent(path.x, path.lower / rates, None if path.errors is None else path.errors / rates)
    return lower, Slope() if path.upper is None else exponent(path.x, path.upper / rates)


def _rates_of_ends(path: Path) -> tuple[Floats, Floats]:
    """The rates that the lower and the upper end are shown beside. A one-sided claim has one for both."""
    rates = [one for one in (path.below, path.above) if one is not None]
    return rates[0], rates[-1]


def _rivals(path: Path) -> list[_Rival]:
    x = path.x[tested_points(path.x)]
    symbol = path.symbol if len(path.symbol) == 1 else f"({path.symbol})"
    power = _Rival(f"{symbol}^(1/4)", x**_RIVAL_POWER)
    logarithm = _Rival(f"log {path.symbol if path.symbol.startswith('log') else symbol}", np.log(x))
    return [power, logarithm] if path.log_rivals else [power]
