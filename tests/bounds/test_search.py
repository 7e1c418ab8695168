"""The witness against an optimiser and a permanent that share no code with it."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import poisson

import permmix as pm
from permmix.bounds.geometries import geometry_for
from permmix.bounds.geometries.interval.search import Candidate, _limit_flows
from permmix.bounds.witness import certify_on_line


def table(space, fractions):
    """Masses, items by nodes."""
    fractions = np.asarray(fractions)[:, None]
    if isinstance(space.family, pm.Poisson):
        roots = np.sqrt(space.low) + fractions * (np.sqrt(space.high) - np.sqrt(space.low))
        return poisson.pmf(np.arange(2 * space.high + 30), roots**2)
    if isinstance(space.family, pm.Gaussian):
        x = np.arange(space.low - 8, space.high + 8, 0.1) - space.low - fractions * (space.high - space.low)
        return np.exp(-(x**2) / 2) * 0.1 / np.sqrt(2 * np.pi)
    length = np.log(space.high / space.low)
    y = np.arange(-25, length + 3, 0.05) - fractions * length
    return np.exp(y - np.exp(2 * y) / 2) * 0.05 * np.sqrt(2 / np.pi)


def by_glynn(masses):
    n = len(masses)
    signs = np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=n - 1)])
    overlap = masses @ (masses / (masses.sum(axis=0) + 1e-300)).T
    return math.log((signs.prod(axis=1) * (signs @ overlap).prod(axis=1)).mean() * n**n / math.factorial(n))


def rival(space, n, starts):
    """Every item moves freely, from random starts."""
    rng, best = np.random.default_rng(n), 0.0
    for m in [*range(2, n), *[n] * starts]:
        start = np.r_[0, 1, np.clip(rng.uniform(-0.3, 1.3, m - 2), 0, 1)]
        found = minimize(lambda x: -by_glynn(table(space, x)), start, bounds=[(0, 1)] * m, tol=1e-6)
        best = max(best, -found.fun)
    return best


def scales(size):
    return pm.Interval(pm.GaussianScale(), math.exp(-size), math.exp(size))


def grouped_rival(space, n, k, starts):
    """k atoms with free positions and counts, by Nelder–Mead from random starts."""

    def loss(x):
        shares = np.exp(x[k - 2 :] - x[k - 2 :].max())  # the last is of items left out
        counts = 1 + np.floor((n - k) * shares[:k] / shares.sum() + 0.5)
        counts[counts.argmax()] -= max(counts.sum() - n, 0)
        atoms = space.from_unit(np.r_[0, np.clip(x[: k - 2] / 4, 0, 1), 1])
        found = pm.log1p_chi2(pm.Mixture(space.family, atoms, counts))
        return -found.value if found.kind in ("exact", "lower_bound") else 0.0

    rng, best = np.random.default_rng(k), 0.0
    for _ in range(starts):
        start = np.r_[np.linspace(0, 4, k)[1:-1] + rng.normal(0, 0.3, k - 2), rng.normal(0, 1, k), -2]
        options = {"initial_simplex": start + 0.7 * np.eye(2 * k, 2 * k - 1), "maxfev": 70 * k, "xatol": 0.02}
        best = max(best, -minimize(loss, start, method="Nelder-Mead", options=options).fun)
    return best


@pytest.mark.parametrize(
    "space",
    [
        *(pm.Interval(pm.Gaussian(), -size, size) for size in (1, 2.6, 5)),
        *(pm.Interval(pm.Poisson(), *ends) for ends in ((0, 1), (0, 9), (0.3, 25))),
        *map(scales, (0.7, 2.44, 4.1)),
    ],
    ids=str,
)
def test_an_independent_optimiser_gains_under_one_percent(space):
    for n in (4, 9):
        assert rival(space, n, 4) <= 1.01 * pm.worst_case(space, n).lower
    assert grouped_rival(space, 60, 3, 1) <= 1.01 * pm.worst_case(space, 60).lower


@pytest.mark.parametrize(
    "space", [pm.Interval(pm.Gaussian(), 0, 13), pm.Interval(pm.Poisson(), 0, 40), scales(6)]
)
def test_an_independent_permanent_confirms_the_witness(space):
    worst = pm.worst_case(space, 13)
    start, end = space.family.to_natural([space.low, space.high])
    fractions = (space.family.to_natural(worst.witness.atoms) - start) / (end - start)
    assert worst.lower == pytest.approx(by_glynn(table(space, np.repeat(fractions, worst.witness.counts))))


@pytest.mark.parametrize(("space", "n"), [(pm.Interval(pm.Gaussian(), 0, 24), 400), (scales(12), 1000)])
def test_fourier_inversion_confirms_a_chains_witness(space, n):
    worst = pm.worst_case(space, n)
    assert worst.lower_method == "chain"
    assert 0.99 <= worst.lower / pm.log1p_chi2(worst.witness, method="fourier").value <= 1


def test_a_finalist_too_busy_for_the_chain_is_thinned():
    space = pm.Interval(pm.Gaussian(), 0, 18)
    busy = Candidate(0.0, np.full(3, 6.0), np.full(4, 2e12))
    with pytest.raises(ValueError, match="cannot do"):
        pm.log1p_chi2(pm.Mixture(space.family, [0, 6, 12, 18], busy.counts), method="chain")
    thinned = pm.Mixture(
        space.family, [0, 6, 12, 18], _limit_flows(geometry_for(space).interval, busy).counts
    )
    assert certify_on_line(thinned).value == pytest.approx(pm.bounds.product_bound(thinned), rel=0.01)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))])
def test_classes_off_the_grid_get_an_answer(seed):
    rng = np.random.default_rng(seed)
    for _ in range(6):
        length, low = 10 ** rng.uniform(-4, 2.4), 10 ** rng.uniform(-6, 9) * rng.integers(2)
        for space in (
            pm.Interval(pm.Gaussian(), low, low + length),
            pm.Interval(pm.Poisson(), low, (low**0.5 + length / 2) ** 2),
            scales(length / 2),
            pm.Simplex(round(10 ** rng.uniform(0.3, 1)), math.exp(-length)),
        ):
            worst = pm.worst_case(space, round(10 ** rng.uniform(0.3, 13)))
            assert 0 < worst.lower <= worst.upper < 10 * worst.lower


@pytest.mark.parametrize(
    ("space", "atoms", "counts"),
    [
        (pm.Simplex(3, 0.05), [[1, 0, 0], [0.05, 0.95, 0], [0.05, 0, 0.95]], [2, 1, 2]),
        (pm.Ball(2, 1.5), [[-0.59, 1.37], [1.43, -0.44], [-1, -1.11]], [2, 2, 1]),
        (
            pm.Ball(2, 3),
            [
                [2.97, -0.39],
                [-2.9, 0.73],
                [1.91, 2.31],
                [1.26, -2.72],
                [-0.94, 2.84],
                [0.1, 0.1],
                [-1.9, -2.3],
            ],
            [1, 1, 1, 1, 1, 1, 2],
        ),
    ],
)
def test_the_witness_matches_the_unequal_counts_that_a_free_optimiser_found(space, atoms, counts):
    worst = pm.worst_case(space, sum(counts))
    assert worst.lower >= 0.999 * pm.log1p_chi2(pm.Mixture(space.family, atoms, counts)).value
    assert worst.lower == pytest.approx(pm.log1p_chi2(worst.witness, method="recursion").value, rel=1e-6)


@pytest.mark.parametrize("n", [4, 5, 8])
def test_a_users_witness_is_within_one_percent_of_the_built_in_familys(n):
    found, known = (
        pm.worst_case(pm.Interval(one, 1, 20), n) for one in (pm.ScipyFamily(poisson), pm.Poisson())
    )
    assert 0.99 * known.lower <= found.lower <= known.upper
