"""Robbins's ratio of frequencies, for Poisson rates."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats, Ints
from permmix.estimators.base import scalar_observations
from permmix.families import Poisson


@dataclass(frozen=True)
class Robbins:
    """Robbins's estimator of Poisson rates: (x + 1) N(x + 1) / N(x), where N(x) observations equal x.

    Parameters
    ----------
    empty : {"observation", "zero"}
        The estimate where no observation equals x + 1, as at the largest count: x, or the formula's 0.

    References
    ----------
    Robbins (1956), "An empirical Bayes approach to statistics".

    Examples
    --------
    >>> pm.estimators.Robbins()([0, 0, 0, 0, 1, 1, 2])
    array([0.5, 0.5, 0.5, 0.5, 1. , 1. , 2. ])
    """

    empty: Literal["zero", "observation"] = "observation"

    def __post_init__(self) -> None:
        if self.empty not in ("zero", "observation"):
            raise ValueError(f'empty must be "zero" or "observation", not {self.empty!r}')

    def __call__(self, x: ArrayLike) -> Floats:
        """Return an array with an estimate for each of the observations `x`, which are counts."""
        values, inverse, repeats, numerators = ratio_terms(x)
        fallback = values if self.empty == "observation" else 0.0
        return np.where(numerators > 0, numerators / repeats, fallback)[inverse]


def ratio_terms(x: ArrayLike) -> tuple[Floats, Ints, Ints, Floats]:
    """The distinct counts, each observation's index among them, N(x) and (x + 1) N(x + 1)."""
    counts = scalar_observations(Poisson(), x)
    values, repeats = np.unique(counts, return_counts=True)
    numerators = np.append(np.where(np.diff(values) == 1, (values * repeats)[1:], 0.0), 0.0)
    return values, np.searchsorted(values, counts), repeats, numerators
