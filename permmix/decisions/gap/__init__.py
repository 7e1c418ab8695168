"""The regret gap: what the permutation-invariant oracle gains over the separable one (eq. 39)."""

import numpy as np

from permmix._numerics.checks import check_options
from permmix._numerics.stirling import log_multinomial_peak
from permmix._numerics.types import Seed
from permmix.chi2 import log1p_chi2
from permmix.decisions import windows
from permmix.decisions.gap.histogram_model import Population
from permmix.decisions.gap.limit import LinearTilt
from permmix.decisions.gap.monte_carlo import Simulation, refine
from permmix.mixture import Mixture
from permmix.results import Estimate, Kind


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
    parts = [windows.whole(mixture)] if method == "limit" else windows.windows(mixture)
    for part in parts:
        part.of(mixture).check_size()
    # The gap is at most the separable oracle's risk, so the parts with next to none need no work.
    bounds = np.array([windows.risk_bound(part.of(mixture)) for part in parts] if parts[1:] else [np.inf])
    generator, slack = np.random.default_rng(rng), 0.8 if parts[1:] else 1
    settled: list[Estimate[float]] = []
    simulations: list[Simulation] = []
    for i in np.argsort(-bounds):
        so_far = sum(part.value for part in settled) + sum(part.value for part in simulations)
        if bounds[i] < rtol / 100 * so_far / len(parts):
            settled.append(Estimate(0.0, bounds[i], "bound", "exact"))
            continue
        population = Population.of(parts[i].of(mixture), parts[i].inner)
        if population.risk < (least := max(1e-270 * np.ptp(population.features) ** 2, 1e-290)):
            settled.append(Estimate(0.0, least, "bound", "exact"))
            continue
        linear = LinearTilt(population)
        limit = None if method == "sampling" else linear.limit()
        if limit and (method or limit.error <= slack * max(atol / len(parts), max(rtol, 1e-4) * limit.value)):
            settled.append(limit)
        elif method == "limit":
            raise ValueError(
                "method='limit' needs a larger n, or atoms that are confused more often: leave method out"
            )
        else:
            simulations.append(Simulation(population, linear, rtol, len(parts), generator))
    value, error = sum(part.value for part in settled), sum(part.error for part in settled)
    if simulations:
        return Estimate(*refine(simulations, value, error, rtol, atol), "sampling", "sampled")
    kind: Kind = "asymptotic" if value else "exact"
    return Estimate(value, error, method or "limit", kind)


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
