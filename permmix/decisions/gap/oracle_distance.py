"""‖PI − separable‖² for many histograms of one mixture."""

from dataclasses import replace

import numpy as np

from permmix._matching import Effort, Matching, balance, conditional_shift, squared_norm_error
from permmix._matching.methods.fourier import log_factor
from permmix._matching.methods.fourier_nodes import Lattice, lattice
from permmix._numerics.types import Floats, Ints
from permmix.decisions.gap.histogram_model import Population

_DEPTH = 22.0
_PROBES = 32  # draws that tell how often the batched sum declines
_FEW_COST = 2e6  # of a histogram that it declines
_CHAIN_OFFERS, _DIRECT_N = 20_000, 1000
_LEAST_CHANCE = 1e-5  # of meeting the totals, relative to a balanced histogram's


class Distances:
    """Called on histograms, gives an estimate for each, unbiased but for the error given beside it."""

    def __init__(self, population: Population, rtol: float, rng: np.random.Generator) -> None:
        expected = population.expected
        nodes, k = expected.probs.shape
        points = lattice(expected.coupling, expected.totals, _DEPTH, 1e6 / nodes, drift=4)
        self._population = population
        self._together = _Together(population, points) if points else None
        sweeps = max(_CHAIN_OFFERS // expected.n, Effort.sweeps)
        self._effort = Effort(
            rtol / 2,
            0,
            rng,
            exact_ops=3e6,
            sampling_ops=0,
            cutoff=1e-4 * rtol / k,
            chains=2,
            sweeps=sweeps,
            length_only=True,
        )
        alone = 5e6 + min(nodes, expected.n) * k * (100 + k / 2)
        self.cost = alone  # of one histogram
        if points and self._together:
            declined = np.isnan(self._together(population.draw(_PROBES, rng)[0])).mean()
            self.cost = 2e4 + len(points.weights) * (40 + 0.3 * nodes) + declined * min(alone, _FEW_COST)

    def __call__(self, histograms: Ints, gap: float) -> tuple[Floats, Floats]:
        """`gap` is a rough, low guess at their mean, which sets how accurate each must be."""
        population, effort, n = self._population, self._effort, self._population.expected.n
        # Chains over every item are cheaper than coarsening while their noise is within the tolerance.
        quiet = gap * effort.sweeps * n**0.5 * max(20 * effort.rtol, 0.2) ** 2
        direct = n <= _DIRECT_N and population.risk < quiet
        effort = replace(effort, atol=effort.rtol * gap**0.5, coarsen=not direct)
        squared = self._together(histograms) if self._together else np.full(len(histograms), np.nan)
        bias = np.zeros(len(histograms))
        for i in np.flatnonzero(np.isnan(squared)):
            squared[i], bias[i] = _alone(population, histograms[i], effort)
        return squared, bias


class _Together:
    """The Fourier sum for all histograms at once, as two matrix products; NaN for one that needs a tilt."""

    def __init__(self, population: Population, points: Lattice) -> None:
        self._expected, self._points, self._focus = population.expected, points, population.focus
        probs, anchors = population.expected.probs, population.expected.anchors
        logs = np.empty((len(probs), len(points.weights)), complex)
        pulls = np.empty((population.features.shape[1], *logs.shape), complex)
        for anchor in range(probs.shape[1]):
            angles, nodes = points.angles(anchor), np.flatnonzero(anchors == anchor)
            for q in nodes:
                logs[q] = log_factor(probs[q], angles)
            pulls[:, nodes] = (
                (population.residuals * probs)[:, nodes] @ np.expm1(1j * angles) / np.exp(logs[nodes])
            )
        self._logs, self._pulls = logs.view(float), pulls.conj().view(float).transpose(0, 2, 1)

    def __call__(self, histograms: Ints) -> Floats:
        counts, totals = histograms.astype(float), self._expected.totals
        surplus = counts @ np.eye(len(totals))[self._expected.anchors] - totals
        exponents = (counts @ self._logs).view(complex) + 1j * self._points.phases(surplus)
        terms = self._points.weights * np.exp(np.maximum(exponents.real, -200) + 1j * exponents.imag)
        chance = terms.real.sum(axis=1, keepdims=True)
        chance[chance < _LEAST_CHANCE * np.abs(terms).sum(axis=1, keepdims=True)] = np.nan
        return (counts * ((terms.view(float) @ self._pulls / chance) ** 2).sum(axis=0)) @ self._focus


def _alone(population: Population, histogram: Ints, effort: Effort) -> tuple[float, float]:
    seen = np.flatnonzero(histogram)
    repeats, counts = histogram[seen], population.counts
    problem = Matching(
        balance(population.log_posterior[seen], repeats, counts)[0], repeats, counts, population.ordered
    )
    prior, focus = np.exp(population.log_posterior[seen]), population.focus[seen]
    shift = conditional_shift(problem, prior, population.features, focus, effort)
    # Less the noise's square, this is the product of two independent chains.
    scored = repeats * focus
    squared = scored @ (shift.value**2 - shift.noise**2).sum(axis=1)
    return float(squared), float(scored @ squared_norm_error(shift.value, shift.bias))
