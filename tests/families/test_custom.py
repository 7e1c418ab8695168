from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

import permmix as pm

LAPLACE = pm.ScipyFamily(stats.laplace)
UNIFORM = pm.ScipyFamily(stats.uniform)


class Folded(stats.rv_continuous):
    """A kink at no quantile that quadrature starts from, and no cdf of its own."""

    def _pdf(self, x):
        return (1 + np.abs(x - 0.3)) / 1.29


@pytest.mark.parametrize(
    ("make", "atoms", "breaks"),
    [
        (stats.laplace, [-3, 0, 0.5], [-60, -3, 0, 0.5, 60]),
        (lambda t: stats.t(3, t), [-8, 0, 1], [-np.inf, -8, 0, 1, np.inf]),
        (lambda t: stats.cauchy(np.sin(t), 1 + t), [0, 2, 4], [-np.inf, 0, np.inf]),
        (stats.gamma, [0.5, 2, 9], [0, 1, 90]),
        (stats.triang, [0.13, 0.4, 0.77], [0, 0.13, 0.4, 0.77, 1]),
        (Folded(a=0, b=1), [0, 0.2, 0.6], [0, 0.2, 0.3, 0.5, 0.6, 0.9, 1, 1.2, 1.6]),
    ],
    ids=["laplace", "student", "no order", "gamma", "triangular", "density only"],
)
def test_continuous_overlaps_match_quadpack(make, atoms, breaks):
    laws = [make(atom) for atom in atoms]

    def entry(x):
        f = np.array([law.pdf(x) for law in laws])
        return f[0] * f[2] / max(f.sum(), 1e-300)

    expected = sum(integrate.quad(entry, *ends, epsabs=1e-12, epsrel=1e-11)[0] for ends in pairwise(breaks))
    matrix = pm.overlap_matrix(pm.Mixture(pm.ScipyFamily(make), atoms))
    assert matrix[0, 2] == pytest.approx(expected, abs=1e-10)
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-11)


@pytest.mark.parametrize(
    ("make", "family", "atoms", "counts"),
    [
        (stats.norm, pm.Gaussian(), [-25, -1, 0, 30], [3, 9, 9, 2]),
        (stats.norm, pm.Gaussian(), [0, 5], [10**9, 3]),
        (stats.norm, pm.Gaussian(), [0, 1e-3], [50, 50]),
        (lambda t: stats.Normal(mu=t), pm.Gaussian(), [0, 1, 200], [5, 5, 5]),
        (lambda t: stats.norm(0, t), pm.GaussianScale(), [1e-9, 1, 1.1, 1e6], [10**6, 4, 5, 6]),
        (stats.poisson, pm.Poisson(), [0, 2, 800], [4, 6, 1]),
        (lambda t: stats.poisson(t, loc=0.5), pm.Poisson(), [1, 20], [4, 6]),
        (
            lambda p: stats.rv_discrete(values=([-1, 0.5, 1e9], p)),
            pm.Categorical(),
            [[0.2, 0.8, 0], [0.5, 0.25, 0.25]],
            [4, 6],
        ),
    ],
)
def test_a_copy_of_a_built_in_family_gives_its_numbers(make, family, atoms, counts):
    copy, original = pm.Mixture(pm.ScipyFamily(make), atoms, counts), pm.Mixture(family, atoms, counts)
    np.testing.assert_allclose(pm.spectrum(copy).log_gaps, pm.spectrum(original).log_gaps, rtol=1e-9)
    found, expected = pm.log1p_chi2(copy), pm.log1p_chi2(original)
    assert abs(found.value - expected.value) <= found.error + expected.error < 1e-9


def test_binomials_are_their_probability_vectors():
    rates = [0, 0.3, 0.35, 1]
    table = pm.Mixture(pm.Categorical(), [stats.binom(20, p).pmf(range(21)) for p in rates])
    found = pm.spectrum(pm.Mixture(pm.ScipyFamily(lambda p: stats.binom(20, p)), rates))
    np.testing.assert_allclose(found.log_gaps, pm.spectrum(table).log_gaps, rtol=1e-11)


