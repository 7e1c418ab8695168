"""Slow versions that follow the definitions, and share no code with the package."""

import json
from itertools import permutations
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import permmix as pm


def reference_cases(name):
    """The scalar Gaussian and Poisson cases of a file in tests/reference, each with its mixture."""
    families = {"gaussian": pm.Gaussian(), "poisson": pm.Poisson()}
    cases = json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())
    return [
        pytest.param(pm.Mixture(families[c["family"]], c["atoms"], c["counts"]), c, id=f"{c['family']}-{i}")
        for i, c in enumerate(cases)
        if c["family"] in families and np.ndim(c["atoms"]) == 1
    ]


def likelihoods(mixture, x):
    """Observations by the n parameters."""
    thetas, x = np.repeat(mixture.atoms, mixture.counts), np.asarray(x)[:, None]
    if isinstance(mixture.family, pm.Poisson):
        return stats.poisson.pmf(x, thetas)
    return stats.norm.pdf(x, thetas, mixture.family.sigma)


def overlap(mixture):
    """Definition 1.4, by a fine even lattice."""
    low, high = mixture.atoms.min(), mixture.atoms.max()
    if isinstance(mixture.family, pm.Poisson):
        x, step = np.arange(int(high + 15 * high**0.5 + 60)), 1
    else:
        step = mixture.family.sigma / 100
        x = low + step * np.arange(-1200, (high - low) / step + 1200)
    densities = likelihoods(mixture, x)
    return step * densities.T @ (densities / np.maximum(densities.sum(axis=1, keepdims=True), 1e-300))


def permutation_weights(matrix):
    orders = np.array(list(permutations(range(len(matrix)))))
    return orders, matrix[np.arange(len(matrix)), orders].prod(axis=1)


def permanent(matrix):
    return permutation_weights(matrix)[1].sum()


def pi_oracle(mixture, x):
    """Eq. 38."""
    orders, weights = permutation_weights(likelihoods(mixture, x))
    return weights @ np.repeat(mixture.atoms, mixture.counts)[orders] / weights.sum()


def precise_flows(mixture, step):
    """F_ab = Σ_x h_a f_a h_b f_b / Σ_c h_c f_c at mpmath's working precision, as an array of its numbers."""
    atoms, counts = [mp.mpf(float(a)) for a in mixture.atoms], mixture.counts.tolist()
    if isinstance(mixture.family, pm.Poisson):
        nodes = range(int(max(atoms) + 20 * mp.sqrt(max(atoms)) + 80))
        masses = [np.array([mp.exp(-a) for a in atoms])]
        for x in nodes[1:]:
            masses.append(masses[-1] * atoms / x)
    else:
        nodes = mp.arange(min(atoms) - 16, max(atoms) + 16, step)
        masses = [[step * mp.npdf(x, a) for a in atoms] for x in nodes]
    joint = np.array(masses) * np.array(counts, dtype=object)
    return joint.T @ (joint / joint.sum(axis=1, keepdims=True))


def precise_eigenvalues(mixture, step):
    flows, roots = precise_flows(mixture, step), np.array([mp.sqrt(h) for h in mixture.counts.tolist()])
    flows += np.diag(np.array(mixture.counts.tolist()) - flows.sum(axis=1))  # the mass beyond the nodes
    return sorted(
        mp.eigsy(mp.matrix((flows / np.outer(roots, roots)).tolist()), eigvals_only=True), reverse=True
    )


def two_atom_log1p_chi2(flow, first, second):
    """Eq. 14 for two atoms: as many items cross one way as the other. Sums the terms around the mode."""
    p, q, n = flow / first, flow / second, first + second

    def log_binomial(x, count, chance):
        choose = mp.loggamma(count + 1) - mp.loggamma(x + 1) - mp.loggamma(count - x + 1)
        return choose + x * mp.log(chance) + (count - x) * mp.log1p(-chance)

    # For a wide bell, every few terms give the sum to far more digits than are needed.
    width = mp.sqrt(flow * (1 - max(p, q)))
    stride = max(int(width / 4), 1)
    crossings = range(
        max(int(flow - 14 * width - 40), 0), min(int(flow + 14 * width + 40), first, second) + 1, stride
    )
    total = stride * mp.fsum(
        mp.exp(log_binomial(x, first, p) + log_binomial(x, second, q)) for x in crossings
    )
    return mp.log(total) - log_binomial(first, n, mp.mpf(first) / n)
