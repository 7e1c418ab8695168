import numpy as np
import pytest
from scipy.stats import ncx2, norm

import permmix as pm
from permmix.estimators import JamesStein, Tweedie


def test_james_stein_has_the_risk_that_steins_identity_gives():
    thetas, rng = 5.0 * (np.arange(1000) < 50), np.random.default_rng(0)
    risk = 1000 - 998**2 * ncx2(1000, thetas @ thetas).expect(lambda s: 1 / s, lb=1500, ub=3200)
    losses = [np.sum((JamesStein(pm.Gaussian())(rng.normal(thetas)) - thetas) ** 2) for _ in range(2000)]
    assert risk == pytest.approx(557, abs=1)
    assert np.mean(losses) == pytest.approx(risk, abs=4 * np.std(losses) / np.sqrt(2000))


@pytest.mark.parametrize(
    ("toward", "x", "expected"),
    [
        (0, [4, 0, 0], [3, 0, 0]),
        (1, [5, 1, 1], [4, 1, 1]),
        (0, [1, -1, 0], [0, 0, 0]),
        (0, [4, 0], [4, 0]),
        (0, [[4, 0], [0, 0]], [[2, 0], [0, 0]]),
        ("mean", [8, 8, 12, 12], [8.5, 8.5, 11.5, 11.5]),
        ("mean", [8, 10, 12], [8, 10, 12]),
        ("mean", [[8, 1], [10, 1], [12, 1]], [[10, 1]] * 3),
    ],
)
def test_james_stein_counts_free_coordinates_and_stops_at_its_target(toward, x, expected):
    np.testing.assert_allclose(JamesStein(pm.Gaussian(2), toward)(x), expected)


@pytest.mark.parametrize("bandwidth", [None, 0.3, 3.0])
@pytest.mark.parametrize("seed", range(3))
def test_tweedie_is_within_a_hundredth_of_sigma_of_its_definition(bandwidth, seed):
    rng, sigma, n = np.random.default_rng(seed), 2.0, 1500
    x = rng.normal(rng.standard_cauchy(n) * seed, sigma)
    h = bandwidth or sigma / np.sqrt(np.log(n))
    kernels = norm.pdf(x[:, None], x, h)
    slope = np.mean(kernels * (x - x[:, None]) / h**2, axis=1)
    floor = (sigma / h) ** 2 * norm.pdf(0, 0, h) / n
    expected = np.clip(x + sigma**2 * slope / np.maximum(kernels.mean(axis=1), floor), x.min(), x.max())
    np.testing.assert_allclose(Tweedie(pm.Gaussian(sigma), bandwidth)(x), expected, atol=0.01 * sigma)


def test_tweedie_keeps_a_stray_pair_between_its_two_points():
    for gap in (0.01, 0.1, 0.3, 1, 3):
        x = np.concatenate([[50, 50 + gap, 100], np.random.default_rng(0).normal(size=1000)])
        pair = Tweedie(pm.Gaussian())(x)[:2]
        assert (np.abs(pair - (50 + gap / 2)) <= gap / 2 + 1e-9).all()
