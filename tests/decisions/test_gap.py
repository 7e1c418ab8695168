import numpy as np
import pytest
from scipy import stats

import permmix as pm
from benchmarks import inputs, truths
from tests import definitions


@pytest.mark.parametrize(("mixture", "case"), definitions.reference_cases("regret_gaps"))
def test_reference_values_hold_and_obey_the_bound(mixture, case):
    found = pm.regret_gap(mixture, rng=0)
    assert found.error <= 0.02 * found.value
    assert abs(found.value - case["gap"]) <= 4 * np.hypot(found.error, case["stderr"]) + 1e-7 * case["gap"]
    assert case["gap"] <= pm.regret_gap_bound(mixture) < np.inf


def zero_or_rate_gap(rate, zeros, others):
    """Only the zeros are in doubt, and the PI oracle knows how many of them came from the rate."""
    hidden = np.arange(min(others, 10**5) + 1)
    separable = others * np.exp(-rate) / (zeros + others * np.exp(-rate))
    squares = (zeros + hidden) * (rate * (hidden / (zeros + hidden) - separable)) ** 2
    return stats.binom.pmf(hidden, others, np.exp(-rate)) @ squares


@pytest.mark.parametrize(
    ("rate", "zeros", "others"),
    [(40, 154, 1), (25, 3, 10**10), (200, 5, 5), (1, 1, 1), (6, 2, 300), (0.01, 10**6, 3)],
)
@pytest.mark.parametrize("method", [None, "sampling"])
def test_rare_and_lopsided_poisson_cases_match_their_closed_form(rate, zeros, others, method):
    found = pm.regret_gap(pm.Mixture(pm.Poisson(), [0, rate], [zeros, others]), method=method, rng=0)
    assert abs(found.value - zero_or_rate_gap(rate, zeros, others)) <= 4 * found.error <= 0.08 * found.value


@pytest.mark.parametrize("mu", [6.0, 15.0])
def test_where_crossings_are_rare_the_gap_is_the_separable_risk(mu):
    # The PI oracle errs only when two items cross at once, which is rarer still.
    x = np.linspace(-8, 8, 20001)
    risk = 20 * np.trapezoid(stats.norm.pdf(x, mu) * (2 * mu / (1 + np.exp(2 * mu * x))) ** 2, x)
    found = pm.regret_gap(pm.Mixture(pm.Gaussian(), [-mu, mu], [10, 10]), rtol=3e-4, rng=0)
    assert abs(found.value - risk) <= 3 * found.error <= 1e-3 * risk


@pytest.mark.parametrize(
    "mixture",
    [
        pm.Mixture(pm.Gaussian(0.5), np.linspace(0, 3, 6), 2 * np.ones(6)),
        pm.Mixture(pm.Poisson(), [0, 0.5, 4, 9, 10, 22], [3, 1, 2, 1, 2, 1]),
    ],
)
def test_histograms_agree_with_real_samples_and_exact_oracles(mixture):
    rng = np.random.default_rng(0)
    samples = [inputs.observe(mixture, rng) for _ in range(1200)]
    squares = [
        ((pm.pi_oracle(mixture, x).value - pm.separable_oracle(mixture, x)) ** 2).sum() for x in samples
    ]
    found = pm.regret_gap(mixture, rng=0)
    assert abs(found.value - np.mean(squares)) <= 3.5 * np.hypot(found.error, stats.sem(squares))


@pytest.mark.parametrize("n", [300, 10**4, 10**12])
def test_sampling_many_atoms_agrees_with_the_limit(n):
    mixture = pm.designs.Uniform(16)(pm.Interval(pm.Gaussian(), -5, 5), n)
    limit, sampled = (pm.regret_gap(mixture, method=method, rng=0) for method in ("limit", "sampling"))
    assert abs(limit.value - sampled.value) <= 3 * np.hypot(limit.error, sampled.error)


def test_near_duplicate_atoms_have_the_gap_of_the_joined_mixture():
    """Four atoms or fewer take the batched Fourier sum; these twelve need chains or coarsening."""
    atoms, counts = np.array([0, 3.0, 7]), np.array([60, 2, 12])
    joined = pm.regret_gap(pm.Mixture(pm.Gaussian(), atoms, 4 * counts), rtol=0.01, rng=0)
    spread = pm.Mixture(pm.Gaussian(), (atoms[:, None] + 1e-3 * np.arange(4)).ravel(), np.repeat(counts, 4))
    found = pm.regret_gap(spread, rtol=0.04, rng=0)
    assert abs(found.value - joined.value) <= 3 * np.hypot(found.error, joined.error)


