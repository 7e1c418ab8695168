"""‖PI − separable‖² for many histograms of one mixture."""

from dataclasses import replace

import numpy as np

from permmix._matching import Effort, Matching, balance, conditional_shift, squared_norm_error
from permmix._matching.methods.fourier import log_factor
from permmix._matching.methods.fourier_nodes import Lattice, lattice
from permmix._numerics.types import Floats, Ints
from permmix.decisions._gap.histogram_model import HistogramModel

# Error allowances of the batched Fourier sum. Its truncation is exp(−22) ≈ 3e-10 of the terms' size, so a sum
# that cancels to 1e-5 of that size is still good to about 3e-5.
_FOURIER_DEPTH = 22.0
_MIN_SUM_TO_SIZE = 1e-5
# Cost model, in operations of about a nanosecond.
_MAX_FOURIER_ENTRIES = 1e6  # frequencies times nodes
_PILOT_DRAWS = 32  # to measure how often the batched sum declines a histogram
_DECLINED_OPS = 2e6  # to solve such a histogram alone
_EXACT_OPS = 3e6  # an exact method this cheap is used for a single histogram
_MIN_CHAIN_PROPOSALS = 20_000  # a shorter Markov chain would cost less than setting it up
_MAX_UNCOARSENED_N = 1000


class OracleDistance:
    """The squared distance between the two oracles, for each of a batch of histograms.

    With few atoms, one Fourier sum serves the whole batch. Otherwise, and for the histograms that it
    declines, the PI oracle's problem is solved for each in turn.

    Attributes
    ----------
    cost : float
        The expected operations for one histogram.
    """

    def __init__(self, model: HistogramModel, rtol: float, rng: np.random.Generator) -> None:
        self._model, expected = model, model.expected
        nodes, k = expected.probs.shape
        self._effort = Effort(
            rtol / 2,
            0,
            rng,
            exact_ops=_EXACT_OPS,
            sampling_ops=0,  # one round of two chains: their noise averages out over the histograms
            cutoff=1e-4 * rtol / k,
            chains=2,
            sweeps=max(_MIN_CHAIN_PROPOSALS // expected.n, Effort.sweeps),
            length_only=True,
        )
        self.cost = _single_solve_ops(min(nodes, expected.n), k)
        self._batched: _BatchedFourier | None = None
        frequencies = lattice(
            expected.coupling, expected.totals, _FOURIER_DEPTH, _MAX_FOURIER_ENTRIES / nodes, drift=4
        )
        if frequencies:
            self._batched = _BatchedFourier(model, frequencies)
            declined = np.isnan(self._batched(model.draw(_PILOT_DRAWS, rng)[0])).mean()
            self.cost = _batched_ops(len(frequencies.weights), nodes) + declined * min(
                self.cost, _DECLINED_OPS
            )

    def __call__(self, histograms: Ints, gap: float) -> tuple[Floats, Floats]:
        """An estimate of each squared distance, and the size of its bias. Its noise has mean 0.

        `gap` is a rough, low guess at their mean, which sets how accurate each must be.
        """
        model, effort, n = self._model, self._effort, self._model.expected.n
        # Cost model: chains over every item are cheaper than coarsening while their noise, which grows with
        # the risk, is within the tolerance.
        tolerable_risk = gap * effort.sweeps * n**0.5 * max(20 * effort.rtol, 0.2) ** 2
        chains_suffice = n <= _MAX_UNCOARSENED_N and model.risk < tolerable_risk
        effort = replace(effort, atol=effort.rtol * gap**0.5, coarsen=not chains_suffice)
        squared = self._batched(histograms) if self._batched else np.full(len(histograms), np.nan)
        bias = np.zeros(len(histograms))
        for i in np.flatnonzero(np.isnan(squared)):
            squared[i], bias[i] = _solve_one(model, histograms[i], effort)
        return squared, bias


class _BatchedFourier:
    """The PI oracle by Fourier inversion, for all histograms at once, as two matrix products.

    Let φ_q(t) be the characteristic function of the atom chosen at node q, and N_q the histogram. The
    totals equal the counts h with probability P = ∫ Π_q φ_q(t)^N_q exp(−i t·h) dt. The oracles differ at q
    by the same integral with the further factor E[(θ − mean) exp(i t_atom) | q] / φ_q(t), divided by P.
    The logarithm of the product is linear in N.
    """

    def __init__(self, model: HistogramModel, frequencies: Lattice) -> None:
        self._expected, self._frequencies, self._row_weights = model.expected, frequencies, model.row_weights
        probs, anchors = model.expected.probs, model.expected.anchors
        log_phi = np.empty((len(probs), len(frequencies.weights)), complex)
        factors = np.empty((model.features.shape[1], *log_phi.shape), complex)
        for anchor in range(probs.shape[1]):
            angles, nodes = frequencies.angles(anchor), np.flatnonzero(anchors == anchor)
            for q in nodes:
                log_phi[q] = log_factor(probs[q], angles)
            factors[:, nodes] = (
                (model.residuals * probs)[:, nodes] @ np.expm1(1j * angles) / np.exp(log_phi[nodes])
            )
        # Complex numbers are viewed as pairs of reals, so that both products are real ones.
        self._log_phi, self._factors = log_phi.view(float), factors.conj().view(float).transpose(0, 2, 1)

    def __call__(self, histograms: Ints) -> Floats:
        """Each squared distance, or NaN for a histogram so far from the mean that its sum cancels."""
        counts, totals = histograms.astype(float), self._expected.totals
        surplus = counts @ np.eye(len(totals))[self._expected.anchors] - totals
        exponents = (counts @ self._log_phi).view(complex) + 1j * self._frequencies.phases(surplus)
        # The floor keeps the terms clear of subnormal numbers, which are slow.
        terms = self._frequencies.weights * np.exp(np.maximum(exponents.real, -200) + 1j * exponents.imag)
        probability = terms.real.sum(axis=1, keepdims=True)
        probability[probability < _MIN_SUM_TO_SIZE * np.abs(terms).sum(axis=1, keepdims=True)] = np.nan
        shifts = terms.view(float) @ self._factors / probability
        return (counts * (shifts**2).sum(axis=0)) @ self._row_weights


def _solve_one(model: HistogramModel, histogram: Ints, effort: Effort) -> tuple[float, float]:
    """One histogram's squared distance and the size of its bias, by whichever method suits it."""
    occupied = np.flatnonzero(histogram)
    repeats, counts, log_posterior = histogram[occupied], model.counts, model.log_posterior[occupied]
    problem = Matching(balance(log_posterior, repeats, counts)[0], repeats, counts, model.ordered)
    row_weights = model.row_weights[occupied]
    shift = conditional_shift(problem, np.exp(log_posterior), model.features, row_weights, effort)
    weights = repeats * row_weights
    # The squared mean of two independent chains, less its squared noise, is their product: it is unbiased.
    squared = weights @ (shift.value**2 - shift.noise**2).sum(axis=1)
    return float(squared), float(weights @ squared_norm_error(shift.value, shift.bias))


def _single_solve_ops(rows: int, atoms: int) -> float:
    """Cost model: one histogram with this many occupied nodes, solved alone."""
    return 5e6 + rows * atoms * (100 + atoms / 2)


def _batched_ops(frequencies: int, nodes: int) -> float:
    """Cost model: one histogram's part of the batched Fourier sum."""
    return 2e4 + frequencies * (40 + 0.3 * nodes)
