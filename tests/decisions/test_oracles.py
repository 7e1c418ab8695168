import numpy as np
import pytest

import permmix as pm
from benchmarks import inputs
from tests import definitions


@pytest.mark.parametrize(("mixture", "case"), definitions.reference_cases("oracles"))
def test_reference_values_hold(mixture, case):
    tolerance, found = 1e-8 * np.ptp(mixture.atoms), pm.pi_oracle(mixture, case["x"])
    np.testing.assert_allclose(pm.separable_oracle(mixture, case["x"]), case["separable"], 0, tolerance)
    np.testing.assert_allclose(found.value, case["pi"], 0, tolerance)
    assert found.kind == "exact"


@pytest.mark.parametrize("seed", range(25))
def test_the_pi_oracle_follows_eq_38(seed):
    rng = np.random.default_rng(seed)
    mixture = inputs.small(rng, 7)
    x = inputs.observe(mixture, rng)
    expected = definitions.pi_oracle(mixture, x)
    for method in (None, "recursion", "fourier"):
        np.testing.assert_allclose(pm.pi_oracle(mixture, x, method=method).value, expected, 1e-10, 1e-11)


def test_many_observations_of_three_atoms_are_exact():
    mixture = pm.Mixture(pm.Gaussian(), [-2, 0, 3], [40_000, 50_000, 10_000])
    x = inputs.observe(mixture, np.random.default_rng(0))
    exact, saddle = pm.pi_oracle(mixture, x), pm.pi_oracle(mixture, x, method="saddle")
    assert exact.kind == "exact"
    assert exact.value.sum() == pytest.approx(mixture.atoms @ mixture.counts, abs=1e-7)
    assert (
        np.abs(exact.value - saddle.value).max()
        < 1e-7
        < np.abs(exact.value - pm.separable_oracle(mixture, x)).max()
    )


@pytest.mark.parametrize(
    "atoms",
    [np.linspace(-1, 1, 200), np.linspace(-30, 30, 200), [*np.linspace(-0.5, 0.5, 195), 3, 4, 7, -3, 50]],
)
def test_many_distinct_atoms_are_within_a_percent_and_agree_with_plain_sampling(atoms):
    mixture = pm.Mixture(pm.Gaussian(), atoms)
    x = inputs.observe(mixture, np.random.default_rng(0))
    found, plain = (
        pm.pi_oracle(mixture, x, rng=0),
        pm.pi_oracle(mixture, x, method="sampling", rtol=0.1, rng=1),
    )
    assert (found.error**2).sum() <= 0.01 * ((found.value - pm.separable_oracle(mixture, x)) ** 2).sum()
    assert np.linalg.norm(found.value - plain.value) <= 2 * np.linalg.norm([found.error, plain.error])


@pytest.mark.parametrize("far", [1e3, -1e6, 1e9])
def test_observations_far_from_every_atom_count_only_by_their_differences(far):
    mixture, x = (
        pm.Mixture(pm.Gaussian(), [-1, 0, 0.5, 3], [2, 1, 2, 1]),
        np.array([0.5, -1, 2, 0.25, 1, -0.75]),
    )
    found = pm.pi_oracle(mixture, x + far)
    assert np.all(np.abs(found.value - definitions.pi_oracle(mixture, x)) <= found.error + 1e-13)
    assert found.error.max() < 1e-13 * abs(far)


def test_observations_that_contradict_the_counts_are_matched_in_order():
    mixture = pm.Mixture(pm.Gaussian(), [0, 1000, 2000], [2, 2, 1])
    np.testing.assert_allclose(
        pm.pi_oracle(mixture, [0.3, -1, 2, 0, 1]).value, [1000, 0, 2000, 0, 1000], atol=1e-9
    )


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([0, 1, 2], "length 3, but the mixture has n = 4"),
        ([0, 1, 2, 3], "impossible under the mixture"),
        ([0, 0, 1, np.nan], "NaN"),
        ([0, 0, 1, -1], "negative"),
        ([0, 0, 1, 1.5], "whole numbers"),
    ],
)
def test_bad_observations_are_refused_by_cause(x, message):
    with pytest.raises(ValueError, match=message):
        pm.pi_oracle(pm.Mixture(pm.Poisson(), [0, 3], [2, 2]), x)


def test_an_observation_that_no_atom_could_give_is_refused():
    with pytest.raises(ValueError, match="impossible under every atom"):
        pm.separable_oracle(pm.Mixture(pm.Poisson(), [0], [2]), [0, 2])


def test_far_outliers_cost_a_close_pair_no_digits():
    found = pm.pi_oracle(pm.Mixture(pm.Poisson(), [0.1, 0.3, 1e13, 2e13, 3e13]), [2, 0, 1e13, 2e13, 3e13])
    np.testing.assert_allclose(found.value[:2], [0.28, 0.12], rtol=1e-13)
    assert found.error[:2].max() < 1e-12


@pytest.mark.parametrize("seed", range(1, 6))
def test_each_entry_of_an_approximate_oracle_has_an_honest_error(seed):
    x = np.random.default_rng(seed).normal(np.repeat([0, 1.5], [2, 300]))
    mixture = pm.Mixture(pm.Gaussian(), [0, *(1.5 + 1e-9 * np.arange(10))], [2, *[30] * 10])
    odds = np.exp(-1.5 * x)
    pairs = odds * (odds.sum() - odds)  # the chance that this observation is one of the two from 0
    found = pm.pi_oracle(mixture, x, method="coarse", rng=0)
    assert np.all(np.abs(found.value - 1.5 * (1 - 2 * pairs / pairs.sum())) <= 5 * found.error + 1e-8)


def test_a_long_mixtures_oracle_keeps_its_error_on_data_that_fit_badly():
    rates = (500 + np.arange(160) / 4) ** 2
    mixture = pm.Mixture(pm.Poisson(), rates, np.full(160, 100))
    x = np.random.default_rng(0).poisson(np.repeat(rates, 100) / 5)
    found, uncut = (pm.pi_oracle(mixture, x, method=method, rng=0) for method in (None, "saddle"))
    assert (np.abs(found.value - uncut.value) <= 3 * np.hypot(found.error, uncut.error)).all()
