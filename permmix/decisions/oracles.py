"""The best separable rule (eq. 36) and the best permutation-invariant rule (eq. 38), given the parameters."""

import numpy as np
from numpy.typing import ArrayLike

from permmix.channel import log_normaliser
from permmix.checks import check_options
from permmix.matching import TABLE_METHODS, Effort, Matching, balance, conditional_shift, usable_weights
from permmix.matching.problem import EPS
from permmix.mixture import Mixture
from permmix.results import Estimate, Floats, Ints, Seed

MAX_ENTRIES = 3 * 10**7  # distinct observations times distinct atoms, for the PI oracle
_CHUNK = 2**18


def separable_oracle(mixture: Mixture, x: ArrayLike) -> Floats:
    """E[θ | Xᵢ] under the mixture's weights, for each of the n observations."""
    values, _, places = _distinct_observations(mixture, x)
    atoms = mixture.distinct.atoms
    chunks = np.array_split(values, min(len(values), 1 + len(values) * len(atoms) // _CHUNK))
    return np.concatenate([_posterior(mixture, chunk)[1] @ atoms for chunk in chunks])[places]


def pi_oracle(
    mixture: Mixture,
    x: ArrayLike,
    *,
    method: str | None = None,
    rtol: float = 0.03,
    atol: float = 0.0,
    rng: Seed = None,
) -> Estimate[Floats]:
    """E[θᵢ | X₁, …, Xₙ] when the parameters are shuffled uniformly, with an error for each i.

    The value is exact whenever that is cheap. Otherwise work stops once the errors' Euclidean norm is
    within `atol`, or `rtol` of the distance to the separable oracle, or at a fixed number of operations.
    """
    check_options(method, TABLE_METHODS, rtol, atol)
    mixture.check_size()
    values, repeats, places = _distinct_observations(mixture, x)
    atoms, counts = mixture.distinct.atoms, mixture.distinct.counts
    if len(values) * len(atoms) > MAX_ENTRIES:
        raise ValueError(
            f"{len(values)} distinct observations times {len(atoms)} distinct atoms "
            f"are past the limit of {MAX_ENTRIES:g}"
        )
    log_prior, prior = _posterior(mixture, values)
    if (log_weights := usable_weights(log_prior, repeats, counts)) is None:
        raise ValueError(
            "the observations are impossible under the mixture: no order of its parameters could give them"
        )
    problem = Matching(balance(log_weights, repeats, counts)[0], repeats, counts, ordered=atoms.ndim == 1)
    effort = Effort(rtol, atol, np.random.default_rng(rng), method, quick=6e8, cap=3e9)
    features = atoms.reshape(len(atoms), -1)
    shift = conditional_shift(problem, prior, features, effort)
    value = np.clip(prior @ features + shift.value, features.min(axis=0), features.max(axis=0))
    # A log-likelihood far from 0 has been rounded in proportion, and the posterior with it.
    doubt = np.column_stack(
        [np.einsum("ia,ia->i", problem.probs, np.abs(f - f[problem.anchors, None])) for f in features.T]
    )
    size = np.abs(log_prior).max(where=problem.leaving > EPS, initial=1)
    rounding = 4 * EPS * (prior @ np.abs(features) + np.abs(value) + size * doubt)
    error = np.sqrt(shift.noise**2 + shift.unseen**2 + shift.bias**2) + rounding
    shape = (len(places), *atoms.shape[1:])
    return Estimate(value[places].reshape(shape), error[places].reshape(shape), shift.method, shift.kind)


def _distinct_observations(mixture: Mixture, x: ArrayLike) -> tuple[Floats, Ints, Ints]:
    """The distinct observations, their multiplicities, and each observation's place among them."""
    observations = mixture.family.check_observations(x)
    if len(observations) != mixture.n:
        raise ValueError(
            f"the observations have length {len(observations)}, but the mixture has n = {mixture.n}"
        )
    axis = 0 if observations.ndim > 1 else None
    values, places, repeats = np.unique(observations, axis=axis, return_inverse=True, return_counts=True)
    return values, repeats, places.ravel()


def _posterior(mixture: Mixture, values: Floats) -> tuple[Floats, Floats]:
    """The separable posterior's logs and its probabilities, observations by distinct atoms."""
    joint = mixture.family.log_ratios(mixture.distinct.atoms, values) + np.log(mixture.distinct.counts)
    if not (possible := (joint > -np.inf).any(axis=1)).all():
        raise ValueError(
            f"the observation {values[~possible][0]} is impossible under every atom of the mixture"
        )
    joint -= log_normaliser(joint)
    return joint, np.exp(joint)
