from itertools import permutations, product

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import permmix as pm

TERMS = {
    pm.total_variation: lambda p, q: abs(p - q) / 2,
    pm.squared_hellinger: lambda p, q: (mp.sqrt(p) - mp.sqrt(q)) ** 2,
    pm.kl_divergence: lambda p, q: p * mp.log(p / q) - p + q if p else q,
    pm.chi2_divergence: lambda p, q: (p - q) ** 2 / q,
    pm.renyi_half: lambda p, q: mp.sqrt(p * q),
}


def normal(first, second):
    """Totals for two normals, each a mean and a scale, split where the densities cross."""
    (a, s), (b, t) = (map(mp.mpf, each) for each in (first, second))
    crossing = (a + b) / 2 if s == t else s * t * mp.sqrt(2 * mp.log(s / t) / (s**2 - t**2))
    breaks = sorted({-40 * t, -5 * t, -crossing, 0, crossing, 5 * t, 40 * t, -9 * s, 9 * s})
    return lambda term: mp.quad(lambda x: term(mp.npdf(x, a, s), mp.npdf(x, b, t)), breaks)


def poisson(*rates):
    masses = [[mp.exp(-mp.mpf(r)) * mp.mpf(r) ** x / mp.factorial(x) for x in range(400)] for r in rates]
    return lambda term: mp.fsum(map(term, *masses))


def table(*rows):
    return lambda term: mp.fsum(map(term, *(map(mp.mpf, row) for row in rows)))


@pytest.mark.parametrize(
    ("family", "first", "second", "route"),
    [
        (pm.Gaussian(2.0), 0, 3, lambda a, b: normal((a, 2), (b, 2))),
        (pm.Gaussian(), [1, 1], [1.375, 1.5], lambda a, b: normal((0, 1), (0.625, 1))),
        (pm.GaussianScale(), 1.2, 1, lambda a, b: normal((0, a), (0, b))),
        (pm.GaussianScale(), 0.001, 1, lambda a, b: normal((0, a), (0, b))),
        (pm.GaussianScale(), 3, 3 + 1e-6, lambda a, b: normal((0, a), (0, b))),
        (pm.Poisson(), 0, 3, poisson),
        (pm.Poisson(), 0.1, 0.5, poisson),
        (pm.Poisson(), 3, 90, poisson),
        (pm.Poisson(), 50 + 1e-7, 50, poisson),
        (pm.Categorical(), [0.25, 0.75, 0], [0.5, 0.125, 0.375], table),
        (pm.Categorical(), [0.5 + 2**-30, 0.5 - 2**-30], [0.5, 0.5], table),
        (pm.ScipyFamily(stats.norm), 0, 3, lambda a, b: normal((a, 1), (b, 1))),
        (pm.ScipyFamily(stats.norm), 0, 1e-3, lambda a, b: normal((a, 1), (b, 1))),
        (pm.ScipyFamily(stats.poisson), 3, 9, poisson),
    ],
)
def test_divergences_are_within_their_errors_of_the_definitions(family, first, second, route):
    with mp.workdps(30):
        total = route(first, second)
        for function, term in TERMS.items():
            expected = -2 * mp.log(total(term)) if function is pm.renyi_half else total(term)
            found = function(family, first, second)
            assert abs(found.value - expected) <= found.error <= 1e-9 * expected + 3e-15, function


def test_huge_poisson_rates_are_as_far_apart_as_gaussians():
    found = pm.total_variation(pm.Poisson(), 1e14 - 2e7, 1e14).value
    assert found == pytest.approx(pm.total_variation(pm.Gaussian(), 0, 2).value, rel=1e-6)


@pytest.mark.parametrize(
    ("family", "first", "second", "expected"),
    [
        (pm.Categorical(), [1, 0], [0, 1], [1, 2, np.inf, np.inf, np.inf]),
        (pm.ScipyFamily(stats.uniform), 0, 2, [1, 2, np.inf, np.inf, np.inf]),
        (pm.ScipyFamily(stats.uniform), 0, 0.5, [0.5, 1, np.inf, np.inf, np.log(4)]),
        (pm.ScipyFamily(stats.poisson), 800, 0, [1, 2, np.inf, np.inf, 800]),
        (pm.Poisson(), 800, 0, [1, 2, np.inf, np.inf, 800]),
        (pm.GaussianScale(), 1e60, 1e-60, [1, 2, 5e239, np.inf, np.log(5e119)]),
        (pm.GaussianScale(), 2, 2, [0] * 5),
    ],
)
def test_singular_and_equal_members_give_limits_not_nan(family, first, second, expected):
    assert [function(family, first, second).value for function in TERMS] == pytest.approx(expected)


def test_a_divergent_integral_is_never_given_a_finite_value():
    with pytest.raises(ValueError, match="infinite"):
        pm.chi2_divergence(pm.ScipyFamily(lambda t: stats.norm(0, t)), 2, 1)


@pytest.mark.parametrize("seed", range(5))
def test_log1p_chi2_bounds_the_mixtures_true_tv_and_kl(seed):
    atoms = np.random.default_rng(seed).dirichlet([0.3] * 3, 4)
    outcomes = np.array(list(product(range(3), repeat=4)))
    p = np.mean([atoms[order, outcomes].prod(axis=1) for order in permutations(range(4))], axis=0)
    q = atoms.mean(axis=0)[outcomes].prod(axis=1)
    value = pm.log1p_chi2(pm.Mixture(pm.Categorical(), atoms)).value
    assert value == pytest.approx(np.log((p**2 / q).sum()), abs=1e-12)
    assert np.abs(p - q).sum() / 2 <= pm.tv_bound(value)
    assert stats.entropy(p, q) <= pm.kl_bound(value)


@pytest.mark.parametrize(("p", "q"), [(0.6, 0.5), (1, 0.5), (1, 0.01)])
def test_two_point_laws_attain_the_tv_bound(p, q):
    assert pm.tv_bound(np.log1p((p - q) ** 2 / (q * (1 - q)))) == pytest.approx(p - q)


@pytest.mark.parametrize(("value", "error"), [(0, 1e-3), (1e-4, 1e-3), (0.69, 0.05), (3, 0.5), (np.inf, 0)])
def test_the_bounds_of_an_estimate_cover_those_of_every_value_within_its_error(value, error):
    estimate = pm.Estimate(float(value), error, "sampling", "sampled")
    found = pm.tv_bound(estimate)
    moves = [abs(pm.tv_bound(max(value + step, 0)) - found.value) for step in np.linspace(-error, error, 41)]
    assert (found.value, found.method, found.kind) == (pm.tv_bound(value), "sampling", "sampled")
    assert found.error == pytest.approx(max(moves))
    assert pm.kl_bound(estimate) == estimate