@pytest.mark.parametrize("shift", [1e-6, 0.25, 1 - 2.0**-20])
def test_shifted_uniforms_have_the_shift_as_their_eigenvalue(shift):
    assert pm.spectrum(pm.Mixture(UNIFORM, [0, shift])).log_gaps[0] == pytest.approx(
        np.log1p(-shift), rel=1e-9
    )


@pytest.mark.parametrize(
    ("family", "atoms"), [(UNIFORM, [0, 1]), (UNIFORM, [0, 7]), (pm.Categorical(), np.eye(2))]
)
def test_singular_members_give_an_infinite_log_gap_and_a_finite_chi2(family, atoms):
    mixture = pm.Mixture(family, atoms, [3, 3])
    found = pm.spectrum(mixture)
    assert (found.log_gaps.tolist(), found.limiting_log1p_chi2) == ([-np.inf], np.inf)
    assert pm.log1p_chi2(mixture).value == pytest.approx(np.log(64 / 20), abs=1e-12)
    assert pm.regret_gap(mixture).value == 0


def test_a_pole_that_floats_cannot_resolve_shows_in_the_error():
    mixture = pm.Mixture(pm.ScipyFamily(lambda t: stats.beta(1, t)), [0.5, 2], [5, 5])
    mirror = pm.log1p_chi2(pm.Mixture(pm.ScipyFamily(lambda t: stats.beta(t, 1)), [0.5, 2], [5, 5]))
    found = pm.log1p_chi2(mixture)
    assert abs(found.value - mirror.value) < 100 * mirror.error < found.error < 1e-7


@pytest.mark.parametrize(
    ("make", "atoms", "words"),
    [
        (stats.gamma, [-1, 1], "θ = -1.0 is outside the family"),
        (stats.gamma, [0.01, 1], "too singular"),
        (stats.zipf, [2, 3], "heavy-tailed"),
        (stats.laplace, [0, 3000], "underflows"),
        (lambda t: stats.norm(t) if t else stats.poisson(1), [0, 1], "all discrete or all continuous"),
        (lambda t: stats.multivariate_normal([t, t]), [0, 1], "one univariate"),
        (lambda t: stats.norm([t, t]), [0, 1], "one univariate"),
        (lambda t: stats.gamma, [0, 1], "parameters set"),
        (stats.norm(), [0, 1], "make must be a function"),
    ],
)
def test_what_cannot_be_computed_is_refused_by_its_cause(make, atoms, words):
    with pytest.raises(ValueError, match=words):
        pm.spectrum(pm.Mixture(pm.ScipyFamily(make), atoms))


def test_vector_parameters_are_partitioned_as_wholes():
    family = pm.ScipyFamily(lambda theta: stats.norm(np.sum(theta)))
    mixture = pm.Mixture(family, [[0, 3], [3, 0], [3, 2]])  # means 3, 3 and 5
    assert 2**2 / 4 <= pm.partition_diameter(mixture, 1).upper < 1 + 2e-5  # with its allowance for quadrature
    assert pm.partition_diameter(mixture, 2).upper == pytest.approx(0, abs=1e-12)
    assert pm.partition_diameter(pm.Mixture(family, [[0, 3]]), 1).upper == 0


@pytest.mark.parametrize(
    ("make", "first", "second"),
    [
        (stats.weibull_min, 1, 1.1),
        (stats.gennorm, 1.9, 2),
        (lambda df: stats.t(df) if df else stats.norm(), 300, 0),
        (lambda r: stats.nbinom(r, r / (r + 5)) if r else stats.poisson(5), 100, 0),
    ],
)
def test_a_chi2_that_diverges_far_out_is_never_called_finite(make, first, second):
    family = pm.ScipyFamily(make)
    assert 0 < pm.chi2_divergence(family, second, first).value < 0.1
    with suppress(ValueError):
        assert pm.chi2_divergence(family, first, second).value == np.inf


@pytest.mark.parametrize(
    ("make", "theta", "mean"),
    [(lambda t: stats.poisson(3, loc=t), -1.5, 1.5), (lambda n: stats.binom(n, 0.5), 4, 2)],
)
def test_discrete_samples_lie_in_the_support(make, theta, mean):
    x = pm.ScipyFamily(make).sample(np.full(4000, float(theta)), np.random.default_rng(0))
    assert (make(theta).pmf(x) > 0).all()
    assert x.mean() == pytest.approx(mean, abs=0.1)
