"""Checks of users' arguments, which convert them or raise a ValueError that names the cause."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from permmix._numerics.types import Floats


def finite_array(values: ArrayLike, name: str) -> Floats:
    """A float64 copy of `values`, which must be real and finite."""
    if np.ma.is_masked(values) or issparse(values):
        raise ValueError(f"{name} must be a plain array, neither masked nor sparse")
    try:
        given = np.asarray(values)
        if given.dtype.kind in "mM":
            raise TypeError("times have no unit here")
        if given.dtype.kind == "c":
            require(given.imag == 0, given, "an imaginary part must be 0")
        array = np.array(given.real, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    require(np.isfinite(array), array, f"{name} must be finite, not NaN or infinite")
    if given.dtype.char in "gO":  # long doubles and objects such as Decimal
        require((array != 0) | (given == 0), given, f"{name} must be within float64's range")
    return array


def scalars(values: ArrayLike, name: str) -> Floats:
    """Convert `values` to a flat array of finite floats. A table with one column counts as flat."""
    array = finite_array(values, name)
    if array.shape[1:] == (1,):
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat list of numbers, not of shape {array.shape}")
    return array


def numbers_or_vectors(values: ArrayLike, name: str) -> Floats:
    """Convert `values` to an array of finite floats, of shape (k,) or (k, d)."""
    array = finite_array(values, name)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"{name} must be a list of numbers or of vectors, not of shape {array.shape}")
    return array


def require(holds: ArrayLike, values: np.ndarray, rule: str) -> None:
    """Raise a ValueError that states `rule` and the first of `values` to break it."""
    if not np.asarray(holds).all():
        position = np.argwhere(~np.atleast_1d(holds))[0]
        found = np.atleast_1d(values)[tuple(position)]
        raise ValueError(f"{rule}: found {found} at position {', '.join(map(str, position))}")


def check_options(method: str | None, methods: Sequence[str], rtol: float, atol: float) -> None:
    """Check the `method`, `rtol` and `atol` that the approximate functions share."""
    if method is not None and method not in methods:
        raise ValueError(f"method must be one of {', '.join(methods)}, not {method!r}")
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not 0 <= tolerance < np.inf:
            raise ValueError(f"{name} must be finite and at least 0, not {tolerance}")


def check_range(name: str, value: Any, low: float, high: float, whole: bool = False) -> None:
    """Check that `value` is one real number from `low` to `high`, and a whole one if asked."""
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and low <= value <= high and (not whole or value == int(value))):
        noun = "whole number" if whole else "number"
        raise ValueError(f"{name} must be a {noun} from {low:g} to {high:g}, not {value!r}")


def without_negative_zero(values: Floats) -> Floats:
    """Replace −0 by 0, which prints better, and leave every other value as it is."""
    return values + 0.0
