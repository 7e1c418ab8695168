import itertools
import sys

import numpy as np
import pytest
from scipy import integrate, stats

import permmix as pm

GAUSSIAN = pm.Mixture(pm.Gaussian(), [-1, 0.5, 2], [2, 1, 2])
POISSON = pm.Mixture(pm.Poisson(), [0.5, 2, 5], [2, 2, 1])
ORDERS = np.array(list(itertools.permutations(range(5))))


def close(estimate, value, error=0.0):
    return abs(estimate.value - value) <= 4 * np.hypot(estimate.error, error) + 1e-12


def plain_losses(mixture, estimator, draws):
    """The losses of the estimator and of both oracles, each from its definition."""
    rng, thetas = np.random.default_rng(99), np.repeat(mixture.atoms, mixture.counts)
    law = stats.norm.pdf if mixture is GAUSSIAN else stats.poisson.pmf
    truth = rng.permuted(np.tile(thetas, (draws, 1)), axis=1)
    x = rng.normal(truth) if mixture is GAUSSIAN else rng.poisson(truth)
    likelihoods = law(x[:, :, None], thetas)
    weights = likelihoods[:, np.arange(5), ORDERS].prod(axis=2)
    pi = weights @ thetas[ORDERS] / weights.sum(axis=1, keepdims=True)
    separable = likelihoods @ thetas / likelihoods.sum(axis=2)
    return [((rule - truth) ** 2).sum(axis=1) for rule in (estimator(x), separable, pi)]


def shrink(x):
    return (x + x.mean(axis=-1, keepdims=True)) / 2


@pytest.mark.parametrize("method", ["oracle", "paired"])
@pytest.mark.parametrize("mixture", [GAUSSIAN, POISSON], ids=["gaussian", "poisson"])
def test_regrets_agree_with_plain_differences_of_simulated_risks(mixture, method):
    own, separable, pi = plain_losses(mixture, shrink, 40_000)
    found = pm.compare({"shrink": shrink}, mixture, method=method, rtol=0.04, rng=0)
    scores = found.regrets["shrink"]
    pairs = [(scores.mse, own), (scores.vs_separable, own - separable), (scores.vs_pi, own - pi)]
    for estimate, losses in [*pairs, (found.separable_mse, separable), (found.pi_mse, pi)]:
        assert close(estimate, losses.mean(), stats.sem(losses))
    assert scores.vs_pi.error < 0.07 * scores.vs_pi.value
    assert not close(scores.vs_pi, scores.vs_separable.value)


@pytest.mark.parametrize("method", ["oracle", "paired"])
def test_the_error_is_one_standard_error(method):
    mixture, ratios = pm.Mixture(pm.Poisson(), [1, 6], [15, 5]), []
    for seed in range(25):
        mse = pm.regret(lambda x: x, mixture, method=method, rtol=0.1, rng=seed).mse
        ratios.append((mse.value - 45) / mse.error)  # The observation's risk is the sum of the rates.
    assert 0.5 < np.std(ratios) < 1.5
    assert abs(np.mean(ratios)) < 0.7


def test_each_oracle_has_no_regret_against_itself():
    rules = {
        "separable": lambda x: pm.separable_oracle(GAUSSIAN, x),
        "pi": lambda x: pm.pi_oracle(GAUSSIAN, x).value,
    }
    found, gap = pm.compare(rules, GAUSSIAN, atol=0.2, rng=0).regrets, pm.regret_gap(GAUSSIAN, rng=1)
    assert found["separable"].vs_separable.value == found["pi"].vs_pi.value == 0
    assert close(found["separable"].vs_pi, gap.value, gap.error)
    assert close(found["pi"].vs_separable, -gap.value, gap.error)


def test_the_oracle_is_called_on_only_where_plain_losses_cannot_tell(monkeypatch):
    monkeypatch.setattr(sys.modules[pm.regret.__module__], "_MAX_DRAWS", 100)
    mixture = pm.Mixture(pm.Poisson(), [1, 2, 3, 4], [4] * 4)
    assert pm.regret(lambda x: x, mixture, rng=0).vs_pi.method == "paired"
    near = pm.regret(lambda x: pm.pi_oracle(mixture, x).value + 0.01, mixture, rng=0).vs_pi
    assert (near.method, near.value) == ("oracle", pytest.approx(16e-4))


