"""An estimator's risk, and its regret against each oracle (the terms of eqs. 18 and 19), by Monte Carlo."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from permmix._numerics.checks import check_options, finite_array
from permmix._numerics.types import Floats, Seed
from permmix.decisions._gap import regret_gap
from permmix.decisions._scores import Regret, Score, Scorer
from permmix.decisions.oracles import pi_oracle, separable_oracle
from permmix.decisions.risk import separable_risk
from permmix.estimators import Estimator
from permmix.mixture import Mixture, check_mixture
from permmix.results import Estimate

MAX_SAMPLE_SIZE = 10**6  # the largest n at which estimators are scored, since they see whole samples

# Error allowance: a standard error from fewer draws is too uncertain. Half as many serve at the largest n.
_MIN_DRAWS = 64
# Cost model: where sampling stops.
_MAX_DRAWS = 10_000
_MAX_OBSERVATIONS = 10**7  # over all draws
_MAX_FALLBACK_DRAWS = 128  # of a costly PI oracle, after "paired" has proved too noisy
_MAX_REQUESTED_DRAWS = 1024  # of a costly PI oracle that the caller asked for
# Cost model: the PI oracle takes milliseconds at a tiny n, or for few atoms at a moderate n. Elsewhere it
# may take a second.
_TINY_N, _FEW_ATOMS, _MODERATE_N = 12, 3, 10**4


@dataclass(frozen=True)
class Comparison:
    """The risks of several estimators on the same draws, and of both oracles. `compare` returns it.

    Attributes
    ----------
    regrets : dict of str to Regret
        Each estimator's risk and regrets, under the name that it was given.
    separable_mse, pi_mse : Estimate
        The risks of the separable and the permutation-invariant oracle, as totals over the n coordinates.
    draws : int
        The number of data sets on which the estimators were scored.

    References
    ----------
    Equations 5, 6 and 8 of arXiv:2509.12584.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(), [0, 5], counts=[95, 5])
    >>> result = pm.compare({"x": lambda x: x}, mix, rtol=0.1, rng=0)
    >>> result.pi_mse.value < result.separable_mse.value < result.regrets["x"].mse.value
    True
    """

    regrets: dict[str, Regret]
    separable_mse: Estimate[float]
    pi_mse: Estimate[float]
    draws: int


def regret(
    estimator: Estimator,
    mixture: Mixture,
    *,
    method: str | None = None,
    rtol: float = 0.03,
    atol: float = 0.0,
    rng: Seed = None,
) -> Regret:
    """Estimate one estimator's risk, and its regret against the separable and the PI oracle.

    Parameters
    ----------
    estimator : callable
        Takes the n observations and returns n estimates.
    mixture : Mixture
        The true parameters. n is at most 10⁶.
    method : {"oracle", "paired"}, optional
        What is averaged; see `compare`. By default it is chosen by cost.
    rtol, atol : float
        Sampling stops when the standard error of the regret against the PI oracle is within either, or at
        a fixed number of draws.
    rng : int or numpy.random.Generator, optional
        The source of the simulated data.

    Returns
    -------
    Regret
        The total squared error `mse`, and its excess over each oracle's.

    References
    ----------
    The terms inside the suprema of equations 18 and 19 of arXiv:2509.12584.

    Examples
    --------
    Taking each observation as its own estimate has risk nσ² = 100.

    >>> mix = pm.Mixture(pm.Gaussian(), [0, 5], counts=[95, 5])
    >>> result = pm.regret(lambda x: x, mix, rtol=0.1, rng=0)
    >>> abs(result.mse.value - 100) < 3 * result.mse.error
    True
    """
    return compare({"": estimator}, mixture, method=method, rtol=rtol, atol=atol, rng=rng).regrets[""]


def compare(
    estimators: Mapping[str, Estimator],
    mixture: Mixture,
    *,
    method: str | None = None,
    rtol: float = 0.03,
    atol: float = 0.0,
    rng: Seed = None,
) -> Comparison:
    """Estimate the risks and regrets of several estimators on the same simulated data sets.

    Each data set has the parameters in a fresh random order.

    Parameters
    ----------
    estimators : mapping of str to callable
        Each takes the n observations and returns n estimates.
    mixture : Mixture
        The true parameters. n is at most 10⁶.
    method : {"oracle", "paired"}, optional
        "oracle" averages the squared distance to the permutation-invariant (PI) oracle, whose mean is the
        regret against it. "paired" averages the loss less the separable oracle's, which needs more draws
        but cheaper ones. By default "paired" is used where the PI oracle is costly, unless it proves too
        noisy to tell an estimator from the oracles.
    rtol, atol : float
        Sampling stops when the standard error of each regret against the PI oracle is within either, or
        at a fixed number of draws.
    rng : int or numpy.random.Generator, optional
        The source of the simulated data.

    Returns
    -------
    Comparison
        A `Regret` for each name, and the risks of both oracles.

    References
    ----------
    The terms inside the suprema of equations 18 and 19 of arXiv:2509.12584.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(), [0, 5], counts=[95, 5])
    >>> rules = {"x": lambda x: x, "threshold": lambda x: x * (abs(x) > 3)}
    >>> regrets = pm.compare(rules, mix, rtol=0.1, rng=0).regrets
    >>> regrets["threshold"].vs_pi.value < regrets["x"].vs_pi.value
    True
    """
    check_mixture(mixture)
    check_options(method, ("oracle", "paired"), rtol, atol)
    if mixture.n > MAX_SAMPLE_SIZE:
        raise ValueError(
            f"estimators see real samples, so n = {mixture.n} is past their limit of {MAX_SAMPLE_SIZE:,}"
        )
    if not estimators or not all(map(callable, estimators.values())):
        raise TypeError("an estimator must be a callable from observations to estimates, and one is needed")
    mixture.check_size()
    data_rng, oracle_rng = np.random.default_rng(rng).spawn(2)
    cheap = _pi_oracle_is_cheap(mixture)
    first_method = method or ("oracle" if cheap else "paired")
    simulator = _Simulator(estimators, mixture.distinct, first_method, rtol, data_rng, oracle_rng)

    # One draw comes first, so that a faulty estimator is refused before any long work. It also shows the
    # size of the smallest regret, and the gap need only be accurate beside that.
    first = simulator.draw()
    risk = separable_risk(mixture)
    gap_atol = max(atol, rtol * first.nearest_to_separable**2 / 20)
    gap = regret_gap(mixture, rtol=max(rtol, 0.05), atol=gap_atol, rng=oracle_rng)
    scorer = Scorer(risk, gap, mixture.family.rare_event_loss(mixture.atoms))

    limit = _MAX_REQUESTED_DRAWS if method == "oracle" and not cheap else _MAX_DRAWS
    max_draws = int(np.clip(_MAX_OBSERVATIONS / mixture.n, _MIN_DRAWS / 2, limit))
    run = _sample_to_tolerance(simulator, scorer, [first], max_draws, rtol, atol)

    may_fall_back = method is None and first_method == "paired" and mixture.n <= _MODERATE_N
    if may_fall_back and not run.converged and any(map(_oracle_would_be_more_precise, run.scores)):
        simulator = replace(simulator, method="oracle")
        run = _sample_to_tolerance(simulator, scorer, [], _MAX_FALLBACK_DRAWS, rtol, atol)

    pi_mse = Estimate(max(risk.value - gap.value, 0.0), risk.error + gap.error, gap.method, gap.kind)
    regrets = {name: score.regret for name, score in zip(estimators, run.scores, strict=True)}
    return Comparison(regrets, risk, pi_mse, run.draws)


class _Draw(NamedTuple):
    """The outcome on one data set. Each array has the separable oracle first, and then each estimator."""

    squared_distances: Floats  # to the target: the PI oracle, or the parameters if the method is "paired"
    biases: Floats  # what the PI oracle's own error may add to each
    nearest_to_separable: float  # the least distance of an estimator from the separable oracle


@dataclass(frozen=True)
class _Simulator:
    """Draws data sets from the mixture, and applies the estimators and the oracles to them."""

    estimators: Mapping[str, Estimator]
    mixture: Mixture
    method: str
    rtol: float
    data_rng: np.random.Generator
    oracle_rng: np.random.Generator

    def draw(self) -> _Draw:
        mixture = self.mixture
        thetas = self.data_rng.permutation(np.repeat(mixture.atoms, mixture.counts, axis=0))
        x = mixture.family.sample(thetas, self.data_rng)
        separable = separable_oracle(mixture, x)
        estimates = [self._apply(name, x, thetas) for name in self.estimators]
        nearest = min(float(np.linalg.norm(estimate - separable)) for estimate in estimates)
        if self.method == "oracle":
            oracle = pi_oracle(
                mixture, x, rtol=self.rtol / 2, atol=self.rtol * nearest / 4, rng=self.oracle_rng
            )
            target, error = oracle.value, oracle.error.ravel()
        else:
            target, error = thetas, np.zeros(thetas.size)
        distances = np.abs(np.array([separable, *estimates]) - target).reshape(1 + len(estimates), -1)
        # A distance d with error e has a square within (2d + e) e of the truth.
        return _Draw((distances**2).sum(axis=1), (2 * distances + error) @ error, nearest)

    def _apply(self, name: str, x: Floats, thetas: Floats) -> Floats:
        whose = f"the estimates of {name}" if name else "the estimates"
        # A copy, which the estimator may change; counts as integers, which `np.bincount` wants.
        observations: np.ndarray = x.astype(self.mixture.family.observation_dtype)
        estimates = finite_array(self.estimators[name](observations), whose)
        if estimates.shape != thetas.shape:
            raise ValueError(f"{whose} have shape {estimates.shape}, but the parameters have {thetas.shape}")
        if np.abs(estimates - thetas).max() > 1e70:
            raise ValueError(f"{whose} are off by more than 1e70, past which their spread overflows")
        return estimates


class _Run(NamedTuple):
    scores: list[Score]  # one for each estimator
    draws: int
    converged: bool


def _sample_to_tolerance(
    simulator: _Simulator, scorer: Scorer, draws: list[_Draw], max_draws: int, rtol: float, atol: float
) -> _Run:
    """Add to `draws`, in growing rounds, until every regret meets the tolerance or there are `max_draws`."""
    wanted = min(_MIN_DRAWS, max_draws)
    while True:
        draws = draws + [simulator.draw() for _ in range(wanted - len(draws))]
        separable, *distances = np.array([draw.squared_distances for draw in draws]).T
        _, *biases = np.array([draw.biases for draw in draws]).T
        scores = [
            scorer(simulator.method, own, separable, bias.mean())
            for own, bias in zip(distances, biases, strict=True)
        ]
        excess = max(score.noise / max(atol, rtol * score.regret.vs_pi.value, 1e-100) for score in scores)
        if excess <= 1 or len(draws) >= max_draws:
            return _Run(scores, len(draws), converged=excess <= 1)
        # Heuristic: excess² times the draws would just meet the tolerance. Aiming a quarter past that keeps
        # the rule from stopping on an error that only looks small.
        wanted = int(min(len(draws) * np.clip(1.25 * excess**2, 1.25, 4), max_draws))


def _pi_oracle_is_cheap(mixture: Mixture) -> bool:
    return mixture.n <= _TINY_N or (len(mixture.distinct.atoms) <= _FEW_ATOMS and mixture.n <= _MODERATE_N)


def _oracle_would_be_more_precise(score: Score) -> bool:
    """Heuristic: a squared distance to the PI oracle has a standard deviation of at most twice its mean."""
    return score.standard_error > 2 * score.regret.vs_pi.value / _MAX_FALLBACK_DRAWS**0.5
