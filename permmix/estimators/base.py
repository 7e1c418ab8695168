"""What an estimator is, and what the built-in ones refuse."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats
from permmix.families.base import Family

Estimator = Callable[[Floats], ArrayLike]
"""From the observations to an estimate for each, in the same shape."""


def check_family(estimator: object, family: Family, *suited: type) -> None:
    """Raise a ValueError unless `family` is an instance of one of the `suited` classes."""
    if not isinstance(family, suited):
        names = ", ".join(kind.__name__ for kind in suited)
        given = f"the class {family.__name__} itself" if isinstance(family, type) else repr(family)
        raise ValueError(f"{type(estimator).__name__} does not suit {given}; it suits {names}")


def nonempty(values: Floats) -> Floats:
    if not len(values):
        raise ValueError("there must be at least one observation")
    return values


def flat_column(x: ArrayLike) -> ArrayLike:
    """A table or array with one column as a flat array, and anything else as it is."""
    return np.ravel(x) if getattr(x, "shape", ())[1:] == (1,) else x


def flat_table(x: ArrayLike) -> ArrayLike:
    """`flat_column` for a DataFrame only, where an array of shape (n, 1) means vectors of length 1."""
    return flat_column(x) if hasattr(x, "columns") else x


def scalar_observations(family: Family, x: ArrayLike) -> Floats:
    """A float64 copy of one or more numbers that the family could give."""
    values = nonempty(family.check_observations(flat_column(x)))
    if values.ndim > 1:
        raise ValueError(f"this estimator takes one number for each observation, not shape {values.shape}")
    return values
