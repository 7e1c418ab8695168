"""KL and TV by Monte Carlo over the likelihood ratio L = dPₙ/dQₙ, with control variates.

Under Pₙ, KL = E log L and TV = E (1 − 1/L)₊. Where the laws are close, the terms of that KL cancel, and that
TV may rest on rare data sets. Half the draws then come from Qₙ. With r the density of this proposal with
respect to Qₙ, KL = E (L log L − L + 1)/r and TV = E (L − 1)₊/r, in which no term is negative.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from permmix.chi2 import log1p_chi2
from permmix.decisions._gap.regression import controlled_mean
from permmix.distances._data_sets import DataSet, Sampler
from permmix.distances._likelihood_ratio import log_ratio
from permmix.distances._limit import discretisation_error, limiting_kl
from permmix.distances._model import Model, Name
from permmix.results import Estimate

# Heuristics. Whatever they let through is counted in the error.
_CLOSE = 1.5  # up to this V = log(1 + χ²), both laws are drawn from
_RATIO_SHARE, _CHI2_SHARE = 0.4, 0.2  # of the tolerance, for the errors of each log L and of χ²
_MAX_RATIO_ERROR, _MAX_RATIO_SHARE = 0.3, 0.05  # in log L: the larger of this error and this share of V
_SURROGATE_DRAWS = 8  # for each draw of L
# Error allowances: a standard error from fewer draws is too uncertain. Far apart, log L is nearly normal.
_MIN_CLOSE_DRAWS, _MIN_FAR_DRAWS = 144, 60
# Cost model, in operations of about a nanosecond.
_MAX_OPS = 2e10  # sampling stops here
_BATCH = 96  # data sets held at once


def simulate(model: Model, name: Name, rtol: float, atol: float, rng: np.random.Generator) -> Estimate[float]:
    """Draw until the error is within either tolerance, or until the work limit."""
    simulation = (_KL if name == "kl" else _TV)(model, rtol, atol, rng)
    nodes, k = model.nodes.masses.shape
    wanted = float(_MIN_CLOSE_DRAWS if model.rough_log1p_chi2 <= _CLOSE else _MIN_FAR_DRAWS)
    max_draws = max(_MAX_OPS / (1e6 + min(nodes, model.n) * k * (300 + k)), wanted)
    while True:
        simulation.extend(wanted)
        value, noise, bias = simulation.estimate()
        bias += discretisation_error(model, value)
        target = max(atol, rtol * value, 1.2 * bias)  # no number of draws gets below the bias
        error = float(np.hypot(noise, bias))
        if error <= target or simulation.drawn >= max_draws:
            return Estimate(float(np.clip(value, 0, model.largest(name))), error, "sampling", "sampled")
        # Heuristic: aiming past the target keeps the rule from stopping on an error that only looks small.
        growth = 1.15 * noise**2 / max(target**2 - bias**2, 1e-300)
        wanted = min(simulation.drawn * np.clip(growth, 1.2, 3), max_draws)


class _Summaries(NamedTuple):
    """What is cheap to compute about each data set."""

    from_iid: Floats  # 1 if it was drawn from Qₙ, and 0 if from Pₙ
    forced: Floats
    iid_density: Floats  # that of the draws from Qₙ, which may have forced observations
    quadratic: Floats  # `Model.quadratic_control`

    def strata(self) -> Floats:
        """Centred indicators of the kinds of draw. As controls, they remove the variance between kinds."""
        kinds = np.unique(self.from_iid + self.forced, return_inverse=True)[1]
        indicators = np.eye(kinds.max() + 1)[kinds, 1:]
        return indicators - indicators.mean(axis=0)


class _Simulation(ABC):
    """The draws so far, from which a subclass estimates one distance.

    Attributes
    ----------
    both_laws : bool
        Whether half the draws come from Qₙ.
    """

    def __init__(self, model: Model, rtol: float, atol: float, rng: np.random.Generator) -> None:
        self._model, self._sampler, self._rng = model, Sampler(model, rng), rng
        self.both_laws = model.rough_log1p_chi2 <= _CLOSE and self._needs_both_laws()
        self._summaries: list[tuple[float, ...]] = []
        self._ratios: list[tuple[float, float]] = []  # log L, and the size of its bias
        tolerance = _RATIO_SHARE * max(rtol * self._scale(model.rough_log1p_chi2), atol)
        self._ratio_tolerance = min(
            tolerance, max(_MAX_RATIO_ERROR, _MAX_RATIO_SHARE * model.rough_log1p_chi2)
        )

    @property
    def drawn(self) -> int:
        return len(self._ratios)

    def extend(self, wanted: float) -> None:
        """Draw until L is known for `wanted` data sets."""
        for data in self._draw(wanted - self.drawn):
            self._ratios.append(log_ratio(self._model, data, self._ratio_tolerance, self._rng))
            self._summaries.append(self._summarise(data))

    @abstractmethod
    def estimate(self) -> tuple[float, float, float]:
        """The distance, its standard error, and the part of its error that more draws would not reduce."""

    def _needs_both_laws(self) -> bool:
        """Whether to draw from Qₙ as well, given that the laws are close."""
        return True

    @abstractmethod
    def _scale(self, log1p_chi2: float) -> float:
        """Heuristic: the change in every log L that would change the distance by about its own size."""

    def _draw(self, size: float) -> Iterator[DataSet]:
        size = 6 * int(np.ceil(size / 6))  # so that each kind of draw has exactly its share
        for start in range(0, size, _BATCH):
            batch = min(size - start, _BATCH)
            iid = batch // 2 if self.both_laws else 0
            yield from self._sampler.from_permutation_mixture(batch - iid)
            yield from self._sampler.from_iid(iid)

    def _summarise(self, data: DataSet) -> tuple[float, ...]:
        quadratic = self._model.quadratic_control(data.scores, data.repeats, data.total_scores)
        return (
            data.from_iid,
            data.forced,
            self._sampler.iid_density(data) if self.both_laws else 1.0,
            quadratic,
        )

    def _density(self, logs: Floats, summaries: _Summaries) -> Floats:
        """The proposal's density r when both laws are drawn from."""
        return (np.exp(logs) + summaries.iid_density) / 2


