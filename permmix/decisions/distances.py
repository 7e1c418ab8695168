"""‖PI − separable‖² for many histograms of one mixture."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from permmix.decisions.population import Population
from permmix.matching import Effort, Matching, balance, conditional_shift
from permmix.matching.fourier import log_factor
from permmix.matching.lattice import Lattice, lattice
from permmix.results import Floats, Ints


@dataclass(frozen=True)
class Distances:
    """`measure(histograms)` gives an estimate for each, unbiased but for the systematic error beside it."""

    measure: Callable[[Ints], tuple[Floats, Floats]]
    cost: float  # of one histogram, in `Effort`'s units


def distances(population: Population, rtol: float, rng: np.random.Generator) -> Distances:
    expected = population.expected
    nodes, k = expected.probs.shape
    if points := lattice(expected.coupling, expected.totals, 22, 1e6 / nodes, drift=4):
        return Distances(_together(population, points), 2e4 + len(points.weights) * (40 + 0.3 * nodes))
    effort = Effort(rtol / 2, 0.0, rng, quick=2e6, cap=0.0, cutoff=1e-3 * rtol / k, chains=2)
    cost = 1e6 + min(nodes, expected.n) * k * (100 + k / 2)
    return Distances(
        lambda histograms: tuple(np.transpose([_alone(population, h, effort) for h in histograms])), cost
    )


def _together(population: Population, points: Lattice) -> Callable[[Ints], tuple[Floats, Floats]]:
    """The Fourier sum for all histograms at once, as two matrix products. None of them strays enough to need a tilt."""
    expected = population.expected
    k = len(expected.totals)
    logs = np.empty((len(expected.probs), len(points.weights)), complex)
    pulls = np.empty((population.features.shape[1], *logs.shape), complex)
    for anchor in range(k):
        angles, nodes = points.angles(anchor), np.flatnonzero(expected.anchors == anchor)
        for q in nodes:
            logs[q] = log_factor(expected.probs[q], angles)
        pulls[:, nodes] = (
            (population.residuals * expected.probs)[:, nodes] @ np.expm1(1j * angles) / np.exp(logs[nodes])
        )
    anchored, conjugates = np.eye(k)[expected.anchors], pulls.conj().view(float).transpose(0, 2, 1)

    def measure(histograms: Ints) -> tuple[Floats, Floats]:
        counts = histograms.astype(float)
        exponents = (counts @ logs.view(float)).view(complex) + 1j * points.phases(
            counts @ anchored - expected.totals
        )
        exponents.real = np.maximum(exponents.real, -200)
        terms = points.weights * np.exp(exponents)
        shifts = terms.view(float) @ conjugates / terms.real.sum(axis=1, keepdims=True)
        return (counts * (shifts**2).sum(axis=0)).sum(axis=1), np.zeros(len(counts))

    return measure


def _alone(population: Population, histogram: Ints, effort: Effort) -> tuple[float, float]:
    seen = np.flatnonzero(histogram)
    repeats, counts = histogram[seen], population.counts
    problem = Matching(
        balance(population.log_posterior[seen], repeats, counts)[0], repeats, counts, population.ordered
    )
    shift = conditional_shift(problem, np.exp(population.log_posterior[seen]), population.features, effort)
    # Less the noise's square, this is the product of two independent chains.
    squared = repeats @ (shift.value**2 - shift.noise**2).sum(axis=1)
    return float(squared), float(repeats @ (shift.bias * (np.abs(shift.value) + shift.bias)).sum(axis=1))
