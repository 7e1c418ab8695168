import mpmath as mp
import numpy as np
import pytest

import permmix as pm
from benchmarks import inputs
from permmix.flows import log_flows
from tests import definitions


@pytest.mark.parametrize(("mixture", "case"), definitions.reference_cases("mixtures"))
def test_reference_log_gaps_and_limits_hold(mixture, case):
    found, expected = pm.spectrum(mixture), np.array(case["log_gaps"])
    assert np.all(np.abs(found.log_gaps - expected) <= np.minimum(1e-8, 1e-6 * np.abs(expected)) + 1e-17)
    assert found.limiting_log1p_chi2 == pytest.approx(case["log1p_chi2_limit"], rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_overlap_matrix_and_its_eigenvalues_follow_the_definition(seed):
    rng = np.random.default_rng(seed)
    small = inputs.small(rng, 8)
    order = rng.permutation(len(small.atoms))
    mixture = pm.Mixture(small.family, small.atoms[order], small.counts[order])
    expected = definitions.overlap(mixture)
    np.testing.assert_allclose(pm.overlap_matrix(mixture), expected, atol=1e-11)
    top = np.linalg.eigvalsh(expected)[::-1][: len(mixture.atoms)]
    np.testing.assert_allclose(pm.spectrum(mixture).eigenvalues, top, atol=1e-11)


@pytest.mark.parametrize(
    "mixture",
    [
        pm.Mixture(pm.Gaussian(), [-1e-9, 1e-9], [3, 10**9]),
        pm.Mixture(pm.Gaussian(), [0, 1e-18], [10**12, 1]),
        pm.Mixture(pm.Gaussian(), np.linspace(-0.05, 0.05, 5)),
        pm.Mixture(pm.Poisson(), [0, 1e-12], [10**12, 1]),
        pm.Mixture(pm.Poisson(), [5, 5.001, 5.002], [1, 10**6, 2]),
    ],
)
def test_tiny_eigenvalues_have_relative_accuracy(mixture):
    with mp.workdps(80):
        expected = np.array(definitions.precise_eigenvalues(mixture, mp.mpf(1) / 4), dtype=float)
    np.testing.assert_allclose(pm.spectrum(mixture).eigenvalues, expected, rtol=1e-7)


def test_eigenvalues_below_the_resolution_are_zero_not_noise():
    eigenvalues = pm.spectrum(pm.Mixture(pm.Gaussian(), np.linspace(-0.05, 0.05, 64))).eigenvalues
    assert np.all(eigenvalues[1:7] > 0)
    assert not eigenvalues[10:].any()


def test_gaps_at_many_scales_past_float64_have_relative_accuracy():
    mixture = pm.Mixture(pm.Poisson(), [0, 900, 901, 1500, 2900, 3100], [10**9, 1, 5, 1, 10**4, 2])
    with mp.workdps(450):
        expected = [float(mp.log(1 - value)) for value in definitions.precise_eigenvalues(mixture, 1)[1:]]
    assert expected[0] < -800
    np.testing.assert_allclose(pm.spectrum(mixture).log_gaps, expected, rtol=1e-10)


@pytest.mark.parametrize("mu", [40.0, 1e3, 1e6])
def test_the_gap_between_far_gaussians_follows_its_closed_form(mu):
    # 1 − λ = exp(−μ²/2) E sech(μZ), from the line below eq. 54.
    mean = 2 * mp.quad(lambda u: mp.npdf(u / mu) * mp.sech(u), [0, 5, 20, 100]) / mu
    expected = float(-(mu**2) / 2 + mp.log(mean))
    assert pm.spectrum(pm.Mixture(pm.Gaussian(), [-mu, mu])).log_gaps[0] == pytest.approx(expected, rel=1e-13)


def test_huge_poisson_rates_behave_as_gaussians():
    positions, counts = np.array([-9.0, -1, 0, 4]), [5, 1, 10**6, 30]
    poisson = pm.spectrum(pm.Mixture(pm.Poisson(), 1e12 + 1e6 * positions, counts))
    gaussian = pm.spectrum(pm.Mixture(pm.Gaussian(1e6), 1e6 * positions, counts))
    np.testing.assert_allclose(poisson.log_gaps, gaussian.log_gaps, rtol=1e-4)


def test_a_repeated_atom_adds_a_zero_eigenvalue():
    joined = pm.spectrum(pm.Mixture(pm.Gaussian(), [0, 2], [3, 1]))
    repeated = pm.spectrum(pm.Mixture(pm.Gaussian(), [0, 2, 0], [1, 1, 2]))
    np.testing.assert_array_equal(repeated.eigenvalues, [*joined.eigenvalues, 0])


@pytest.mark.slow
def test_a_heavy_tail_of_a_thousand_atoms_has_its_gaps():
    mixture = pm.designs.WeakLp(p=1)(pm.Interval(pm.Gaussian(), -1, 1), 10**5)
    flows = np.exp(log_flows(mixture.channel()))
    plain = np.linalg.eigvalsh(flows / np.sqrt(np.outer(mixture.counts, mixture.counts)))[::-1][1:]
    gaps = np.exp(pm.spectrum(mixture).log_gaps)
    np.testing.assert_allclose(gaps, 1 - plain, rtol=1e-9, atol=1e-11)
    assert gaps.min() < 1e-300
