"""An estimator's risk, and its regret against each oracle (the terms of eqs. 18 and 19)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_options, finite_array
from permmix._numerics.types import Floats, Seed
from permmix.decisions.gap import regret_gap
from permmix.decisions.oracles import pi_oracle, separable_oracle
from permmix.decisions.risk import separable_risk
from permmix.decisions.scores import Regret, Scorer
from permmix.families import Categorical, Gaussian, Poisson
from permmix.mixture import Mixture
from permmix.results import Estimate

MAX_SAMPLE_SIZE = 10**6  # the largest n at which estimators are scored, since they see whole samples
MAX_N = MAX_SAMPLE_SIZE
_MIN_DRAWS, _MAX_DRAWS = 64, 10_000
_CAP = 10**7  # observations drawn, at which sampling stops
# The PI oracle takes milliseconds for a few atoms or a tiny n, and elsewhere may take a second.
_FEW_ATOMS, _MODEST_N, _TINY_N, _DEAR_DRAWS = 3, 10**4, 12, 128

Rule = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Comparison:
    """Several estimators on the same draws, and both oracles."""

    regrets: dict[str, Regret]
    separable_mse: Estimate[float]
    pi_mse: Estimate[float]
    draws: int


def regret(
    estimator: Rule,
    mixture: Mixture,
    *,
    method: str | None = None,
    rtol: float = 0.03,
    atol: float = 0.0,
    rng: Seed = None,
) -> Regret:
    """`compare` for one estimator: any callable from n observations to n estimates."""
    (found,) = compare(
        {"": estimator}, mixture, method=method, rtol=rtol, atol=atol, rng=rng
    ).regrets.values()
    return found


def compare(
    estimators: Mapping[str, Rule],
    mixture: Mixture,
    *,
    method: str | None = None,
    rtol: float = 0.03,
    atol: float = 0.0,
    rng: Seed = None,
) -> Comparison:
    """Score estimators on shared draws, each in a fresh random order.

    Work stops once each regret against the PI oracle is within the looser of `rtol` and `atol`, or at a fixed
    number of draws. The method "oracle" averages the squared distance to the PI oracle, which is that regret.
    "paired" averages the loss less the separable oracle's, with more but cheaper draws. It is chosen where
    the PI oracle is dear, unless an estimator is too near the oracles for it to tell.
    """
    check_options(method, ("oracle", "paired"), rtol, atol)
    if mixture.n > MAX_N:
        raise ValueError(f"estimators see real samples, so n = {mixture.n} is past their limit of {MAX_N:,}")
    if not estimators or not all(map(callable, estimators.values())):
        raise TypeError("an estimator must be a callable from observations to estimates, and one is needed")
    mixture.check_size()
    samples, inner = np.random.default_rng(rng).spawn(2)
    cheap = mixture.n <= _TINY_N or (len(mixture.distinct.atoms) <= _FEW_ATOMS and mixture.n <= _MODEST_N)
    trial = _Trial(
        estimators, mixture.distinct, method or ("oracle" if cheap else "paired"), rtol, samples, inner
    )
    draws = [trial()]  # first, so that a faulty estimator is refused before any long work
    risk = separable_risk(mixture)
    gap = regret_gap(mixture, rtol=max(rtol, 0.05), atol=max(atol, rtol * trial.nearest**2 / 20), rng=inner)
    scorer = Scorer(risk, gap, _mishap(mixture))
    dear = method == "oracle" and not cheap
    most = int(np.clip(_CAP / mixture.n, _MIN_DRAWS / 2, 8 * _DEAR_DRAWS if dear else _MAX_DRAWS))
    wanted = min(_MIN_DRAWS, most)
    while True:
        draws += [trial() for _ in range(wanted - len(draws))]
        distances, biases = np.array(draws).transpose(1, 2, 0)
        scores = [
            scorer(trial.method, own, distances[0], bias.mean())
            for own, bias in zip(distances[1:], biases[1:], strict=True)
        ]
        excess = max(one.noise / max(atol, rtol * one.regret.vs_pi.value, 1e-100) for one in scores)
        # A few draws of the PI oracle, each spread about as widely as its mean, would do better than this.
        blurred = any(one.spread > 2 * one.regret.vs_pi.value / _DEAR_DRAWS**0.5 for one in scores)
        if excess <= 1:
            break
        if len(draws) < most:
            # Aiming past the target keeps the rule from stopping on an error that only looks small.
            wanted = int(min(len(draws) * np.clip(1.25 * excess**2, 1.25, 4), most))
        elif method is None and trial.method == "paired" and blurred and mixture.n <= _MODEST_N:
            trial.method, draws, wanted, most = "oracle", [], _MIN_DRAWS, _DEAR_DRAWS
        else:
            break
    pi_mse = Estimate(max(risk.value - gap.value, 0.0), risk.error + gap.error, gap.method, gap.kind)
    regrets = {name: one.regret for name, one in zip(estimators, scores, strict=True)}
    return Comparison(regrets, risk, pi_mse, len(draws))


def _mishap(mixture: Mixture) -> float:
    """The loss from one observation about three standard deviations off, or else from a wrong atom."""
    match mixture.family:
        case Gaussian(sigma=sigma):
            return 10 * sigma**2
        case Poisson():
            return 10 * max(mixture.atoms.max(), 1)
    return max(10, np.square(np.ptp(mixture.atoms, axis=0)).sum())


@dataclass
class _Trial:
    """One sample's squared distances to the target, which is the PI oracle or the parameters themselves."""

    estimators: Mapping[str, Rule]
    mixture: Mixture
    method: str
    rtol: float
    samples: np.random.Generator
    inner: np.random.Generator
    nearest: float = 0.0  # the least distance of an estimator from the separable oracle, in the last sample

    def __call__(self) -> Floats:
        """The separable oracle's distance and each estimator's; below them, what the target's error adds."""
        mixture = self.mixture
        thetas = self.samples.permutation(np.repeat(mixture.atoms, mixture.counts, axis=0))
        x = mixture.family.sample(thetas, self.samples)
        rules = [separable_oracle(mixture, x), *(self._apply(name, x, thetas) for name in self.estimators)]
        self.nearest = min(float(np.linalg.norm(rule - rules[0])) for rule in rules[1:])
        target, error = thetas, np.zeros_like(thetas)
        if self.method == "oracle":
            oracle = pi_oracle(
                mixture, x, rtol=self.rtol / 2, atol=self.rtol * self.nearest / 4, rng=self.inner
            )
            target, error = oracle.value, oracle.error
        misses = np.abs(np.array(rules) - target).reshape(len(rules), -1)
        return np.array([(misses**2).sum(axis=1), (2 * misses + error.ravel()) @ error.ravel()])

    def _apply(self, name: str, x: Floats, thetas: Floats) -> Floats:
        whose = f"the estimates of {name}" if name else "the estimates"
        # A copy, which the estimator may change; counts as integers, which `np.bincount` wants.
        given = x.astype(np.int64 if isinstance(self.mixture.family, Poisson | Categorical) else float)
        estimates = finite_array(self.estimators[name](given), whose)
        if estimates.shape != thetas.shape:
            raise ValueError(f"{whose} have shape {estimates.shape}, but the parameters have {thetas.shape}")
        if np.abs(estimates - thetas).max() > 1e70:
            raise ValueError(f"{whose} are off by more than 1e70, past which their spread overflows")
        return estimates
