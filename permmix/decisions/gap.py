"""The regret gap: what the permutation-invariant oracle gains over the separable one (eq. 39)."""

import numpy as np

from permmix.checks import check_options
from permmix.decisions.distances import Distances
from permmix.decisions.linear import LinearTilt
from permmix.decisions.population import Population
from permmix.divergence import log1p_chi2
from permmix.mixture import Mixture
from permmix.results import Estimate, Floats, Seed
from permmix.stirling import log_multinomial_peak

_CAP = 3e10  # operations, at which sampling stops
_FIRST_ROUND = 1e8
_MIN_DRAWS, _BATCH = 96, 512


def regret_gap(
    mixture: Mixture, *, method: str | None = None, rtol: float = 0.02, atol: float = 0.0, rng: Seed = None
) -> Estimate[float]:
    """MSE(separable) − MSE(PI) = E‖separable − PI‖², a total over the n coordinates.

    Work stops at the looser of `rtol` and `atol`, or at a fixed number of operations. The methods are
    "limit", the value as n → ∞, and "sampling".
    """
    check_options(method, ("limit", "sampling"), rtol, atol)
    if len(mixture.distinct.atoms) == 1:
        return Estimate(0.0, 0.0, method or "limit", "exact")
    population = Population.of(mixture)
    # The gap is at most the separable oracle's risk, so where that underflows nothing is left to find.
    if population.risks.sum() < (least := max(1e-270 * np.ptp(population.features) ** 2, 1e-290)):
        return Estimate(0.0, least, method or "limit", "exact")
    linear = LinearTilt(population)
    if method != "sampling" and (limit := linear.limit()):
        error = limit.error + population.blur(limit.value)
        if method or error <= max(atol, max(rtol, 1e-4) * limit.value):
            return Estimate(limit.value, error, limit.method, limit.kind)
    if method == "limit":
        raise ValueError(
            "method='limit' needs a larger n, or atoms that are confused more often: leave method out"
        )
    return _simulate(population, linear, rtol, atol, np.random.default_rng(rng))


def regret_gap_bound(mixture: Mixture, *, rng: Seed = None) -> float:
    """The explicit upper bound in the proofs of Theorems 1.9 and 1.11, or inf for a family they omit.

    It is a multiple of a less noisy mixture's log(1 + χ²), which is rounded up by ten of its errors.
    """
    if (transfer := mixture.family.regret_transfer(mixture.atoms)) is None:
        return np.inf
    factor, atoms = transfer
    try:
        sharper = Mixture(mixture.family, atoms, mixture.counts)
    except ValueError:  # past the family's limit, where the bound for perfect separation serves
        return -factor * log_multinomial_peak(mixture.distinct.counts)
    found = log1p_chi2(sharper, rtol=2e-3, rng=rng)
    return factor * (found.value + 10 * found.error)


def _simulate(
    population: Population, linear: LinearTilt, rtol: float, atol: float, rng: np.random.Generator
) -> Estimate[float]:
    risk = population.risks.sum()
    oracle = Distances(population, float(np.clip(rtol, 1e-3, 0.05)), rng)
    most = int(max(_CAP / oracle.cost, _MIN_DRAWS / 3))
    wanted = int(min(np.clip(_FIRST_ROUND / oracle.cost, _MIN_DRAWS, _BATCH), most))
    batches: list[Floats] = []
    value = 0.0
    while True:
        while (drawn := sum(len(batch) for batch in batches)) < wanted:
            histograms, weights, stakes = population.draw(
                min(wanted - drawn + (wanted - drawn) % 2, _BATCH), rng
            )
            control = weights * linear.control(histograms) - linear.damped_gap
            squared, bias = oracle(histograms, max(linear.damped_gap, value / 2, 0))
            batches.append(
                np.column_stack([weights * squared, weights * bias, weights[:, None] * stakes - 1, control])
            )
        draws = np.vstack(batches)
        adjusted = _adjust(draws[:, 0] / risk, draws[:, 2:])
        value, noise = risk * adjusted.mean(), risk * adjusted.std(ddof=1) / np.sqrt(drawn)
        noise = np.hypot(noise, abs(value) * population.unseen(drawn))
        # A correction beyond the plain average's own noise rests on events that have not been drawn.
        if (correction := abs(value - draws[:, 0].mean())) > 2.5 * draws[:, 0].std() / np.sqrt(drawn):
            noise = np.hypot(noise, correction)
        bias = draws[:, 1].mean() + population.blur(value)
        target = max(atol, rtol * value, 1.2 * bias, 1e-300)
        if np.hypot(noise, bias) <= target or drawn >= most:
            return Estimate(max(float(value), 0.0), float(np.hypot(noise, bias)), "sampling", "sampled")
        # Aiming past the target keeps the rule from stopping on an error that only looks small.
        wanted = int(
            min(
                drawn * np.clip(1.25 * min(noise / target, 1e3) ** 2 / (1 - (bias / target) ** 2), 1.25, 8),
                most,
            )
        )


def _adjust(values: Floats, controls: Floats) -> Floats:
    """Each value less its regression on controls of mean 0, fitted to the others so as to add no bias."""
    scales = np.abs(controls).max(axis=0)
    design = np.column_stack([np.ones(len(values)), controls / np.where(scales > 0, scales, 1)])
    pulls = np.linalg.solve(design.T @ design + 1e-6 * np.diag(np.arange(design.shape[1]) > 0), design.T)
    fit = pulls @ values
    left_out = (values - design @ fit) / (1 - (design * pulls.T).sum(axis=1))
    return fit[0] + (1 - pulls[0]) * left_out
