import numpy as np
import pytest
from scipy.stats import norm, poisson

import permmix as pm
from permmix.bounds import eigenvalue_caps
from permmix.bounds.geometries import geometry_for
from permmix.bounds.geometries.even_grid import SPACINGS, best_even_grid
from permmix.bounds.rates import phase_boundaries


def gaussian(size):
    return pm.Interval(pm.Gaussian(), -size, size)


def rates(size):
    return pm.Interval(pm.Poisson(), 0, size)


SPACES = [
    *map(gaussian, (0.02, 0.6, 2, 7)),
    *map(rates, (0.002, 0.7, 5, 60)),
    pm.Interval(pm.Gaussian(0.1), 3, 3.5),
    *(pm.Interval(pm.Poisson(), *ends) for ends in ((1e-3, 0.4), (2.5, 30), (1e8, 1.0003e8))),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_no_random_mixture_breaks_a_cap_or_a_bound(space):
    rng = np.random.default_rng(0)
    caps = eigenvalue_caps(space)
    for _ in range(25):
        k = rng.integers(2, 5)
        counts = np.ceil(np.exp(rng.random(k) * rng.choice([0.5, 8])))
        mix = pm.Mixture(space.family, space.from_unit(np.r_[0, rng.random(k - 2), 1]), counts)
        spectrum = pm.spectrum(mix)
        assert np.all(spectrum.log_gaps[: len(caps)] >= caps[: k - 1] * (1 + 1e-9))
        assert spectrum.eigenvalues[1:].sum() <= pm.capacity(space).upper
        assert pm.log1p_chi2(mix).value <= min(pm.bounds.upper_bounds(space, mix.n).values())


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_witnesses_reach_the_lower_end_and_brackets_nest(space):
    overall = pm.worst_case(space)
    for n in (2, 3, 17, 1e6):
        worst = pm.worst_case(space, n)
        assert 0 < worst.lower <= overall.lower <= overall.upper
        assert worst.lower <= worst.upper <= overall.upper
        assert worst.witness.n <= n
        assert space.low <= worst.witness.atoms.min() <= worst.witness.atoms.max() <= space.high
        second = pm.log1p_chi2(worst.witness, method="recursion" if n < 20 else None)
        assert worst.lower <= second.value + second.error
        assert worst.lower == pytest.approx(second.value, rel=2e-3)


@pytest.mark.parametrize(("low", "high"), [(1e-6, 3), (9e-4, 3), (0.5, 4), (20, 90), (1000, 1100)])
def test_poisson_gap_and_capacity_match_their_definitions(low, high):
    x = np.arange(2 * high + 30)
    f, g = poisson.pmf(x, low) + 1e-300, poisson.pmf(x, high) + 1e-300
    beta = 1 / (1 + np.exp(np.linspace(-12, 12, 2001)))[:, None]
    least = np.log((f * g / (beta * f + (1 - beta) * g)).sum(axis=1).min())
    space = pm.Interval(pm.Poisson(), low, high)
    interval = geometry_for(space).interval
    assert least - 1e-3 <= interval.log_gaps(*interval.ends)[0] <= least
    top, bottom = poisson.pmf(x, np.clip(x, low, high)), np.minimum(f, g)
    bound = top.sum() + bottom.sum() - 1 - np.sqrt(top * bottom).sum() ** 2
    assert pm.capacity(space).upper == pytest.approx(bound, rel=1e-7)


@pytest.mark.parametrize("size", [0.1, 1, 6])
def test_gaussian_gap_and_capacity_match_their_definitions(size):
    x, step = np.linspace(-16, 16, 320001, retstep=True)
    f, g = norm.pdf(x, -size), norm.pdf(x, size)
    gap = np.log((2 * f * g / (f + g)).sum() * step)
    assert gap - 1e-9 <= eigenvalue_caps(gaussian(size))[0] <= gap
    top, bottom = norm.pdf(x, np.clip(x, -size, size)), np.minimum(f, g)
    bound = (top + bottom).sum() * step - 1 - (np.sqrt(top * bottom).sum() * step) ** 2
    assert pm.capacity(gaussian(size)).upper == pytest.approx(bound, rel=1e-6)


@pytest.mark.parametrize(("make", "low", "high"), [(gaussian, 0.05, 50), (rates, 0.01, 2500)])
def test_brackets_are_tight_and_rise_with_size_and_n(make, low, high):
    grid = [[pm.worst_case(make(s), 10**e) for e in (1, 2, 3, 6, 9, 12)] for s in np.geomspace(low, high, 14)]
    lower = np.array([[worst.lower for worst in row] for row in grid])
    assert max(worst.upper / worst.lower for row in grid for worst in row) <= 2.0
    assert (lower[1:] / lower[:-1]).min() >= 0.995
    assert (lower[:, 1:] / lower[:, :-1]).min() >= 0.995


def test_extreme_sizes_have_their_closed_forms():
    assert pm.worst_case(gaussian(1e-8), 100).lower == pytest.approx(1e-32, rel=1e-6, abs=0)
    assert pm.worst_case(rates(1e-8), 1e9).lower == pytest.approx(0.5e-16, rel=1e-6, abs=0)
    for space in (gaussian(1e6), gaussian(1e14), rates(1e6), rates(1e8), rates(1e14)):
        worst = pm.worst_case(space, 3)
        assert (worst.lower, worst.upper) == pytest.approx((np.log(27 / 6),) * 2)


@pytest.mark.parametrize(
    "space",
    [
        gaussian(1e6),
        rates(1e12),
        pytest.param(pm.Ball(1, 1e6), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_class_too_large_for_a_witness_gets_both_ends(space):
    worst = pm.worst_case(space, 1e12)
    assert worst.witness is None
    assert worst.even_grid.atoms * worst.even_grid.count <= 1e12
    assert worst.lower <= worst.upper < 4 * worst.lower
    with pytest.raises(ValueError, match="too large to list"):
        worst.witness_value()


@pytest.mark.slow
def test_a_huge_discs_lattice_passes_all_that_2000_atoms_could_give():
    worst = pm.worst_case(pm.Ball(2, 1000), 1e12)
    assert 2000 * np.log(2 * np.pi * 1e12) / 2 < worst.lower < worst.upper


def test_the_lower_end_barely_drops_where_the_witness_becomes_too_large():
    listed, unlisted = (pm.worst_case(gaussian(size), 1e6) for size in (6500, 7500))
    assert (listed.lower_method, unlisted.lower_method) == ("chain", "even grid")
    assert unlisted.lower / 7500 > 0.95 * listed.lower / 6500


@pytest.mark.parametrize(("family", "dim"), [(pm.Gaussian(), 1), (pm.Poisson(), 1), (pm.Gaussian(), 2)])
def test_an_even_grids_formula_is_below_its_exact_value(family, dim):
    grid = best_even_grid(
        np.full(len(SPACINGS), 4.0) * (SPACINGS < 6),
        np.exp(-(SPACINGS**2) / 8),
        400,
        dim,
        family == pm.Gaussian(),
    )
    points = np.arange(4.0) if dim == 1 else np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    exact = pm.log1p_chi2(pm.Mixture(family, family.from_natural(grid.spacing * points), [grid.count] * 4))
    assert 0.7 * exact.value < grid.value < exact.value


def test_a_witness_over_all_n_says_when_its_counts_are_proportions():
    overall = pm.worst_case(rates(50))
    assert overall.counts_are_proportions
    assert "counts_are_proportions=True" in repr(overall)
    assert pm.log1p_chi2(overall.witness).value < overall.lower / 10
    assert overall.witness_value() == overall.lower == pm.bounds.product_bound(overall.witness)
    assert not pm.worst_case(rates(50), 1e6).counts_are_proportions


@pytest.mark.parametrize(
    ("space", "most"),
    [(rates(15), 1.2), (rates(2500), 1.2), (pm.Interval(pm.GaussianScale(), *np.exp([-10, 10])), 1.25)],
    ids=str,
)
def test_a_family_of_bounded_hazard_is_nearly_pinned_down_over_all_n(space, most):
    overall = pm.worst_case(space)
    assert overall.upper <= most * overall.lower


def test_a_single_member_gives_zeros():
    point = pm.Interval(pm.Poisson(), 4, 4)
    for bracket in (pm.capacity(point), pm.partition_diameter(point, 2), pm.worst_case(point, 5)):
        assert bracket.lower == bracket.upper == 0


def test_diameters_and_elbows_follow_the_paper():
    diameter = pm.partition_diameter(pm.Interval(pm.Poisson(), 4, 64), 3)
    assert 4 - 1e-12 < diameter.lower <= 4 <= diameter.upper < 4 + 1e-12
    assert phase_boundaries(gaussian(1), 100) == pytest.approx((1, np.log(100) ** 0.5))
    assert phase_boundaries(rates(1), 100) == pytest.approx((1, np.log(100)))


def test_the_worst_design_may_use_fewer_than_n_items():
    assert pm.designs.Worst()(gaussian(0.5), 1000).counts.tolist() == [1, 1]


@pytest.mark.parametrize("bad", [0, 2.5, True, "3", float("nan"), 1e14])
def test_bad_n_and_k_are_named(bad):
    with pytest.raises(ValueError, match="n must be a whole number"):
        pm.worst_case(rates(1), bad)
    with pytest.raises(ValueError, match="k must be a whole number"):
        pm.partition_diameter(rates(1), bad)
