"""Outward rounding, so that a bound survives the arithmetic that computed it."""

_UNDERFLOW = 1e-300


def up(value: float, relative: float = 1e-9) -> float:
    return float(value) * (1 + relative) + _UNDERFLOW


def down(value: float, relative: float = 1e-9) -> float:
    """For a quantity that is never negative."""
    return max(float(value) * (1 - relative) - _UNDERFLOW, 0.0)
