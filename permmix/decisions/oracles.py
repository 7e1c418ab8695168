"""The best separable rule (eq. 36) and the best permutation-invariant rule (eq. 38), given the parameters."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from permmix._matching import TABLE_METHODS, Effort, Matching, balance, conditional_shift, usable_weights
from permmix._matching.problem import EPS, beyond_anchors, combined
from permmix._numerics.checks import check_options
from permmix._numerics.types import Floats, Ints, Seed
from permmix.channel import log_normaliser
from permmix.decisions import binning as grouping
from permmix.decisions import windows
from permmix.families import Gaussian
from permmix.mixture import Mixture
from permmix.results import Estimate

MAX_ENTRIES = 3 * 10**7  # distinct observations times distinct atoms, for the PI oracle
_CHUNK, _NEIGHBOURS = 2**16, 1024
_GROUPED_ENTRIES, _CUT_ENTRIES = 10**5, 10**6  # past these, observations are grouped and windows cut
_FEW_ATOMS = 4  # for these, any number of observations is summed exactly


def separable_oracle(mixture: Mixture, x: ArrayLike) -> Floats:
    """E[θ | Xᵢ] under the mixture's weights, for each of the n observations."""
    values, _, places = _distinct_observations(mixture, x)
    long, means = windows.is_long(mixture), []
    for run in np.array_split(values, 1 + long * len(values) // _NEIGHBOURS):
        near = mixture
        if long:
            # Likelihood ratios are monotone, so an atom that underflows at the run's ends does so between.
            felt = np.flatnonzero(_posterior(mixture, run[[0, -1]])[1].any(axis=0))
            near = windows.Window(span := slice(felt[0], felt[-1] + 1), span).of(mixture)
        atoms = near.distinct.atoms
        chunks = np.array_split(run, min(len(run), 1 + len(run) * len(atoms) // _CHUNK))
        means += [_posterior(near, chunk)[1] @ atoms for chunk in chunks]
    return np.concatenate(means)[places]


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

    The value is exact whenever that is cheap, and more counts as cheap at a tight `rtol`. Otherwise work
    stops once the errors' Euclidean norm is within `atol`, or `rtol` of the distance to the separable
    oracle, or at a fixed number of operations.
    """
    check_options(method, TABLE_METHODS, rtol, atol)
    values, repeats, places = _distinct_observations(mixture, x)
    atoms = mixture.distinct.atoms
    # A loose tolerance is a request for speed, so less counts as cheap.
    quick = 6e8 * (0.03 / np.clip(rtol, 0.03, 0.1)) ** 2
    effort = Effort(rtol, atol, np.random.default_rng(rng), method, exact_ops=quick, sampling_ops=3e9)
    if method is None and rtol >= 100 * windows.ERROR and len(values) * len(atoms) > _CUT_ENTRIES:
        found = _by_windows(mixture, values, repeats, effort)
    else:
        found = _by_groups(mixture, values, repeats, np.ones(len(values)), effort)
    shape = (len(places), *atoms.shape[1:])
    return replace(found, value=found.value[places].reshape(shape), error=found.error[places].reshape(shape))


def _by_windows(mixture: Mixture, values: Floats, repeats: Ints, effort: Effort) -> Estimate[Floats]:
    parts = []
    for window, given, answered in windows.sample_windows(mixture, values, repeats):
        seen, focus = np.flatnonzero(given), np.zeros(len(values))
        focus[answered] = 1
        share = len(mixture.distinct.atoms[window.core]) / len(mixture.distinct.atoms)
        own = replace(effort, atol=effort.atol * share**0.5, sampling_ops=effort.sampling_ops * share**0.5)
        cut = windows.ERROR * (share < 1)
        found = _by_groups(window.of(mixture), values[seen], given[seen], focus[seen], own, cut)
        parts.append(replace(found, value=found.value[focus[seen] > 0], error=found.error[focus[seen] > 0]))
    method, kind = combined(
        [*(part.kind for part in parts), "asymptotic" if parts[1:] else "exact"],
        (name for part in parts for name in part.method.split("+")),
    )
    return Estimate(np.vstack([p.value for p in parts]), np.vstack([p.error for p in parts]), method, kind)


def _by_groups(
    mixture: Mixture, values: Floats, repeats: Ints, focus: Floats, effort: Effort, cut: float = 0.0
) -> Estimate[Floats]:
    mixture.check_size()
    family, atoms = mixture.family, mixture.distinct.atoms

    def rough(groups: grouping.Groups) -> tuple[Floats, float]:
        problem, _, prior = _balanced(mixture, groups.values, groups.repeats)
        shift = (problem.probs - prior) @ (atoms - atoms[0])
        size = np.sqrt((groups.repeats * focus[groups.firsts]) @ shift**2)
        return problem.probs @ atoms, max(effort.atol, effort.rtol * size)

    large = atoms.ndim == 1 and len(atoms) > _FEW_ATOMS and len(values) * len(atoms) > _GROUPED_ENTRIES
    sigma = family.sigma if large and isinstance(family, Gaussian) and not effort.method else None
    if sigma is None or not (chosen := grouping.coarsest(values, repeats, focus, sigma, rough)):
        return _directly(mixture, values, repeats, focus, effort, cut)
    groups, lost = chosen
    rest = replace(effort, rtol=0.9 * effort.rtol, atol=0.9 * effort.atol)
    scored = np.maximum.reduceat(focus, groups.firsts)
    found = _directly(mixture, groups.values, groups.repeats, scored, rest, cut)
    value, error = (np.interp(values, groups.values, a[:, 0]) for a in (found.value, found.error))
    _, kind = combined([found.kind, "asymptotic"], [])
    return Estimate(value[:, None], np.hypot(error, lost)[:, None], found.method, kind)


def _directly(
    mixture: Mixture, values: Floats, repeats: Ints, focus: Floats, effort: Effort, cut: float
) -> Estimate[Floats]:
    """Distinct observations by coordinates. `cut` is a further error, relative to each estimate's doubt."""
    problem, log_prior, prior = _balanced(mixture, values, repeats)
    features = mixture.distinct.atoms.reshape(len(problem.totals), -1)
    shift = conditional_shift(problem, prior, features, focus, effort)
    value = np.clip(prior @ features + shift.value, features.min(axis=0), features.max(axis=0))
    # A log-likelihood far from 0 has been rounded in proportion, and the posterior with it.
    doubt = np.column_stack(
        [np.einsum("ia,ia->i", problem.probs, np.abs(b)) for b in beyond_anchors(features, problem.anchors)]
    )
    size = np.abs(log_prior).max(where=problem.leaving > EPS, initial=1)
    rounding = 4 * EPS * (prior @ np.abs(features) + np.abs(value) + size * doubt)
    error = np.sqrt(shift.noise**2 + shift.unseen**2 + shift.bias**2) + rounding + cut * doubt
    return Estimate(value, error, shift.method, shift.kind)


def _balanced(mixture: Mixture, values: Floats, repeats: Ints) -> tuple[Matching, Floats, Floats]:
    """The PI oracle's problem, and the separable posterior's logs and probabilities."""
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
    probs = balance(log_weights, repeats, counts)[0]
    return Matching(probs, repeats, counts, mixture.on_a_line), log_prior, prior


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
