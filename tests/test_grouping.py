"""Many scalar atoms are grouped, and the error counts what that does."""

import numpy as np
import pytest
from scipy import stats

import permmix as pm
from benchmarks import calibration_distances
from permmix._grouping import group
from permmix.spectra import _ungrouped as ungrouped_spectrum


def quantiles(law, k):
    return law.ppf((np.arange(k) + 0.5) / k)


MIXTURES = {
    "normal": (pm.Gaussian(), quantiles(stats.norm(0, 2), 2100)),
    "heavy tails": (pm.Gaussian(), quantiles(stats.t(3), 2100)),
    "outliers": (pm.Gaussian(), np.append(quantiles(stats.norm(0, 0.3), 2100), [5, 9, 30])),
    "tiny rates": (pm.Poisson(), np.append(quantiles(stats.lognorm(2, scale=1e-3), 2100), [0, 8])),
    "probabilities": (pm.Binomial(20), quantiles(stats.beta(0.5, 0.5), 2100)),
    "variances": (pm.GaussianScale(), quantiles(stats.lognorm(1), 2100)),
}


@pytest.mark.parametrize("name", MIXTURES)
def test_grouping_keeps_n_the_mean_and_the_range(name):
    mixture = pm.Mixture(*MIXTURES[name])
    grouped = group(mixture, 1e-3).mixture
    assert grouped.n == mixture.n
    assert len(grouped.atoms) < 200
    assert grouped.counts @ grouped.atoms == pytest.approx(mixture.atoms.sum(), abs=1e-9)
    assert mixture.atoms.min() <= grouped.atoms.min() <= grouped.atoms.max() <= mixture.atoms.max()


@pytest.mark.parametrize("name", MIXTURES)
def test_the_grouped_spectrum_is_within_its_error_of_the_ungrouped_one(name, monkeypatch):
    mixture = pm.Mixture(*MIXTURES[name])
    grouped = pm.spectrum(mixture)
    monkeypatch.setattr("permmix.mixture.MAX_ATOMS", 2200)
    channel = mixture.channel()
    masses = np.exp(channel.log_masses())
    whole = np.linalg.svd(masses / np.sqrt(masses.sum(axis=1, keepdims=True)), compute_uv=False) ** 2
    assert 0 < grouped.error < 1e-3
    assert np.abs(grouped.eigenvalues[:15] - whole[:15]).max() <= grouped.error


def test_the_error_covers_a_tiny_spectral_gap_between_clusters(monkeypatch):
    cluster = quantiles(stats.uniform(), 110)
    mixture = pm.Mixture(pm.Gaussian(), np.append(cluster, cluster + 25))
    whole = ungrouped_spectrum(mixture, 220)
    monkeypatch.setattr("permmix.spectra.MAX_ATOMS", 10)
    monkeypatch.setattr("permmix._grouping._MAX_UNGROUPED_ATOMS", 10)
    grouped = pm.spectrum(mixture)
    assert 0 < abs(grouped.log_gaps[0] - whole.log_gaps[0]) <= grouped.error < 0.5


