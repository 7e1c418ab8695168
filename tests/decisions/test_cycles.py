"""Atoms that are confused around rings, where swaps alone would never forget their start."""

import numpy as np
import pytest
from scipy import stats

import permmix as pm
from benchmarks.truths import categorical_gap
from permmix._matching.methods import mcmc


def ring(k, radius):
    turns = 2 * np.pi * np.arange(k) / k
    return radius * np.column_stack([np.cos(turns), np.sin(turns)])


@pytest.mark.parametrize(
    ("atoms", "count"),
    [
        ([np.roll([t, 1 - t, 0], i) for i in range(3) for t in (0.2, 0.4, 0.6, 0.8)], 3),
        ([[p, 1 - p] for p in np.linspace(0.4, 0.6, 16)], 1),  # which coarsen to one column
    ],
)
def test_a_categorical_gap_matches_the_sum_over_all_data_sets(atoms, count):
    mixture = pm.Mixture(pm.Categorical(), atoms, [count] * len(atoms))
    found = pm.regret_gap(mixture, rng=0)
    assert abs(found.value - categorical_gap(mixture)[0]) < 3 * found.error < 0.07 * found.value


@pytest.mark.parametrize(("k", "radius", "count", "method"), [(14, 4, 1, "recursion"), (24, 5, 8, "saddle")])
def test_the_gap_of_a_ring_of_means_matches_the_average_over_real_samples(k, radius, count, method):
    mixture, rng = pm.Mixture(pm.Gaussian(), ring(k, radius), [count] * k), np.random.default_rng(0)
    squares = [
        np.square(pm.pi_oracle(mixture, x, method=method).value - pm.separable_oracle(mixture, x)).sum()
        for x in mixture.atoms.repeat(count, axis=0) + rng.normal(size=(300, mixture.n, 2))
    ]
    found = pm.regret_gap(mixture, rng=0)
    assert abs(found.value - np.mean(squares)) < 3 * np.hypot(found.error, stats.sem(squares))


@pytest.mark.parametrize("longest", [3, 2**22])
def test_worms_keep_the_oracle_right_even_if_most_are_undone(longest, monkeypatch):
    monkeypatch.setattr(mcmc, "_LONGEST_WORM", longest)
    mixture = pm.Mixture(pm.Gaussian(), ring(5, 1.5), [1, 2, 3, 1, 2])
    x = np.repeat(mixture.atoms, mixture.counts, axis=0) + np.random.default_rng(1).normal(size=(9, 2))
    exact = pm.pi_oracle(mixture, x, method="recursion")
    found = pm.pi_oracle(mixture, x, method="sampling", rtol=0.004, rng=0)
    assert np.linalg.norm(found.value - exact.value) < 2 * np.linalg.norm(found.error) < 0.02


def test_the_limits_error_covers_a_lone_item():
    mixture = pm.Mixture(pm.Categorical(), [[1, 0], [0.25, 0.75]], [1, 300])
    found = pm.regret_gap(mixture, method="limit")
    assert found.error < abs(found.value - categorical_gap(mixture)[0]) < 3 * found.error
