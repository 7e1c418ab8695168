"""Linear shrinkage of Gaussian means."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range
from permmix._numerics.types import Floats
from permmix.estimators.base import check_family, nonempty
from permmix.families import Gaussian


@dataclass(frozen=True)
class JamesStein:
    """The positive-part James–Stein estimator, toward a number or the data's `"mean"`.

    With fewer than three free coordinates no shrinkage dominates, and the observations are returned.
    """

    family: Gaussian
    toward: float | Literal["mean"] = 0.0

    def __post_init__(self) -> None:
        check_family(self, self.family, Gaussian)
        if not (isinstance(self.toward, str) and self.toward == "mean"):
            limit = 1e14 * self.family.sigma
            check_range('toward, unless "mean",', self.toward, -limit, limit)

    def __call__(self, x: ArrayLike) -> Floats:
        values = nonempty(self.family.check_observations(x))
        if self.toward == "mean":
            residuals, free = values - values.mean(axis=0), values[1:].size
        else:
            residuals, free = values - self.toward, values.size
        if free < 3:
            return values
        spread = np.sum(self.family.to_natural(residuals) ** 2)
        return values - (free - 2) / max(spread, free - 2) * residuals