@pytest.mark.parametrize(
    ("quantity", "distance", "count"),
    [(pm.regret_gap, 13, 200), (pm.regret_gap, 14, 2 * 10**6), (pm.log1p_chi2, 14, 2 * 10**6)],
)
def test_the_error_covers_rare_confusions_between_large_clusters(quantity, distance, count):
    """The reference has 30 atoms in each cluster, with the same variance, and is not grouped."""

    def clusters(k):
        cluster = 0.26 * stats.zscore(np.arange(k))
        return pm.Mixture(pm.Gaussian(), [*cluster, *(cluster + distance)], [count * 3000 // k] * 2 * k)

    result, reference = quantity(clusters(3000), rng=0), quantity(clusters(30), rng=1)
    assert abs(result.value - reference.value) < 3 * np.hypot(result.error, reference.error)


def bulk_and_tail(family, mean, deviation, tail):
    """A mixture with 3,000 atoms in its bulk, and a reference with 10 that have the same variance."""
    return (
        pm.Mixture(
            family,
            [*(mean + deviation * stats.zscore(np.arange(k))), *tail],
            [999_000 // k] * k + [1] * len(tail),
        )
        for k in (3000, 10)
    )


@pytest.mark.parametrize(
    ("deviation", "tail"),
    [(0.05, [1, 1.2, 1.5, 1.8]), (0.01, np.linspace(0.3, 1.9, 200))],
    ids=["in the bulk's cell", "with moves that cancel"],
)
def test_the_error_covers_a_thin_tail(deviation, tail):
    many, few = bulk_and_tail(pm.Gaussian(), 0, deviation, tail)
    result, reference = pm.log1p_chi2(many, rng=0), pm.log1p_chi2(few, rng=1)
    assert abs(result.value - reference.value) < 2 * (result.error + reference.error)
    spectrum = pm.spectrum(many)
    assert spectrum.log_gaps[:3] == pytest.approx(pm.spectrum(few).log_gaps[:3], abs=2 * spectrum.error)


def test_the_gap_is_not_grouped_by_its_eigenvalues_alone():
    """Two atoms match this mixture's eigenvalues, and have half of its gap."""
    many, few = bulk_and_tail(pm.Poisson(), 0.002, 0.001, np.linspace(0.02, 0.9, 100))
    result, reference = pm.regret_gap(many, rng=0), pm.regret_gap(few, rng=1)
    assert abs(result.value - reference.value) < 3 * np.hypot(result.error, reference.error)


@pytest.mark.parametrize("cases", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_reported_errors_cover_the_difference_from_ungrouped_mixtures(cases):
    """A short run of benchmarks/calibration_distances.py."""
    kinds = calibration_distances.grouped_limits, calibration_distances.grouped_chi2
    ratios = [r for kind in kinds for case in range(cases) for _, r in kind(np.random.default_rng([7, case]))]
    assert len(ratios) > cases
    assert max(ratios) < 3


def test_a_million_normal_means_agree_with_the_limits_on_a_fine_grid():
    """The grid adds a share of 5e-5 to their variance, and at this n the limits are good to about 0.1%."""
    means = quantiles(stats.norm(0, 2), 10**6)
    on_grid = np.where(np.abs(means) < 7.5, np.round(20 * means) / 20, means)  # but not in the thin tails
    mixture, rounded = pm.Mixture(pm.Gaussian(), means), pm.Mixture(pm.Gaussian(), on_grid)
    eigenvalues = pm.spectrum(rounded.distinct).eigenvalues[1:]
    assert pm.spectrum(mixture).eigenvalues[1:9] == pytest.approx(eigenvalues[:8], abs=2e-4)
    truths = {
        pm.log1p_chi2: -np.log1p(-(eigenvalues**2)).sum() / 2,
        pm.kl: -(eigenvalues + np.log1p(-eigenvalues)).sum() / 2,
        pm.regret_gap: pm.regret_gap(rounded.distinct, method="limit").value,
    }
    for quantity, truth in truths.items():
        result = quantity(mixture, rng=0)
        assert result.method.startswith("grouped")
        assert abs(result.value - truth) < 3 * result.error + 1e-3 * truth


def test_few_atoms_a_named_method_and_a_tight_tolerance_are_left_ungrouped():
    few, many = (pm.Mixture(pm.Gaussian(), np.linspace(0, 20, k)) for k in (400, 500))
    assert group(many, 0.02)
    assert (group(few, 0.02), group(many, 0.02, "saddle"), group(many, 1e-12)) == (None, None, None)


def test_a_column_of_means_is_grouped_like_a_list():
    means = np.linspace(0, 3, 5000)
    flat, column = (
        pm.log1p_chi2(pm.Mixture(pm.Gaussian(), atoms), rng=0) for atoms in (means, means[:, None])
    )
    assert flat == column
