"""What every built-in estimator promises."""

import pickle

import numpy as np
import pandas as pd
import pytest

import permmix as pm
from permmix.estimators import ESTIMATORS, NPMLE, JamesStein, Robbins, Tweedie

GAUSSIAN = ["observation", "james_stein", "tweedie", "npmle"]
POISSON = ["observation", "npmle", "robbins", "monotone_erm"]
PAIRS = [(name, pm.Gaussian()) for name in GAUSSIAN] + [(name, pm.Poisson()) for name in POISSON]
# The textbook ratio is 0 wherever x + 1 was not seen, which test_counts.py establishes.
every = pytest.mark.parametrize(("name", "family"), PAIRS, ids=repr)


def draw(family, n=2000):
    rng = np.random.default_rng(0)
    thetas = rng.choice([0.0, 4.0], n)
    return thetas, family.sample(thetas, rng)


@every
def test_estimates_follow_a_shuffle_and_repeat_in_another_process(name, family):
    estimator, x = ESTIMATORS[name](family), draw(family)[1]
    order, kept = np.random.default_rng(1).permutation(len(x)), x.copy()
    estimates, copy = estimator(x), pickle.loads(pickle.dumps(estimator))
    assert (estimates.shape, estimates.dtype) == (x.shape, float)
    assert np.array_equal(x, kept)
    assert not np.shares_memory(x, estimates)
    assert (copy, hash(copy)) == (estimator, hash(estimator))
    assert np.array_equal(copy(x), estimates)
    np.testing.assert_allclose(estimator(x[order]), estimates[order], rtol=1e-13)


@every
def test_every_container_gives_the_same_estimates(name, family):
    estimator, x = ESTIMATORS[name](family), [3, 0, 255, 1, 1, 254, 4, 2]
    series = pd.Series(x, index=range(8, 0, -1))
    for given in (x, tuple(x), np.uint8(x), np.int64(x), np.float32(x), series, series.astype("Int64")):
        assert np.array_equal(estimator(given), estimator(np.float64(x)))
    for table in (series.to_frame("z"), series.astype("Int64").to_frame()):
        assert np.array_equal(estimator(table), estimator(np.float64(x)))


@pytest.mark.parametrize(("name", "family"), [pair for pair in PAIRS if pair[0] != "observation"], ids=repr)
def test_pooling_beats_the_observations(name, family):
    thetas, x = draw(family, 20000)
    assert np.sum((ESTIMATORS[name](family)(x) - thetas) ** 2) < 0.92 * np.sum((x - thetas) ** 2)


@every
@pytest.mark.parametrize(
    "x", [[0] * 50, [0], [7], [10**6], [7] * 50, [10**6] * 3], ids=lambda x: f"{len(x)}×{x[0]}"
)
def test_constant_data_and_one_observation_come_back(name, family, x):
    np.testing.assert_allclose(ESTIMATORS[name](family)(x), x, rtol=0.02 if name == "james_stein" else 1e-12)
    assert np.isfinite(ESTIMATORS[name](family)(x)).all()


@every
def test_an_outlier_stays_put_and_leaves_the_bulk_alone(name, family):
    estimator, x = ESTIMATORS[name](family), draw(family)[1]
    estimates = estimator(np.append(x, 10**6))
    assert estimates[-1] == pytest.approx(10**6, abs=0.01)
    # Linear shrinkage has one factor for all, which the outlier takes to 1.
    np.testing.assert_allclose(estimates[:-1], x if name == "james_stein" else estimator(x), atol=0.01)


@pytest.mark.parametrize("name", GAUSSIAN)
@pytest.mark.parametrize("unit", [1e-10, 1e-90, 1e90])
def test_the_unit_of_measurement_does_not_matter(name, unit):
    x = draw(pm.Gaussian())[1]
    scaled = ESTIMATORS[name](pm.Gaussian(unit))(unit * x)
    np.testing.assert_allclose(scaled / unit, ESTIMATORS[name](pm.Gaussian())(x), atol=1e-4)


@pytest.mark.parametrize(
    "estimator", [NPMLE(pm.Gaussian()), Tweedie(pm.Gaussian()), JamesStein(pm.Gaussian(), "mean")]
)
def test_a_large_common_offset_does_not_matter(estimator):
    x = draw(pm.Gaussian())[1]
    np.testing.assert_allclose(estimator(x + 1e9) - 1e9, estimator(x), atol=5e-3)


@pytest.mark.parametrize("name", POISSON[1:])
def test_counts_from_a_single_poisson_are_pooled_near_its_rate(name):
    x = np.random.default_rng(0).poisson(3, 10**4)
    assert np.mean((ESTIMATORS[name](pm.Poisson())(x) - 3) ** 2) < 0.05


@every
@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([1, np.nan], "NaN.*position 1"),
        ([1, np.inf], "infinite"),
        ([1, None], "NaN"),
        (["one"], "real numbers"),
        ([], "at least one"),
        (3, "shape"),
        (np.ones((2, 2, 2)), "shape"),
    ],
)
def test_bad_observations_are_refused_with_the_cause(name, family, x, cause):
    with pytest.raises(ValueError, match=cause):
        ESTIMATORS[name](family)(x)


@pytest.mark.parametrize("name", POISSON)
@pytest.mark.parametrize(("x", "cause"), [([1, -1], "negative"), ([1, 2.5], "whole")])
def test_bad_counts_are_refused_with_the_cause(name, x, cause):
    with pytest.raises(ValueError, match=cause):
        ESTIMATORS[name](pm.Poisson())(x)


@pytest.mark.parametrize("name", ["tweedie", "npmle"])
def test_vectors_are_refused_where_only_numbers_will_do(name):
    with pytest.raises(ValueError, match="one number for each observation"):
        ESTIMATORS[name](pm.Gaussian())(np.ones((5, 2)))


@pytest.mark.parametrize("family", [pm.Categorical(), pm.Poisson, None])
def test_the_npmle_needs_a_family_with_one_real_parameter(family):
    with pytest.raises(ValueError, match="suits ScalarFamily, ScipyFamily"):
        NPMLE(family)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "npmle"])
def test_an_unsuited_family_is_told_which_are_suited(name):
    suited = [family for other, family in PAIRS if other == name]
    for family in {pm.Gaussian(), pm.Poisson(), pm.GaussianScale(), pm.Categorical(), pm.Poisson} - {*suited}:
        with pytest.raises(ValueError, match="suits " + ".*".join(type(each).__name__ for each in suited)):
            ESTIMATORS[name](family)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: JamesStein(pm.Gaussian(), "median"), "toward"),
        (lambda: JamesStein(pm.Gaussian(), np.nan), "toward"),
        (lambda: JamesStein(pm.Gaussian(), np.zeros(3)), "toward"),
        (lambda: Tweedie(pm.Gaussian(), 0), "bandwidth"),
        (lambda: Robbins("skip"), "empty"),
        (lambda: NPMLE(pm.Gaussian(), 2.5), "grid"),
        (lambda: NPMLE(pm.Gaussian(), 10**9), "grid"),
        (lambda: NPMLE(pm.Gaussian(), []), "grid"),
        (lambda: NPMLE(pm.Gaussian(), [0, np.nan]), "grid"),
        (lambda: NPMLE(pm.Poisson(), [-1, 1]), "negative"),
        (lambda: NPMLE(pm.Poisson(), [0])([0, 1]), "impossible"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
