"""The binomial family against sums of probabilities in mpmath, and against its probability vectors."""

from itertools import permutations

import mpmath
import numpy as np
import pytest
from scipy import stats

import permmix as pm

CASES = [
    (1, [0, 0.25, 1]),
    (2, [0, 1e-30, 0.5]),
    (7, [0.3, 0.3 + 1e-9, 0.9]),
    (40, [0, 0.02, 0.97, 1]),
    (300, [1e-3, 0.5, 0.52, 1 - 1e-12]),
    (400, [0.1, 0.9, 0.99, 1]),
]


def masses(trials, p, values=None):
    p = mpmath.mpf(p)
    return [mpmath.binomial(trials, k) * p**k * (1 - p) ** (trials - k) for k in values or range(trials + 1)]


def exact_overlaps(table, counts):
    """A_ab = Σ pₐ p_b / Σ h p, as logs."""
    totals = [mpmath.fdot(counts, column) for column in zip(*table, strict=True)]
    return [
        [float(mpmath.log(sum(x * y / t for x, y, t in zip(p, q, totals, strict=True) if t))) for q in table]
        for p in table
    ]


@pytest.mark.parametrize(("trials", "atoms"), CASES)
def test_overlaps_match_sums_in_high_precision(trials, atoms):
    counts = [3, 1, 40, 2][: len(atoms)]
    with mpmath.workdps(40):
        logs = exact_overlaps([masses(trials, p) for p in atoms], counts)
    firsts = np.cumsum(counts) - 1
    found = pm.overlap_matrix(pm.Mixture(pm.Binomial(trials), atoms, counts))[np.ix_(firsts, firsts)]
    np.testing.assert_allclose(found, np.exp(logs), rtol=1e-12, atol=1e-30)
    np.testing.assert_allclose(np.diag(found, 1), np.exp(np.diag(logs, 1)), rtol=1e-11)


@pytest.mark.parametrize(("trials", "atoms"), CASES)
def test_divergences_match_sums_in_high_precision(trials, atoms):
    family = pm.Binomial(trials)
    with mpmath.workdps(80):
        table = {p: masses(trials, p) for p in atoms}
        for a, b in permutations(atoms, 2):
            pairs = [(p, q) for p, q in zip(table[a], table[b], strict=True) if p or q]
            expected = {
                pm.total_variation: sum(abs(p - q) for p, q in pairs) / 2,
                pm.renyi_half: -2 * mpmath.log(sum(mpmath.sqrt(p * q) for p, q in pairs)),
                pm.kl_divergence: sum(p * mpmath.log(p / q) if q else mpmath.inf for p, q in pairs if p),
                pm.chi2_divergence: sum((p - q) ** 2 / q if q else mpmath.inf for p, q in pairs),
            }
            for divergence, value in expected.items():
                assert divergence(family, a, b).value == pytest.approx(float(value), rel=1e-12, abs=0)


@pytest.mark.parametrize("atoms", [[1e-8, 3e-8], [1 - 3e-8, 1 - 1e-8]])
def test_many_trials_keep_their_digits_at_both_ends(atoms):
    trials = 10**9
    with mpmath.workdps(40):
        values = range(150) if atoms[0] < 0.5 else range(trials - 150, trials + 1)
        table = [masses(trials, p, values) for p in atoms]
        log_overlap = exact_overlaps(table, [1, 1])[0][1]
        tv = float(sum(abs(p - q) for p, q in zip(*table, strict=True)) / 2)
    found = pm.spectrum(pm.Mixture(pm.Binomial(trials), atoms))
    assert found.log_gaps[0] == pytest.approx(np.log(2) + log_overlap, abs=1e-12)
    assert pm.total_variation(pm.Binomial(trials), *atoms).value == pytest.approx(tv, rel=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_random_mixtures_are_those_of_their_probability_vectors(seed):
    rng = np.random.default_rng(seed)
    family = pm.Binomial(round(10 ** (seed / 2.2)))
    atoms = np.unique(family.from_natural(family.to_natural(rng.beta(0.3, 0.3)) + rng.normal(0, 4, 4)))
    counts = np.round(10 ** rng.uniform(0, 6, len(atoms)))
    vectors = stats.binom.pmf(np.arange(family.trials + 1), family.trials, atoms[:, None])
    mixture, table = pm.Mixture(family, atoms, counts), pm.Mixture(pm.Categorical(), vectors, counts)
    np.testing.assert_allclose(pm.spectrum(mixture).log_gaps, pm.spectrum(table).log_gaps, 1e-10, 1e-13)
    found, expected = pm.log1p_chi2(mixture, rng=0), pm.log1p_chi2(table, rng=0)
    assert abs(found.value - expected.value) <= found.error + expected.error


@pytest.mark.parametrize("trials", [1, 5, 10**9])
def test_certain_outcomes_are_mutually_singular(trials):
    family = pm.Binomial(trials)
    assert pm.log1p_chi2(pm.Mixture(family, [0, 1], [3, 3])).value == pytest.approx(np.log(64 / 20))
    assert [pm.log1p_chi2(pm.Mixture(family, [p], [4])).value for p in (0, 1)] == [0, 0]
    assert (pm.total_variation(family, 0, 1).value, pm.renyi_half(family, 0, 1).value) == (1, np.inf)


def test_the_natural_scale_gives_the_noise_a_standard_deviation_of_1():
    family = pm.Binomial(5000)
    for p in (0.02, 0.5, 0.9):
        x = pm.Mixture(family, [p], [4000]).sample(rng=0)
        assert family.to_natural(x / 5000).std() == pytest.approx(1, abs=0.05)
        assert family.from_natural(family.to_natural(p)) == pytest.approx(p)
    assert family.from_natural([-1, 1e9]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pm.Binomial(0.3), "whole number from 1"),
        (lambda: pm.Binomial(10**10), "whole number from 1"),
        (lambda: pm.Binomial([0.1, 0.9]), "one number"),
        (lambda: pm.Binomial(10, 0.3), "takes trials"),
        (lambda: pm.Mixture(pm.Binomial(10), [3, 7]), "probabilities"),
        (lambda: pm.separable_oracle(pm.Mixture(pm.Binomial(10), [0.1, 1]), [0, 11]), "from 0 to 10"),
        (lambda: pm.pi_oracle(pm.Mixture(pm.Binomial(10), [0, 1]), [0, 5]), "impossible"),
    ],
)
def test_bad_input_is_refused_by_name(call, words):
    with pytest.raises(ValueError, match=words):
        call()