def test_a_rule_that_knows_the_order_is_averaged_over_the_orders():
    thetas = np.repeat(GAUSSIAN.atoms, GAUSSIAN.counts)
    assert close(pm.regret(lambda x: thetas, GAUSSIAN, rng=0).mse, 2 * 5 * thetas.var())


@pytest.mark.parametrize("method", ["oracle", "paired"])
def test_a_risk_made_of_events_too_rare_to_draw_is_within_the_error(method):
    mixture = pm.Mixture(pm.Gaussian(), [-5, 5], 2 * [10])
    mse = pm.regret(lambda x: 5 * np.sign(x), mixture, method=method, atol=0.01, rng=0).mse
    assert close(mse, 20 * 100 * stats.norm.sf(5))


def test_a_near_miss_does_not_hide_that_confusions_are_rare():
    mixture = pm.Mixture(pm.Gaussian(), [0, 9], [50, 50])
    for seed in range(12):
        mse = pm.regret(lambda x: 9 * (x > 4.5), mixture, method="paired", atol=0.03, rng=seed).mse
        assert close(mse, 100 * 81 * stats.norm.sf(4.5))


@pytest.mark.parametrize(
    ("rule", "mixture", "risk"),
    [
        (lambda x: x, pm.Mixture(pm.Poisson(), [1e-4, 2e-4], [5, 5]), 1.5e-3),
        (lambda x: x * (abs(x) > 4.5), pm.Mixture(pm.Gaussian(), [0], [100]), 100 * stats.chi2.sf(4.5**2, 3)),
    ],
)
def test_draws_that_all_agree_are_not_taken_for_certainty(rule, mixture, risk):
    assert close(pm.regret(rule, mixture, method="paired", atol=0.005, rng=0).mse, risk)


def test_estimators_share_their_draws_and_cannot_spoil_them():
    def vandal(x):
        estimates = x.copy()
        x[:] = 0
        return estimates

    found = pm.compare({"first": vandal, "second": lambda x: x}, POISSON, rtol=0.3, rng=0).regrets
    assert found["first"] == found["second"]


def test_vector_parameters_are_scored():
    mixture = pm.Mixture(pm.Gaussian(), [[0, 0], [1, 2], [2, 0]], [3, 2, 2])
    assert close(pm.regret(lambda x: x, mixture, rtol=0.1, rng=0).mse, 14)


@pytest.mark.parametrize(
    ("signals", "risks"),
    [(5, [26.6, 21.5, 10.9, 1.0]), (50, [147.3, 99.4, 45.3, 3.6]), (500, [443.8, 274.4, 118.4, 8.8])],
)
def test_the_separable_risk_of_sparse_means_matches_quadrature(signals, risks):
    for size, rounded in zip((3, 4, 5, 7), risks, strict=True):

        def confusion(x, size=size):
            null, signal = (1000 - signals) * stats.norm.pdf(x), signals * stats.norm.pdf(x - size)
            return size**2 * null * signal / (null + signal)

        found = pm.separable_risk(pm.Mixture(pm.Gaussian(), [0, size], [1000 - signals, signals]))
        assert (
            abs(found.value - integrate.quad(confusion, -10, 17, epsabs=1e-11, epsrel=1e-13)[0])
            <= found.error
        )
        assert round(found.value, 1) == rounded


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [(lambda x: x[1:], "shape"), (lambda x: x.mean(), "shape"), (lambda x: x * np.nan, "finite")],
)
def test_faulty_estimates_are_refused(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        pm.regret(estimator, GAUSSIAN)


def test_an_n_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        pm.regret(lambda x: x, pm.Mixture(pm.Poisson(), [1, 2], [10**6, 1]))


def test_an_unseen_loss_is_allowed_for_on_the_scale_of_the_rates():
    mixture = pm.Mixture(pm.Poisson(), [1000, 1400], [2, 2])
    found = pm.regret(
        lambda x: np.where(x > 1140, 1400.0, 1000.0), mixture, method="paired", atol=3, rng=0
    ).mse
    truth = 2 * 400**2 * (stats.poisson.sf(1140, 1000) + stats.poisson.cdf(1140, 1400))
    assert abs(found.value - truth) < 3 * found.error
