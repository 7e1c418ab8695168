"""An estimator's risk, and its regret against each oracle (the terms of eqs. 18 and 19)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from permmix.checks import check_options, finite_array
from permmix.decisions.gap import regret_gap
from permmix.decisions.oracles import pi_oracle, separable_oracle
from permmix.decisions.risk import separable_risk
from permmix.families import Categorical, Poisson
from permmix.mixture import Mixture
from permmix.results import Estimate, Floats, Seed

MAX_N = 10**6
_MIN_DRAWS, _MAX_DRAWS = 64, 10_000
_CAP = 10**7  # observations drawn, at which sampling stops
# The PI oracle takes milliseconds for a few atoms or a tiny n, and elsewhere may take a second.
_FEW_ATOMS, _MODEST_N, _TINY_N, _DEAR_DRAWS = 3, 10**4, 12, 128

Rule = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Regret:
    """Totals over the n coordinates, averaged over the orders of the parameters."""

    mse: Estimate[float]
    vs_separable: Estimate[float]
    vs_pi: Estimate[float]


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
    most = int(np.clip(_CAP / mixture.n, _MIN_DRAWS / 2, _MAX_DRAWS))
    wanted = min(_MIN_DRAWS, most)
    while True:
        draws += [trial() for _ in range(wanted - len(draws))]
        distances, biases = np.array(draws).transpose(1, 2, 0)
        scores = [
            _score(own, distances[0], bias.mean(), trial.method, risk, gap)
            for own, bias in zip(distances[1:], biases[1:], strict=True)
        ]
        excess = max(noise / max(atol, rtol * found.vs_pi.value, 1e-100) for found, noise in scores)
        if excess <= 1:
            break
        if len(draws) < most:
            # Aiming past the target keeps the rule from stopping on an error that only looks small.
            wanted = int(min(len(draws) * np.clip(1.25 * excess**2, 1.25, 4), most))
        elif method is None and trial.method == "paired" and _blurred(scores) and mixture.n <= _MODEST_N:
            trial.method, draws, wanted, most = "oracle", [], _MIN_DRAWS, _DEAR_DRAWS
        else:
            break
    pi_mse = Estimate(max(risk.value - gap.value, 0.0), risk.error + gap.error, gap.method, gap.kind)
    regrets = {name: found for name, (found, _) in zip(estimators, scores, strict=True)}
    return Comparison(regrets, risk, pi_mse, len(draws))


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


def _blurred(scores: list[tuple[Regret, float]]) -> bool:
    """Whether a few draws of the PI oracle, each spread about as widely as its mean, would do better."""
    return any(noise > 2 * found.vs_pi.value / _DEAR_DRAWS**0.5 for found, noise in scores)


def _score(
    own: Floats, separable: Floats, bias: float, method: str, risk: Estimate[float], gap: Estimate[float]
) -> tuple[Regret, float]:
    """An estimator's regret from its distances and the separable oracle's, and the sampling noise."""
    known = gap if method == "oracle" else risk  # the mean of `separable`
    root = len(own) ** 0.5
    paired = (own - separable).std() <= own.std()
    values = own - separable if paired else own
    noise = values.std(ddof=1) / root
    # Draws that fall short of a known mean have missed rare events, in which the estimator also errs.
    short = known.value - separable.mean()
    if short > 2 * np.hypot(separable.std(ddof=1) / root, known.error):
        noise = np.hypot(noise, short)
    # Each result is the mean of `values`, plus these multiples of the risk and of the gap.
    risks, gaps = (0, 0) if paired else (0, -1) if method == "oracle" else (-1, 0)

    def estimate(of_risk: int, of_gap: int, least: float) -> Estimate[float]:
        value = values.mean() + of_risk * risk.value + of_gap * gap.value
        error = np.linalg.norm([noise, bias, of_risk * risk.error, of_gap * gap.error])
        return Estimate(float(max(value, least)), float(error), method, "sampled")

    found = Regret(estimate(risks + 1, gaps, 0), estimate(risks, gaps, -np.inf), estimate(risks, gaps + 1, 0))
    return found, float(noise)
