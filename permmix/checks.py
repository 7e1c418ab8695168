"""Users' arrays, turned into the library's own or refused with the cause."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from permmix.results import Floats


def finite_array(values: ArrayLike, name: str) -> Floats:
    """A float64 copy of `values`, which must be real and finite."""
    try:
        array = np.ma.filled(np.ma.asarray(values).astype(complex), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    require(array.imag == 0, array, f"{name} must be real")
    require(np.isfinite(array), array.real, f"{name} must be finite, not NaN or infinite")
    return np.array(array.real, order="C")


def require(holds: ArrayLike, values: np.ndarray, rule: str) -> None:
    """Raise a ValueError that states `rule` and the first of `values` to break it."""
    if not np.all(holds):
        position = np.argwhere(~np.atleast_1d(holds))[0]
        found = np.atleast_1d(values)[tuple(position)]
        raise ValueError(f"{rule}: found {found} at position {', '.join(map(str, position))}")


def check_options(method: str | None, methods: Sequence[str], rtol: float, atol: float) -> None:
    if method is not None and method not in methods:
        raise ValueError(f"method must be one of {', '.join(methods)}, not {method!r}")
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not 0 <= tolerance < np.inf:
            raise ValueError(f"{name} must be finite and at least 0, not {tolerance}")
