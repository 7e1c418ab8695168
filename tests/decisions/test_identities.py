"""The steps of the paper's Section 3, with the interpolating Z handled by quadrature or summation."""

import itertools

import numpy as np
import pytest
from scipy import stats

import permmix as pm


def means_of_z(thetas, x, z, z_given_theta, x_given_z):
    """E[Z₁ | X₁] and E[Z₁ | Xⁿ] in the chain θ → Z → X, for shuffled θ."""
    joint = z_given_theta(z, thetas[:, None]) * x_given_z(x[:, None, None], z)  # observation, θ, z
    likelihoods, first = joint.sum(axis=2), joint[0] @ z
    orders = np.array(list(itertools.permutations(range(len(x)))))
    others = likelihoods[np.arange(1, len(x)), orders[:, 1:]].prod(axis=1)
    return first.sum() / likelihoods[0].sum(), others @ first[orders[:, 0]] / (
        others @ likelihoods[0, orders[:, 0]]
    )


def difference_of_oracles(family, thetas, x):
    mixture = pm.Mixture(family, thetas)
    return pm.separable_oracle(mixture, x)[0] - pm.pi_oracle(mixture, x).value[0]


@pytest.mark.parametrize("seed", range(5))
def test_eq_40_halves_the_gaussian_difference(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(thetas := rng.uniform(-2, 2, 5))

    def half_noise(value, mean):
        return stats.norm.pdf(value, mean, 0.5**0.5)

    alone, together = means_of_z(thetas, x, np.linspace(-12, 12, 481), half_noise, half_noise)
    assert 2 * (alone - together) == pytest.approx(difference_of_oracles(pm.Gaussian(), thetas, x), rel=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_eq_43_keeps_the_poisson_difference(seed):
    rng = np.random.default_rng(seed)
    x = rng.poisson(thetas := rng.uniform(0, 6, 5))
    alone, together = means_of_z(
        thetas,
        x,
        np.arange(100),
        lambda z, t: stats.poisson.pmf(z, 2 * t),
        lambda x, z: stats.binom.pmf(x, z, 0.5),
    )
    assert alone - together == pytest.approx(difference_of_oracles(pm.Poisson(), thetas, x), rel=1e-8)


def test_lemma_3_2_holds_for_the_tilts_that_strain_it_most():
    """Among laws with a given mean, an exponential tilt of ν is nearest to it in KL."""
    rng, y, nearest = np.random.default_rng(0), np.arange(200), 0.0
    for _ in range(300):
        h = 10 ** rng.uniform(-2, 1.5)
        nu = rng.dirichlet([0.5] * 3) @ stats.poisson.pmf(y, np.array([[0], [h * rng.random()], [h]]))
        mu = nu * np.exp(rng.normal(0, 0.5 / (1 + h)) * y)
        mu /= mu.sum()
        if mu @ y <= h:
            factor = 2 * h * (h + 2)
            nearest = max(nearest, ((mu - nu) @ y) ** 2 / (factor * stats.entropy(mu, nu)))
    assert 0.3 < nearest <= 1
