import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import permmix as pm


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pm.Gaussian([1, 2]), r"one number.*Mixture\(family, atoms\)"),
        (lambda: pm.Gaussian(np.array([2.0])), "one number"),
        (lambda: pm.Gaussian(None), "one number"),
        (lambda: pm.Gaussian("wide"), "one number"),
        (lambda: pm.Gaussian(1j), "one number"),
        (lambda: pm.Gaussian(0, 1), "takes sigma"),
        (lambda: pm.Gaussian(mu=3), "takes sigma.*mu"),
        (lambda: pm.Gaussian(0), "must be positive"),
        (lambda: pm.Poisson([1, 2]), r"takes no arguments.*Mixture\(family, atoms\)"),
        (lambda: pm.GaussianScale(sigma=2), "takes no arguments"),
        (lambda: pm.Categorical(4), "takes no arguments"),
        (lambda: pm.Mixture(pm.Poisson, [1, 2]), r"write Poisson\("),
        (lambda: pm.Mixture([1, 2], pm.Poisson()), "first argument must be a family"),
        (lambda: pm.Mixture("poisson", [1, 2]), "first argument must be a family"),
        (lambda: pm.Mixture(stats.norm, [1, 2]), "ScipyFamily"),
        (lambda: pm.Mixture(pm.Poisson(), 3), "flat list"),
        (lambda: pm.Mixture(pm.Poisson(), [[1, 2]]), "flat list"),
        (lambda: pm.spectrum([0, 1]), r"Mixture\(family, atoms\)"),
        (lambda: pm.tv_bound(pm.Bracket(1, 2)), r"\.upper"),
        (lambda: pm.Mixture(pm.Poisson(), {1: 5, 2: 5}), "array of real numbers"),
        (lambda: pm.Mixture(pm.Poisson(), [1, 2], 5), "there are 2 atoms"),
        (lambda: pm.Mixture(pm.Poisson(), [1], [10**12]).sample(), "past the limit"),
    ],
)
def test_a_misused_constructor_says_what_to_write(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_table_with_one_column_holds_scalar_atoms():
    assert pm.Mixture(pm.Poisson(), [[1], [2]]).atoms.tolist() == [1, 2]


@pytest.mark.parametrize("family", [pm.Gaussian(np.float32(2)), pm.Poisson()])
def test_a_family_survives_pickling(family):
    assert pickle.loads(pickle.dumps(family)) == family


def test_a_sample_takes_each_order_of_the_parameters_equally_often():
    mixture, rng = pm.Mixture(pm.Categorical(), np.eye(3), [2, 1, 1]), np.random.default_rng(0)
    orders = Counter(tuple(mixture.sample(rng)) for _ in range(1200))
    assert {tuple(sorted(order)) for order in orders} == {(0, 0, 1, 2)}
    assert len(orders) == 12
    assert stats.chisquare(list(orders.values())).pvalue > 1e-3


def test_a_seed_repeats_a_sample_of_vectors():
    mixture = pm.Mixture(pm.Gaussian(2), [[0, 0], [100, 0]], [1500, 500])
    x = mixture.sample(rng=0)
    np.testing.assert_array_equal(x, mixture.sample(rng=0))
    assert (x[:, 0] > 50).sum() == 500
    assert stats.kstest(x[:, 1], stats.norm(0, 2).cdf).pvalue > 1e-3
