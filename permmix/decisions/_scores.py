"""From an estimator's sampled distances to its risk and regrets, with errors that allow for rare events."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from permmix.results import Estimate

# Error allowance: a mean that rests on fewer effective draws has a standard error that cannot be trusted.
_MIN_EFFECTIVE_DRAWS = 10


@dataclass(frozen=True)
class Regret:
    """An estimator's risk and its excess over each oracle's. `regret` returns it.

    All three are totals over the n coordinates, averaged over the orders of the parameters.

    Attributes
    ----------
    mse : Estimate
        The expected squared error E‖estimate − θ‖².
    vs_separable : Estimate
        `mse` less the separable oracle's. It can be negative.
    vs_pi : Estimate
        `mse` less the permutation-invariant oracle's. It exceeds `vs_separable` by the regret gap.

    References
    ----------
    Equations 5, 18 and 19 of arXiv:2509.12584.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(), [0, 5], counts=[95, 5])
    >>> result = pm.regret(lambda x: x, mix, rtol=0.1, rng=0)
    >>> result.vs_separable.value < result.vs_pi.value < result.mse.value
    True
    """

    mse: Estimate[float]
    vs_separable: Estimate[float]
    vs_pi: Estimate[float]


class Score(NamedTuple):
    """A regret, and the two parts of its error that more draws would reduce."""

    regret: Regret
    standard_error: float
    noise: float  # the standard error together with the allowance for rare events


@dataclass(frozen=True)
class Scorer:
    """Turns one sampled mean into a risk and two regrets, through what is known of the oracles."""

    risk: Estimate[float]  # the separable oracle's
    gap: Estimate[float]
    rare_event_loss: float  # the loss to allow for an event that has never been drawn

    def __call__(self, method: str, own: Floats, separable: Floats, bias: float) -> Score:
        """Score an estimator from its squared distances `own` and the separable oracle's, one for each draw.

        The distances are to the PI oracle, or to θ if the method is "paired". `bias` is what the PI
        oracle's error may add to their mean.
        """
        # The separable oracle's distance has a known mean, so it is a control variate, used if it helps.
        controlled = (own - separable).std() <= own.std()
        values = own - separable if controlled else own
        standard_error = _standard_error(values)
        separable_mean = self.gap if method == "oracle" else self.risk
        noise = float(np.hypot(standard_error, self._rare_event_allowance(values, separable, separable_mean)))

        def mean_plus(*, risks: int = 0, gaps: int = 0) -> Estimate[float]:
            value = values.mean() + risks * self.risk.value + gaps * self.gap.value
            error = np.linalg.norm([noise, bias, risks * self.risk.error, gaps * self.gap.error])
            return Estimate(float(value), float(error), method, "sampled")

        # The identities are mse = vs_separable + risk and vs_pi = vs_separable + gap.
        if controlled:  # the mean is vs_separable
            mse, vs_separable, vs_pi = mean_plus(risks=1), mean_plus(), mean_plus(gaps=1)
        elif method == "oracle":  # the mean is vs_pi
            mse, vs_separable, vs_pi = mean_plus(risks=1, gaps=-1), mean_plus(gaps=-1), mean_plus()
        else:  # the mean is mse
            mse, vs_separable, vs_pi = mean_plus(), mean_plus(risks=-1), mean_plus(risks=-1, gaps=1)
        return Score(Regret(_not_negative(mse), vs_separable, _not_negative(vs_pi)), standard_error, noise)

    def _rare_event_allowance(self, values: Floats, separable: Floats, known_mean: Estimate[float]) -> float:
        """What events that have not been drawn may add to the mean of `values`. There are two signs of them.

        First, a few draws carry the separable oracle's known mean, or the draws fall short of it. Then
        that oracle's errors are rare, and the estimator errs on the same data sets. Second, most draws give
        one and the same value, which says little about those that do not.
        """
        shortfall, error = known_mean.value - separable.mean(), _standard_error(separable)
        shares = separable / max(separable.sum(), 1e-300)
        few_effective_draws = not 0 < shares @ shares < 1 / _MIN_EFFECTIVE_DRAWS  # Kish's sample size
        falls_short = shortfall > 2 * np.hypot(error, known_mean.error)
        for_rare_errors = np.hypot(shortfall, error) if few_effective_draws or falls_short else 0.0

        median = np.median(values)
        mostly_equal = np.median(np.abs(values - median)) <= 1e-6 * abs(median)
        is_an_oracle = not few_effective_draws and np.abs(values).max() <= 1e-9 * separable.mean()
        for_equal_draws = self.rare_event_loss / len(values) if mostly_equal and not is_an_oracle else 0.0
        return float(np.hypot(for_rare_errors, for_equal_draws))


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / len(values) ** 0.5)


def _not_negative(estimate: Estimate[float]) -> Estimate[float]:
    return Estimate(max(estimate.value, 0.0), estimate.error, estimate.method, estimate.kind)