class _KL(_Simulation):
    def __init__(self, model: Model, rtol: float, atol: float, rng: np.random.Generator) -> None:
        super().__init__(model, rtol, atol, rng)
        if self.both_laws:
            self._log1p_chi2 = log1p_chi2(model.mixture, rtol=_CHI2_SHARE * max(rtol, 1e-3), rng=rng)

    def _scale(self, log1p_chi2: float) -> float:
        return max(log1p_chi2**0.5, log1p_chi2)

    def estimate(self) -> tuple[float, float, float]:
        (logs, biases), summaries = np.array(self._ratios).T, _Summaries(*np.array(self._summaries).T)
        if not self.both_laws:
            mean = controlled_mean(logs, summaries.quadratic[:, None], trusted=0)
            # One further draw may be of a kind not seen so far, and move log L by about 1.
            return mean.value, float(np.hypot(mean.standard_error, 1 / len(logs))), float(biases.mean())
        density, excess = self._density(logs, summaries), np.expm1(logs)
        values, moved = (_relative_entropy(x) / density for x in (logs, logs + biases))
        # Under Qₙ, (L − 1)² has mean χ², and L and 1 have mean 1.
        controls = [
            excess**2 / density - np.expm1(self._log1p_chi2.value),
            excess / density,
            np.exp(logs) * summaries.quadratic / density,
        ]
        if not self._sampler.real:
            controls.append(1 / density - 1)
        mean = controlled_mean(values, np.column_stack(controls), trusted=0)
        chi2_error = np.exp(self._log1p_chi2.value) * self._log1p_chi2.error
        bias = float(np.abs(moved - values).mean() + abs(mean.first_slope) * chi2_error)
        # One further draw may be of a kind not seen so far, on which the controls miss by twice the mean.
        return mean.value, float(np.hypot(mean.standard_error, 2 * mean.value / len(logs))), bias


class _TV(_Simulation):
    """TV's control variate is its own integrand at the normal approximation to L, the surrogate.

    The surrogate's mean comes from further draws, which need no matching problem.
    """

    def __init__(self, model: Model, rtol: float, atol: float, rng: np.random.Generator) -> None:
        super().__init__(model, rtol, atol, rng)
        self._further: list[tuple[float, ...]] = []
        self._mean_log_ratio = min(limiting_kl(model.damped_eigenvalues), model.largest("kl"))

    def _scale(self, log1p_chi2: float) -> float:
        return log1p_chi2**0.5 if log1p_chi2 <= _CLOSE else float(np.exp(min(log1p_chi2, 20) / 3))

    def _needs_both_laws(self) -> bool:
        return self._sampler.few_matter

    def extend(self, wanted: float) -> None:
        super().extend(wanted)
        self._further += map(self._summarise, self._draw(_SURROGATE_DRAWS * self.drawn - len(self._further)))

    def estimate(self) -> tuple[float, float, float]:
        (logs, biases), summaries = np.array(self._ratios).T, _Summaries(*np.array(self._summaries).T)
        further = _Summaries(*np.array(self._further).T)
        centred = further.quadratic - further.from_iid * self._model.quadratic_control_iid_mean
        # Draws from Pₙ would miss the rare data sets that give the control its mean.
        weights = np.where(
            further.from_iid, 1 / further.iid_density, not (self.both_laws and self._sampler.rare)
        )
        controls = np.column_stack([weights * centred, further.strata()])
        surrogate = controlled_mean(self._surrogate(further), controls, trusted=0)

        values, moved = (self._integrand(x, summaries) for x in (logs, logs + biases))
        controls = np.column_stack([self._surrogate(summaries) - surrogate.value, summaries.strata()])
        mean = controlled_mean(values, controls, trusted=1)
        # One further draw may be of a kind not seen so far.
        unseen = min(2 * mean.value, 1) / len(logs)
        noise = np.linalg.norm([mean.standard_error, mean.first_slope * surrogate.standard_error, unseen])
        kink = self._sampler.kink_error * max(min(mean.value, 1 - mean.value), 0)
        return mean.value, float(noise), float(np.abs(moved - values).mean()) + kink

    def _surrogate(self, summaries: _Summaries) -> Floats:
        logs = np.minimum(self._mean_log_ratio - summaries.quadratic / 2, self._model.largest("kl"))
        return self._integrand(logs, summaries)

    def _integrand(self, logs: Floats, summaries: _Summaries) -> Floats:
        above = np.maximum(logs, 0)
        return np.expm1(above) / self._density(above, summaries) if self.both_laws else -np.expm1(-above)


def _relative_entropy(logs: Floats) -> Floats:
    """L log L − L + 1. Near L = 1 that would cancel, so it comes from its series."""
    return np.where(np.abs(logs) < 1e-5, logs**2 / 2 + logs**3 / 3, np.exp(logs) * logs - np.expm1(logs))
