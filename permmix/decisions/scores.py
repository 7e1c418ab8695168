"""From an estimator's sampled distances to its risk and regrets, with errors that allow for rare events."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from permmix.results import Estimate

_ENOUGH = 10  # draws that carry a mean, for its standard error to be trusted


@dataclass(frozen=True)
class Regret:
    """Totals over the n coordinates, averaged over the orders of the parameters."""

    mse: Estimate[float]
    vs_separable: Estimate[float]
    vs_pi: Estimate[float]


class Score(NamedTuple):
    regret: Regret
    spread: float  # the plain standard error
    noise: float  # with what rare events may add; more draws cut both


@dataclass(frozen=True)
class Scorer:
    risk: Estimate[float]  # the separable oracle's
    gap: Estimate[float]
    mishap: float  # the loss to allow for an event that has never been drawn

    def __call__(self, method: str, own: Floats, separable: Floats, bias: float) -> Score:
        """`own` and `separable` are squared distances to the PI oracle, or to θ if the method is "paired"."""
        paired = (own - separable).std() <= own.std()
        values = own - separable if paired else own
        spread = _standard_error(values)
        unseen = self._unseen(values, separable, self.gap if method == "oracle" else self.risk)
        noise = float(np.hypot(spread, unseen))

        def estimate(risks: int, gaps: int, least: float) -> Estimate[float]:
            value = values.mean() + risks * self.risk.value + gaps * self.gap.value
            error = np.linalg.norm([noise, bias, risks * self.risk.error, gaps * self.gap.error])
            return Estimate(float(max(value, least)), float(error), method, "sampled")

        # The regret against the separable oracle is the mean of `values` plus these multiples.
        risks, gaps = (0, 0) if paired else (0, -1) if method == "oracle" else (-1, 0)
        found = Regret(
            estimate(risks + 1, gaps, 0), estimate(risks, gaps, -np.inf), estimate(risks, gaps + 1, 0)
        )
        return Score(found, spread, noise)

    def _unseen(self, values: Floats, separable: Floats, known: Estimate[float]) -> float:
        short, error = known.value - separable.mean(), _standard_error(separable)
        shares = separable / max(separable.sum(), 1e-300)
        rare = not 0 < shares @ shares < 1 / _ENOUGH
        # Where a few draws carry the separable oracle's known mean, or they fall short of it, confusions are
        # rare. The estimator errs in those too.
        confusions = np.hypot(short, error) if rare or short > 2 * np.hypot(error, known.error) else 0.0
        middle = np.median(values)
        alike = np.median(np.abs(values - middle)) <= 1e-6 * abs(middle)
        is_an_oracle = not rare and np.abs(values).max() <= 1e-9 * separable.mean()
        # Draws that mostly agree say little about those that do not.
        return float(np.hypot(confusions, self.mishap / len(values) if alike and not is_an_oracle else 0.0))


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / len(values) ** 0.5)
