"""The regret gap of a few items from its definition, with none of the library's machinery."""

from itertools import combinations_with_replacement, permutations

import numpy as np
from scipy import stats
from scipy.special import gammaln, softmax, xlogy

import permmix as pm

_WORK = 4e7  # data sets times orders


def enumerated_gap(mixture: pm.Mixture) -> tuple[float, float]:
    """For a few small Poisson rates: a sum over all sorted data sets, and its rounding error."""
    top = max(int(stats.poisson.isf(1e-10, mixture.atoms.max() + 1e-3)), 6)
    x = np.array(list(combinations_with_replacement(range(top + 1), mixture.n)), float)
    squares, log_means = _squares(mixture, x)
    ties = (x[:, :, None] == np.arange(top + 1)).sum(axis=1)
    gap = np.exp(log_means + gammaln(mixture.n + 1) - gammaln(ties + 1).sum(axis=1)) @ squares
    return gap, 1e-7 * gap + 1e-14 * mixture.atoms.max() * gap**0.5


def categorical_gap(mixture: pm.Mixture) -> tuple[float, float]:
    """For a few categories: a sum over one item's category and the others' counts, and its rounding error."""
    atoms, counts = mixture.atoms, mixture.counts
    others = np.zeros((len(atoms), *[mixture.n] * (atoms.shape[1] - 1)))  # by the atom of the item left out
    others.reshape(len(atoms), -1)[:, 0] = 1
    for a, masses in enumerate(atoms):
        for copy in range(counts[a]):
            law, grown = others, masses[0] * others
            for axis in range(1, len(masses)):
                np.moveaxis(grown, axis, 0)[1:] += masses[axis] * np.moveaxis(law, axis, 0)[:-1]
            if copy == 0:
                grown[a] = law[a]
            others = grown
    gap = 0.0
    for weights in filter(np.any, atoms.T * counts):
        joint = others.reshape(len(atoms), -1).T * weights
        moves = joint @ (atoms - weights @ atoms / weights.sum())
        gap += (moves**2).sum(axis=1) @ (1 / np.maximum(joint.sum(axis=1), 1e-300))
    return gap, 1e-12 * gap + 1e-15 * gap**0.5


def sampled_gap(mixture: pm.Mixture, rng: np.random.Generator) -> tuple[float, float]:
    """The plain average over real samples, and its standard error. Confusions must not be rare."""
    thetas = np.repeat(mixture.atoms, mixture.counts)
    size = int(min(_WORK / len(_orders(mixture)), 1e5))
    squares, _ = _squares(mixture, mixture.family.sample(np.tile(thetas, (size, 1)), rng))
    return squares.mean(), stats.sem(squares)


def _orders(mixture: pm.Mixture) -> np.ndarray:
    return np.array(sorted(set(permutations(np.repeat(np.arange(len(mixture.atoms)), mixture.counts)))))


def _squares(mixture: pm.Mixture, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """‖PI − separable‖² by eqs. 36 and 38, and the log-likelihood averaged over orders, for each row."""
    atoms, orders, x = mixture.atoms, _orders(mixture), x[:, :, None]
    if isinstance(mixture.family, pm.Poisson):
        logs = np.maximum(xlogy(x, atoms) - atoms - gammaln(x + 1), -1e4)
    else:
        logs = -(((x - atoms) / mixture.family.sigma) ** 2) / 2
    separable = softmax(logs + np.log(mixture.counts), axis=2) @ atoms
    picks = np.eye(len(atoms))[orders].reshape(len(orders), -1).T
    oracle, log_sums = [], []
    for chunk in np.array_split(logs.reshape(len(x), -1), 1 + len(x) * len(orders) // 10**5):
        weights = chunk @ picks
        top = weights.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(weights - top, -600))
        totals = weights.sum(axis=1, keepdims=True)
        oracle.append(weights @ atoms[orders] / totals)
        log_sums.append(top + np.log(totals))
    return ((np.vstack(oracle) - separable) ** 2).sum(axis=1), np.vstack(log_sums)[:, 0] - np.log(len(orders))
