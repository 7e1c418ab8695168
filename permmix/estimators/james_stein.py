"""Linear shrinkage of Gaussian means."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range
from permmix._numerics.types import Floats
from permmix.estimators.base import check_family, flat_table, nonempty
from permmix.families import Gaussian


@dataclass(frozen=True)
class JamesStein:
    """The positive-part James–Stein estimator of normal means: m + (1 − (p − 2)σ²/‖x − m‖²)₊ (x − m).

    Here p is the number of coordinates, less those that estimating m takes. With p < 3 no shrinkage
    dominates, and the observations are returned.

    Parameters
    ----------
    family : Gaussian
        Gives the noise's standard deviation σ.
    toward : float or "mean"
        The point m toward which the observations are shrunk: a number, or their own mean.

    References
    ----------
    James and Stein (1961), "Estimation with quadratic loss".

    Examples
    --------
    >>> pm.estimators.JamesStein(pm.Gaussian())([2, -2, 2, -2])
    array([ 1.75, -1.75,  1.75, -1.75])
    """

    family: Gaussian
    toward: float | Literal["mean"] = 0.0

    def __post_init__(self) -> None:
        check_family(self, self.family, Gaussian)
        if not (isinstance(self.toward, str) and self.toward == "mean"):
            limit = 1e14 * self.family.sigma
            check_range('toward, unless "mean",', self.toward, -limit, limit)

    def __call__(self, x: ArrayLike) -> Floats:
        """Return an array with an estimate for each of the observations `x`, which are numbers or vectors."""
        values = nonempty(self.family.check_observations(flat_table(x)))
        if self.toward == "mean":
            residuals, free = values - values.mean(axis=0), values[1:].size
        else:
            residuals, free = values - self.toward, values.size
        if free < 3:
            return values
        squared_norm = np.sum(self.family.to_natural(residuals) ** 2)
        return values - (free - 2) / max(squared_norm, free - 2) * residuals
