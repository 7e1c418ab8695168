from decimal import Decimal

import numpy as np
import pytest

from sweeps.export.columnwise import round_column, round_estimates
from sweeps.export.rounding import round_digits

RNG = np.random.default_rng(0)
ROUND = np.array(
    [float(f"{digits}e{power}") for digits in (1, 3, 999999, 123456) for power in range(-30, 30)]
)
VALUES = np.concatenate(
    [
        RNG.normal(size=2000) * 10.0 ** RNG.integers(-40, 40, 2000),
        *(ROUND, -ROUND, np.nextafter(ROUND, 0), np.nextafter(ROUND, np.inf)),
        [0, 5e-324, 1e-310, 1.7e308, np.inf, -np.inf, np.nan],
    ]
)


@pytest.mark.parametrize("direction", ["down", "up"])
@pytest.mark.parametrize("digits", [1, 2, 6])
def test_a_column_is_rounded_as_its_values_are_one_by_one(digits, direction):
    expected = [float(round_digits(value, digits, direction)) for value in VALUES]
    np.testing.assert_array_equal(round_column(VALUES, digits, direction), expected)


def test_a_rounded_error_covers_the_error_and_the_rounding():
    values = VALUES[np.abs(VALUES) < 1e300]
    rng = np.random.default_rng(1)
    errors = np.abs(values) * rng.choice([0, 1e-17, 1e-9, 3e-4, 0.1, 50], len(values))
    is_lower_bound = rng.random(len(values)) < 0.3
    rounded, widened = round_estimates(values, errors, 6, "nearest", is_lower_bound)
    assert (rounded <= values)[is_lower_bound].all()
    assert (widened <= 2 * errors + 1.2e-5 * np.abs(values) + 1e-320).all()
    for row in zip(values, errors, rounded, widened, strict=True):
        value, error, shown, shown_error = (Decimal(str(number)) for number in row)
        assert shown_error >= error + abs(shown - value)
