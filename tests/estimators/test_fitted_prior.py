"""From a frequency table to a prior, and from the prior to a mixture."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import permmix as pm
from permmix.estimators import NPMLE, FittedPrior

CLAIMS = [7840, 1317, 239, 42, 14, 4, 4, 1]
FAMILIES = [pm.Gaussian(), pm.Poisson(), pm.GaussianScale(), pm.ScipyFamily(lambda p: stats.binom(10, p))]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)
def test_a_frequency_table_gives_the_same_fit_as_its_observations(family):
    table = pd.DataFrame({"value": [7, 1, 3, 1, 10, 2], "count": [5, 40, 9, 2, 0, 11]})
    expanded = NPMLE(family).fit(np.repeat(table["value"], table["count"]))
    for values, counts in ((table["value"], table["count"]), (table[["value"]], table[["count"]])):
        fit = NPMLE(family).fit(values, counts=counts)
        assert np.array_equal(fit.atoms, expanded.atoms)
        assert (fit.log_likelihood, fit.certificate) == (expanded.log_likelihood, expanded.certificate)


@pytest.mark.parametrize("family", FAMILIES[:3], ids=repr)
def test_a_table_of_a_trillion_observations_is_fitted_as_well_for_each(family):
    small, large = (NPMLE(family).fit(range(1, 9), counts=np.multiply(CLAIMS, k)) for k in (1, 10**8))
    assert large.log_likelihood / 10**8 == pytest.approx(small.log_likelihood, abs=small.certificate)
    assert large.certificate / 10**8 < 1e-3


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([1, 2], "3 values but 2 counts"),
        ([1, -1, 2], "0 or more"),
        ([0.2, 0.3, 0.5], "whole"),
        ([1, np.nan, 2], "NaN"),
        ([0, 0, 0], "sum to"),
        ([1e20, 1, 1], "sum to"),
    ],
)
def test_bad_counts_are_refused_with_the_cause(counts, cause):
    with pytest.raises(ValueError, match=cause):
        NPMLE(pm.Poisson()).fit([0, 1, 2], counts=counts)


@pytest.mark.parametrize("n", [1, 2, 7, 1000, 1e6, 10**13])
def test_the_mixture_has_n_items_and_the_priors_distribution_to_half_an_item(n):
    rng = np.random.default_rng(0)
    for k in range(1, 30):
        prior = FittedPrior(pm.Poisson(), np.arange(float(k)), rng.dirichlet(np.full(k, 0.3)), 0.0, 0.0)
        mixture = prior.mixture(n)
        assert (mixture.n, mixture.family) == (n, pm.Poisson())
        below = (mixture.atoms <= prior.atoms[:, None]) @ mixture.counts
        assert np.abs(below - n * prior.weights.cumsum()).max() <= 0.51


@pytest.mark.parametrize("n", [0, 2.5, 1e14, None])
def test_a_mixture_needs_a_whole_number_of_items(n):
    with pytest.raises(ValueError, match="n must be"):
        NPMLE(pm.Poisson()).fit([1]).mixture(n)


@pytest.mark.parametrize("normalize", [False, True])
def test_the_result_of_value_counts_is_not_taken_for_observations(normalize):
    npmle, data = pm.estimators.NPMLE(pm.Poisson()), pd.Series([0, 0, 0, 1, 1, 5], name="count")
    with pytest.raises(ValueError, match=r"fit\(s.index, counts=s\)"):
        npmle.fit(data.value_counts(normalize=normalize))
    table = data.value_counts()
    assert npmle.fit(table.index, counts=table).log_likelihood == npmle.fit(data).log_likelihood
