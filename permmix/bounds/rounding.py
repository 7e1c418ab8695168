"""Outward rounding, so that a bound survives the arithmetic that computed it."""

# Error allowances. The default relative one covers sums of a million terms, each good to a few ulps.
_UNDERFLOW = 1e-300


def round_up(value: float, relative: float = 1e-9) -> float:
    """Raise a quantity that is never negative past its rounding error."""
    return float(value) * (1 + relative) + _UNDERFLOW


def round_down(value: float, relative: float = 1e-9) -> float:
    """Lower a quantity that is never negative past its rounding error."""
    return max(float(value) * (1 - relative) - _UNDERFLOW, 0.0)
