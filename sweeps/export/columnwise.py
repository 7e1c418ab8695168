"""The rules of `rounding` for a whole column at once, which is much faster than value by value."""

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats
from sweeps.export.rounding import ERROR_DIGITS, Direction, round_digits

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # those that a float holds exactly
_LEAST_EXPONENT = -323
_DECADES = np.array([float(f"1e{power}") for power in range(_LEAST_EXPONENT, 309)])


def round_column(values: Floats, digits: ArrayLike, direction: Direction) -> Floats:
    """Each value to its number of significant digits, which is at most 12. NaN and infinities are kept."""
    rounded, digits = values.copy(), np.broadcast_to(digits, values.shape)
    ordinary = np.isfinite(values) & (values != 0)
    places = _exponents(values) - digits + 1
    quick = ordinary & (np.abs(places) < len(_POWERS_OF_TEN))
    rounded[quick] = _round_at(values[quick], places[quick], direction)
    for row in np.flatnonzero(ordinary & ~quick):
        rounded[row] = float(round_digits(values[row], int(digits[row]), direction))
    return rounded


def round_estimates(
    values: Floats, errors: Floats, digits: int, direction: Direction, is_lower_bound: ArrayLike = False
) -> tuple[Floats, Floats]:
    """Values rounded at the second digit of their errors, and errors that also cover that rounding.

    No value keeps more than `digits` digits. One that `is_lower_bound` is rounded down.
    """
    known = _exponents(values) - _exponents(errors) + ERROR_DIGITS
    kept = np.where(errors > 0, known.clip(1, digits), digits)
    rounded = round_column(values, kept, direction)
    if np.any(is_lower_bound):
        rounded = np.where(is_lower_bound, round_column(values, kept, "down"), rounded)
    with np.errstate(invalid="ignore", over="ignore"):
        # Each float stands for a decimal within half its spacing, and the sums round too.
        moved = np.abs(rounded - values) + 2 * np.spacing(np.abs(values))
        widened = np.where(rounded == values, errors, np.nextafter(errors + moved, np.inf))
    return rounded, round_column(widened, ERROR_DIGITS, "up")


def _exponents(values: Floats) -> np.ndarray:
    """The power of ten of each value's first digit, and 0 where it has none."""
    magnitudes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    return np.searchsorted(_DECADES, magnitudes, side="right") - 1 + _LEAST_EXPONENT


def _round_at(values: Floats, places: np.ndarray, direction: Direction) -> Floats:
    """Round to multiples of 10^place. A product or quotient of exact floats is correctly rounded."""
    factor, divisor = _POWERS_OF_TEN[places.clip(min=0)], _POWERS_OF_TEN[(-places).clip(min=0)]
    multiples = np.rint(values / factor * divisor)
    if direction == "down":
        multiples -= multiples * factor / divisor > values
    elif direction == "up":
        multiples += multiples * factor / divisor < values
    return multiples * factor / divisor
