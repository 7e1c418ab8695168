"""Empirical risk minimisation over monotone rules, for Poisson rates."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats
from permmix.estimators.robbins import ratio_terms


@dataclass(frozen=True)
class MonotoneERM:
    """The non-decreasing f that minimises Σ f(xᵢ)² − 2 xᵢ f(xᵢ − 1) (Jana, Polyanskiy, Teh and Wu)."""

    def __call__(self, x: ArrayLike) -> Floats:
        values, places, repeats, numerators = ratio_terms(x)
        # Where nobody has x − 1, nothing holds f(x − 1) down: it rises to f(x), and its term joins x's.
        numerators += np.where(np.diff(values, prepend=-1) > 1, values * repeats, 0.0)
        return scipy.optimize.isotonic_regression(numerators / repeats, weights=repeats).x[places]
