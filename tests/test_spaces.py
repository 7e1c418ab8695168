import pickle

import numpy as np
import pytest
from scipy import stats

import permmix as pm


def test_equal_classes_are_one_key():
    spaces = [pm.Ball(2, 3), pm.Simplex(3, 0.5), pm.Interval(pm.GaussianScale(), 1, 2)]
    twins = [pm.Ball(2.0, np.float32(3)), pm.Simplex(3.0, 0.5), pm.Interval(pm.GaussianScale(), 1.0, 2.0)]
    assert set(spaces) == set(twins) == set(pickle.loads(pickle.dumps(spaces)))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pm.Ball(2.5, 1), "dim must be a whole number"),
        (lambda: pm.Ball(2, -1), "radius"),
        (lambda: pm.Ball(2, np.nan), "radius"),
        (lambda: pm.Simplex(1, 0.1), "categories"),
        (lambda: pm.Simplex(3, 1.1), "floor"),
        (lambda: pm.Interval(pm.GaussianScale(), 0, 1), "standard deviations must be positive"),
        (lambda: pm.Interval(pm.Poisson(), -1, 1), "negative"),
        (lambda: pm.Interval(pm.Poisson(), 2, 1), "low ≤ high"),
        (lambda: pm.Interval(pm.Gaussian(), [0, 0], [1, 1]), "use Ball"),
        (lambda: pm.Interval(pm.Categorical(), 0, 1), "scalar"),
        (lambda: pm.Interval(pm.ScipyFamily(stats.bernoulli), 0, 2), "θ = 2.0 is outside the family"),
    ],
)
def test_a_class_outside_its_family_is_refused_by_name(make, words):
    with pytest.raises((ValueError, TypeError), match=words):
        make()


def test_a_mixture_cannot_be_changed_under_its_results():
    mixture = pm.Mixture(pm.Gaussian(), [0, 2], [5, 5])
    with pytest.raises(AttributeError, match="new Mixture"):
        mixture.counts = np.array([500, 5])


def test_times_and_masked_members_are_refused():
    with pytest.raises(ValueError, match="times"):
        pm.Mixture(pm.Gaussian(), np.array([1, "NaT"], "m8[s]"))
    with pytest.raises(ValueError, match="masked"):
        pm.kl_divergence(pm.Gaussian(), np.ma.masked_greater([1.0, 99], 50), [0, 0])