def test_the_gap_scales_as_the_square_of_the_unit():
    small, unit = (pm.Mixture(pm.Gaussian(s), s * np.array([0, 1, 3]), [900, 800, 700]) for s in (1e-10, 1))
    assert pm.regret_gap(small).value == pytest.approx(1e-20 * pm.regret_gap(unit).value, rel=1e-6, abs=0)
    assert pm.regret_gap_bound(small) == pytest.approx(1e-20 * pm.regret_gap_bound(unit), rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_no_random_mixture_breaks_the_bound(seed):
    mixture = inputs.few_atoms(np.random.default_rng(seed), most=3)
    found = pm.regret_gap(mixture, rtol=0.05, rng=0)
    assert 0 <= found.value <= pm.regret_gap_bound(mixture)


@pytest.mark.parametrize("atoms", [[2.0], [0, 1e4]])
def test_one_atom_or_atoms_never_confused_leave_no_gap(atoms):
    assert pm.regret_gap(pm.Mixture(pm.Gaussian(), atoms, [5] * len(atoms))).value == 0


def test_the_limit_is_refused_where_crossings_are_rare():
    with pytest.raises(ValueError, match="method='limit' needs"):
        pm.regret_gap(pm.Mixture(pm.Gaussian(), [-4, 4], [5, 5]), method="limit")


@pytest.mark.parametrize("outliers", [[], [60], [1e12, 2e12, 3e12]])
@pytest.mark.parametrize("apart", [1e-4, 1e-9, 1e-17])
def test_far_outliers_leave_a_close_pair_its_own_gap(apart, outliers):
    found = pm.regret_gap(pm.Mixture(pm.Gaussian(), [0, apart, *outliers]), rng=0)
    assert abs(found.value - apart**4 / 8) <= 3 * found.error
    assert found.error < max(0.03 * found.value, 1e-60)


def test_a_tiny_rate_beside_a_large_one_is_not_taken_for_the_limit():
    mixture = pm.Mixture(pm.Poisson(), [0.00293, 13.78], [7463, 10355])
    found, sampled = (pm.regret_gap(mixture, method=m, rtol=0.1, rng=0) for m in (None, "sampling"))
    assert abs(found.value - sampled.value) <= 3 * np.hypot(found.error, sampled.error)


@pytest.mark.parametrize("seed", range(6))
def test_a_control_variate_is_not_trusted_beyond_the_events_drawn(seed):
    mixture = pm.Mixture(pm.Poisson(), [0, 2.935e-4, 11.5095], [8, 6, 7])
    quick, long = (pm.regret_gap(mixture, rtol=rtol, rng=seed) for rtol in (0.05, 0.005))
    assert abs(quick.value - long.value) <= 4 * np.hypot(quick.error, long.error)


@pytest.mark.parametrize(
    ("rates", "counts"),
    [
        ([1.86e-5, 7.86], [1, 1]),
        ([8.4e-4, 21.8], [1, 1]),
        ([2.4e-5, 1.4e-3, 2.82], [1, 1, 1]),
        ([0, 0.013], [4, 2]),
    ],
)
def test_controls_that_are_near_copies_do_not_hide_rare_events(rates, counts):
    mixture = pm.Mixture(pm.Poisson(), rates, counts)
    truth, _ = truths.enumerated_gap(mixture)
    found = [pm.regret_gap(mixture, rtol=0.05, rng=seed) for seed in range(10)]
    assert all(abs(one.value - truth) <= 4 * one.error for one in found)


def test_an_item_that_must_have_crossed_is_counted():
    """When a zero is missing, a tiny rate has given a 1, and the oracle shares that among all the ones."""
    tiny, rate, zeros, others = 5e-6, 14, 9468, 47009
    ones = others * rate * np.exp(-rate)
    rivals = np.arange(30)
    forced = 2 * tiny * rate**2 * stats.poisson.pmf(rivals, ones) @ (1 / (1 + rivals))
    found = pm.regret_gap(pm.Mixture(pm.Poisson(), [0, tiny, rate], [zeros, 2, others]), rtol=0.05, rng=0)
    assert abs(found.value - forced - zero_or_rate_gap(rate, zeros + 2, others)) <= 3.5 * found.error


@pytest.mark.parametrize(("atoms", "spacing"), [(3, 30), (25, 30), (25, 24)])
def test_single_atoms_far_apart_leave_the_pi_oracle_no_risk(atoms, spacing):
    mixture = pm.Mixture(pm.Gaussian(), spacing * np.arange(atoms))
    gap = pm.regret_gap(mixture, rng=0)
    assert abs(gap.value - pm.separable_risk(mixture).value) <= 3 * gap.error


@pytest.mark.parametrize(
    "call",
    [
        pm.regret_gap,
        pm.regret_gap_bound,
        pm.separable_risk,
        lambda given: pm.pi_oracle(given, [0, 1]),
        lambda given: pm.separable_oracle(given, [0, 1]),
        lambda given: pm.regret(np.sign, given),
    ],
)
def test_parameters_that_are_not_a_mixture_are_refused_with_advice(call):
    with pytest.raises(ValueError, match="must be a Mixture"):
        call([0, 1])


def test_an_atom_that_is_never_confused_does_not_spoil_the_limit_by_rounding():
    atoms = np.array([0.07076, 0.18698, 2.43632, 9.25696, 60.6969, 80.8849, 467.02])
    counts = [2959813999471, 1490186000529] + [10**10] * 5
    without = pm.regret_gap(pm.Mixture(pm.Poisson(), atoms[:-1], counts[:-1]))
    for scale in (1, 1 + 1e-6, 1 + 2e-6):
        found = pm.regret_gap(pm.Mixture(pm.Poisson(), scale * atoms, counts), rtol=0.05, rng=0)
        assert abs(found.value - without.value) <= 4 * np.hypot(found.error, without.error)
