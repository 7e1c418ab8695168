"""Outward rounding, so that a bound survives the arithmetic that computed it."""

# Error allowances. The relative one covers sums of a million terms, each good to a few ulps.
RELATIVE_ALLOWANCE = 1e-9
_UNDERFLOW = 1e-300


def round_up(value: float, relative: float = RELATIVE_ALLOWANCE) -> float:
    """Raise a quantity that is never negative past its rounding error."""
    return float(value) * (1 + relative) + _UNDERFLOW


def round_down(value: float, relative: float = RELATIVE_ALLOWANCE) -> float:
    """Lower a quantity that is never negative past its rounding error."""
    return max(float(value) * (1 - relative) - _UNDERFLOW, 0.0)
