"""Decimal rounding in a chosen direction, and of a value together with its error.

A float is read as the shortest decimal that identifies it, so 0.3 stays 0.3 in both directions.
"""

import decimal
import math
from decimal import Decimal
from typing import Any, Literal, NamedTuple

Direction = Literal["down", "up", "nearest"]

_MODES = {"down": decimal.ROUND_FLOOR, "up": decimal.ROUND_CEILING, "nearest": decimal.ROUND_HALF_EVEN}
# Enough digits for the sum of any two floats to be exact. The caller's own context plays no part.
_EXACT = decimal.Context(prec=1000)
ERROR_DIGITS = 2
MAX_DIGITS = 17  # a float has no more


class RoundedEstimate(NamedTuple):
    """A rounded value, and an error that covers both the original error and the rounding."""

    value: Decimal
    error: Decimal
    error_is_negligible: bool  # the original error is far below the value's last digit


def round_digits(value: float | Decimal, digits: int, direction: Direction = "nearest") -> Decimal:
    """A value with `digits` significant digits, trailing zeros included."""
    exact = Decimal(str(value))
    if not exact.is_finite():
        return exact
    if not exact:
        return Decimal(0)
    rounded = decimal.Context(prec=digits, rounding=_MODES[direction]).plus(exact)
    return _round_at(rounded, rounded.adjusted() - digits + 1, direction)


def round_floats(value: Any, digits: int | None, direction: Direction) -> Any:
    """A float, or lists of floats to any depth, rounded unless `digits` is None. Anything else is kept."""
    if digits is None:
        return value
    if isinstance(value, list):
        return [round_floats(item, digits, direction) for item in value]
    return float(round_digits(value, digits, direction)) if isinstance(value, float) else value


def round_estimate(
    value: float, error: float, digits: int, direction: Direction = "nearest", sampled: bool = False
) -> RoundedEstimate:
    """Round a value at the second significant digit of its error.

    An error under a tenth of a unit in the last of `digits` digits is negligible, and the value then gets
    `digits` digits. A standard error, from a `sampled` value, is negligible only if it is 0.
    """
    rounded = round_digits(value, digits, direction)
    if not (math.isfinite(value) and math.isfinite(error)):
        return RoundedEstimate(rounded, Decimal("Infinity"), not math.isfinite(value))
    exact, spread = Decimal(str(value)), Decimal(str(abs(error)))
    far_below = bool(exact) and spread.adjusted() < rounded.adjusted() - digits
    negligible = not spread or (far_below and not sampled)
    last_place = spread.adjusted() - ERROR_DIGITS + 1
    if not negligible:
        rounded = _round_at(exact, last_place, direction)
    widened = _EXACT.add(spread, _EXACT.subtract(rounded, exact).copy_abs())
    if negligible:
        return RoundedEstimate(rounded, round_digits(widened, ERROR_DIGITS, "up"), True)
    return RoundedEstimate(rounded, _round_at(widened, last_place, "up"), False)


def exact_sum(first: float, second: float) -> Decimal:
    return _EXACT.add(Decimal(str(first)), Decimal(str(second)))


def shifted(value: Decimal, places: int) -> Decimal:
    """value · 10^places, with the same digits."""
    return value.scaleb(places, _EXACT)


def _round_at(value: Decimal, place: int, direction: Direction) -> Decimal:
    """Round to a multiple of 10^place."""
    rounded = value.quantize(Decimal((0, (1,), place)), _MODES[direction], _EXACT)
    return rounded if rounded else rounded.copy_abs()  # no "−0.00"
