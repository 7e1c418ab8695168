"""Empirical risk minimisation over monotone rules, for Poisson rates."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from permmix._numerics.types import Floats
from permmix.estimators.robbins import ratio_terms


@dataclass(frozen=True)
class MonotoneERM:
    """Empirical risk minimisation over monotone rules, for Poisson rates.

    The rule is the non-decreasing f that minimises Σ f(xᵢ)² − 2 xᵢ f(xᵢ − 1). It is found exactly, as a
    weighted isotonic regression of Robbins's ratios.

    References
    ----------
    Jana, Polyanskiy, Teh and Wu (2023), arXiv:2307.02070.

    Examples
    --------
    >>> pm.estimators.MonotoneERM()([0, 0, 0, 0, 1, 1, 2]).round(2)
    array([0.5 , 0.5 , 0.5 , 0.5 , 0.67, 0.67, 0.67])
    """

    def __call__(self, x: ArrayLike) -> Floats:
        """Return an array with an estimate for each of the observations `x`, which are counts."""
        values, inverse, repeats, numerators = ratio_terms(x)
        # Where nobody has x − 1, nothing holds f(x − 1) down: it rises to f(x), and its term joins x's.
        numerators += np.where(np.diff(values, prepend=-1) > 1, values * repeats, 0.0)
        return scipy.optimize.isotonic_regression(numerators / repeats, weights=repeats).x[inverse]
