"""Both oracles and the regret gap in every family, against sums over all orders of the parameters."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import permmix as pm


def scipy_case(make, atoms, density="pdf"):
    return pm.ScipyFamily(make), atoms, lambda x, theta: getattr(make(theta), density)(x)


CASES = {
    "scale": (pm.GaussianScale(), [0.3, 1, 4], lambda x, sigma: stats.norm.pdf(x, 0, sigma)),
    "plane": (
        pm.Gaussian(2.0),
        [[0, 0], [5, 0], [1, 4]],
        lambda x, theta: stats.norm.pdf(x, theta, 2).prod(axis=-1),
    ),
    "categorical": (
        pm.Categorical(),
        [[0.1, 0.9, 0], [0.5, 0.2, 0.3], [0.2, 0, 0.8]],
        lambda x, p: p[x.astype(int)],
    ),
    "built-in binomial": (pm.Binomial(6), [0, 0.4, 0.9], lambda x, p: stats.binom.pmf(x, 6, p)),
    "certain success": (pm.Binomial(30), [0.85, 0.95, 1], lambda x, p: stats.binom.pmf(x, 30, p)),
    "laplace": scipy_case(stats.laplace, [-2, 0, 3]),
    "student": scipy_case(lambda t: stats.t(3, t), [-2, 0, 3]),
    "gamma": scipy_case(stats.gamma, [0.5, 2, 6]),
    "binomial": scipy_case(lambda p: stats.binom(6, p), [0, 0.4, 0.9], "pmf"),
    "uniform": scipy_case(stats.uniform, [0, 0.6, 1.3]),
    "singular": scipy_case(stats.uniform, [0, 0.6, 5]),
    "two parameters": scipy_case(lambda t: stats.norm(*t), [[0, 1], [0, 3], [2, 1]]),
}
COUNTS = [2, 1, 2]
ORDERS = np.array(sorted(set(permutations(np.repeat(range(3), COUNTS)))))


def simulate(name, draws):
    """The mixture, data sets, the parameters, and each data set's two oracles."""
    family, atoms, density = CASES[name]
    mixture = pm.Mixture(family, atoms, COUNTS)
    thetas = np.repeat(mixture.atoms, COUNTS, axis=0)
    x = family.sample(np.concatenate([thetas] * draws), np.random.default_rng(0))
    x = x.reshape(draws, 5, *x.shape[1:])
    likelihoods = np.stack([density(x, atom) for atom in mixture.atoms], axis=-1)
    features = mixture.atoms.reshape(3, -1)
    separable = (likelihoods * COUNTS) @ features / (likelihoods @ COUNTS)[..., None]
    weights = likelihoods[:, range(5), ORDERS].prod(axis=2)
    pi = np.tensordot(weights / weights.sum(axis=1, keepdims=True), features[ORDERS], 1)
    return mixture, x, thetas.reshape(5, -1), separable, pi


@pytest.mark.parametrize("name", CASES)
def test_both_oracles_follow_their_definitions(name):
    mixture, data, _, separable, pi = simulate(name, 10)
    for x, first, second in zip(data, separable, pi, strict=True):
        np.testing.assert_allclose(pm.separable_oracle(mixture, x).reshape(5, -1), first, atol=1e-12)
        np.testing.assert_allclose(pm.pi_oracle(mixture, x).value.reshape(5, -1), second, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_regret_gap_is_the_difference_of_the_simulated_risks(name):
    mixture, _, thetas, separable, pi = simulate(name, 20_000)
    found = pm.regret_gap(mixture, rng=0)
    assert found.error < 0.03 * found.value
    # The second holds only if `sample` draws from the law.
    for draws in ((separable - pi) ** 2, (separable - thetas) ** 2 - (pi - thetas) ** 2):
        totals = draws.sum(axis=(1, 2))
        assert abs(found.value - totals.mean()) < 4 * np.hypot(found.error, stats.sem(totals))


@pytest.mark.parametrize(
    ("family", "atoms", "x", "words"),
    [
        (pm.GaussianScale(), [0, 1], [0, 1], "must be positive"),
        (pm.Categorical(), [0.5, 0.5], [0, 1], r"shape \(k, m\)"),
        (pm.Categorical(), [[0.5, 0.6], [1, 0]], [0, 1], "sum to 1"),
        (pm.Categorical(), [[1.5, -0.5], [1, 0]], [0, 1], "negative"),
        (pm.Categorical(), np.eye(2), [0, 2], "from 0 to 1"),
        (pm.Categorical(), np.eye(3)[:2], [0, 2], "impossible"),
        (pm.ScipyFamily(stats.uniform), [0, 5], [0.1, 0.2], "impossible"),
    ],
)
def test_bad_atoms_and_observations_are_refused_by_name(family, atoms, x, words):
    with pytest.raises(ValueError, match=words):
        pm.pi_oracle(pm.Mixture(family, atoms), x)


def test_single_precision_probabilities_are_accepted():
    atoms = np.array([[0.1, 0.2, 0.7], [0.3, 0.3, 0.4]])
    found, expected = (pm.log1p_chi2(pm.Mixture(pm.Categorical(), a)) for a in (atoms.astype("f4"), atoms))
    assert found.value == pytest.approx(expected.value, rel=1e-6)
