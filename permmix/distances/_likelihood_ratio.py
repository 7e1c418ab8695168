"""The likelihood ratio L = dPₙ/dQₙ of one data set.

Let each observation pick an atom from its separable posterior, and let S count the picks. Then
L = P(S = h) / P(Multinomial(n, w) = h), whose numerator is a matching problem.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from permmix._matching import Effort, Matching, balance, log_probability
from permmix._numerics.types import Floats
from permmix.distances._data_sets import DataSet
from permmix.distances._model import Model

# Error allowance. With no posterior under exp(−60), every data set has an assignment, and L moves by 1e-12
# of its largest value at most.
_LOG_FLOOR = -60.0
# Error allowances. Below this Σλ, rounding would swamp L − 1, and its pair term is used.
_PAIR_TERM_TRACE = 1e-5
_PAIR_TERM_ROUNDING = 1e-15  # relative to the two sums whose difference it is
_MAX_NOISE = 0.2  # heuristic: in a sampled log L
# Cost model, for one likelihood ratio, in operations of about a nanosecond.
_EXACT_OPS, _SAMPLING_OPS = 1e6, 5e7
_LEAST_NOISE, _LAST_EXACT_OPS = 1e-3, 1e8  # where less noise is needed, exact sums get more work
_MAX_SAMPLED_N = 256  # with more items, a sampler costs more than coarsening the problem


def log_ratio(model: Model, data: DataSet, bias: float, rng: np.random.Generator) -> tuple[float, float]:
    """Compute log L and the size of its bias, which aims to be within `bias`. Its noise has mean 0.

    A data set from Qₙ may be impossible under Pₙ, and then gets a very low value.
    """
    if model.trace < _PAIR_TERM_TRACE:
        return _pair_term(model, data)
    counts = model.nodes.counts
    log_posterior = np.maximum(data.log_posterior, _LOG_FLOOR) if data.from_iid else data.log_posterior
    probs = balance(log_posterior, data.repeats, counts)[0]
    problem = Matching(probs, data.repeats, counts, model.nodes.ordered)
    effort = Effort(0, bias, rng, exact_ops=_EXACT_OPS, sampling_ops=_SAMPLING_OPS, glynn_ops=_EXACT_OPS)
    # Noise averages out over the data sets. It biases a distance only by its square over log L's spread.
    spread = min(model.rough_log1p_chi2**0.5, 1)
    noise = min((bias * spread) ** 0.5, _MAX_NOISE)
    if model.n <= _MAX_SAMPLED_N and noise > bias:
        result = log_probability(problem, replace(effort, atol=noise))
        if result.error > bias and result.method != "sampling":
            with suppress(ValueError):  # The samplers may decline, and then the first result stands.
                result = log_probability(problem, replace(effort, atol=noise, method="sampling"))
    else:
        result = log_probability(problem, effort)
    if result.error > max(bias, noise) and noise < _LEAST_NOISE:
        result = log_probability(problem, replace(effort, exact_ops=_LAST_EXACT_OPS))
    # Balancing takes out this factor. Its own account of that is a difference of terms of order n.
    log_factor = -float(data.repeats @ _divergences(probs, log_posterior))
    error = result.error**2 / (2 * spread) if result.method == "sampling" else result.error
    return result.value + log_factor - model.log_peak, error


def _pair_term(model: Model, data: DataSet) -> tuple[float, float]:
    """For nearly equal atoms, L − 1 is −Σ_{i<j} score_i · score_j/(n − 1), within a share of about √Σλ."""
    diagonal, square = data.repeats @ data.information, data.total_scores @ data.total_scores
    value = float(np.log1p(max(float(diagonal - square) / (2 * model.n - 2), -1 + 1e-15)))
    error = model.trace**0.5 * abs(value) + _PAIR_TERM_ROUNDING * (diagonal + square) / model.n
    return value, float(error)


def _divergences(probs: Floats, log_reference: Floats) -> Floats:
    """Each row's KL divergence from the reference, with a rounding error in proportion to their distance."""
    present = probs > 0
    log_odds = np.log(np.where(present, probs, 1)) - np.where(present, log_reference, 0)
    return np.where(present, probs * (log_odds + np.expm1(-log_odds)), np.exp(log_reference)).sum(axis=1)
