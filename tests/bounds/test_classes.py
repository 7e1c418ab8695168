"""What must hold in every kind of class."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import permmix as pm
from permmix import bounds


def scales(size):
    return pm.Interval(pm.GaussianScale(), math.exp(-size), math.exp(size))


SPACES = [
    *map(scales, (0.03, 0.8, 3, 9)),
    pm.Interval(pm.Poisson(), 3, 40),
    *(pm.Interval(pm.Binomial(r), *ends) for r, *ends in ((1, 0.2, 0.9), (12, 0, 0.6), (300, 0.7, 0.999))),
    *(pm.Ball(*shape) for shape in ((1, 3), (2, 0.2), (2, 1.5), (2, 4), (3, 1), (7, 0.5))),
    *(pm.Simplex(*shape) for shape in ((2, 0.3), (3, 0.98), (3, 1e-4), (6, 0.1))),
]


def members(space, count, rng):
    """Random ones, many on the boundary."""
    if isinstance(space, pm.Interval):
        return space.from_unit(rng.uniform(-0.3, 1.3, count))
    if isinstance(space, pm.Ball):
        points = rng.normal(size=(count, space.dim))
        radii = space.radius * np.minimum(1.5 * rng.random((count, 1)), 1)
        return points * radii / np.linalg.norm(points, axis=1, keepdims=True)
    atoms = (1 - space.floor) * rng.dirichlet(np.full(space.categories, rng.choice([0.03, 0.5])), count)
    atoms[:, 0] += space.floor
    return atoms


def holds(space, atoms):
    if isinstance(space, pm.Interval):
        return space.low <= atoms.min() <= atoms.max() <= space.high
    if isinstance(space, pm.Ball):
        return atoms.shape[1] == space.dim and np.linalg.norm(atoms, axis=1).max() <= space.radius
    return atoms.shape[1] == space.categories and atoms[:, 0].min() >= space.floor


def renyi(family, atoms):
    return np.array([family.renyi(one, atoms).reshape(len(atoms), -1).sum(axis=1) for one in atoms])


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_no_random_mixture_breaks_a_cap_or_any_named_bound(space):
    rng, caps = np.random.default_rng(1), bounds.eigenvalue_caps(space)
    for _ in range(12):
        k = rng.integers(2, 5 if getattr(space, "dim", 1) > 3 else 6)
        counts = np.ceil(np.exp(rng.random(k) * rng.choice([0, 1, 5])))
        mix = pm.Mixture(space.family, members(space, k, rng), counts)
        spectrum, value = pm.spectrum(mix), pm.log1p_chi2(mix, rng=0).value
        assert np.all(spectrum.log_gaps >= caps[np.minimum(np.arange(k - 1), len(caps) - 1)] * (1 + 1e-9))
        assert spectrum.eigenvalues[1:].sum() <= pm.capacity(space).upper
        assert value <= min(bounds.upper_bounds(space, mix.n).values())
        assert value <= min(bounds.eigenvalue_bound(mix), bounds.spectral_bound(space))
        assert bounds.second_eigenvalue_bound(mix) <= bounds.product_bound(mix) <= pm.worst_case(space).upper
        assert bounds.diagonal_bound(mix) <= bounds.product_bound(mix)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_witnesses_and_priors_are_members_that_reach_their_lower_ends(space):
    overall, capacity = pm.worst_case(space), pm.capacity(space)
    assert holds(space, capacity.prior.atoms)
    if np.linalg.matrix_rank(capacity.prior.atoms) <= 3 or not isinstance(space, pm.Ball):  # else no channel
        assert 0 < capacity.lower <= pm.spectrum(capacity.prior).eigenvalues[1:].sum() <= capacity.upper
    assert overall.witness_value() == pytest.approx(overall.lower, rel=1e-6)
    for n in (2, 7, 300, 1e12):
        worst = pm.worst_case(space, n)
        assert worst.proven
        assert 0 < worst.lower <= min(overall.lower, worst.upper) <= worst.upper <= overall.upper
        assert worst.witness.n <= n
        assert holds(space, worst.witness.atoms)
        assert 1 - 1e-9 <= worst.witness_value() / worst.lower < 1.01
        again = pm.log1p_chi2(worst.witness, rng=0)
        assert (
            0.85 * again.value
            <= worst.lower
            <= again.value + again.error * (1 if again.kind == "exact" else 9)
        )


@pytest.mark.parametrize("space", [*SPACES, pm.Ball(3, 5), pm.Ball(4, 2)], ids=str)
def test_partitions_have_the_cells_and_diameters_that_they_claim(space):
    atoms = members(space, 700, np.random.default_rng(2))
    apart = renyi(space.family, atoms)
    for k in (1, 2, 3, 4, 5, 7, 8, 11, 16, 23, 40, 90, 300):
        found = pm.partition_diameter(space, k)
        cells = found.cell_of(atoms)
        assert 0 <= cells.min() <= cells.max() < k
        assert apart[cells[:, None] == cells].max() <= found.upper * (1 + 1e-9)
        assert 0 < found.lower <= found.upper


def test_known_partition_diameters_lie_in_their_brackets():
    # The least largest diameters of a unit disc's k parts, for k = 2 to 7.
    for k, width in enumerate((2, 3**0.5, 2**0.5, 2 * math.sin(math.pi / 5), 1, 1), start=2):
        found = pm.partition_diameter(pm.Ball(2, 2), k)
        assert found.lower <= width**2 * (1 + 1e-9)
        assert found.upper == pytest.approx(width**2)
    found = pm.partition_diameter(scales(3), 4)
    assert (found.lower, found.upper) == pytest.approx((math.log(math.cosh(1.5)),) * 2)
    found = pm.partition_diameter(pm.Simplex(5, 0.01), 3)
    assert (found.lower, found.upper) == pytest.approx((2 * math.log(100),) * 2)


@pytest.mark.parametrize(
    "space", [scales(2), pm.Interval(pm.Poisson(), 0, 30), pm.Ball(2, 3), pm.Simplex(3, 0.1)]
)
def test_a_finite_sets_diameter_matches_every_partition_tried_in_turn(space):
    atoms = members(space, 7, np.random.default_rng(3))
    apart = renyi(space.family, atoms)
    for k in (1, 2, 3):
        labels = np.array(list(itertools.product(range(k), repeat=7)))
        truth = (apart * (labels[:, :, None] == labels[:, None, :])).max(axis=(1, 2)).min()
        found = pm.partition_diameter(pm.Mixture(space.family, atoms), k)
        cells = found.cell_of(atoms)
        assert found.lower <= truth <= apart[cells[:, None] == cells].max() <= found.upper
        assert atoms.ndim > 1 or found.lower == pytest.approx(found.upper)


@pytest.mark.parametrize("r", [0.3, 2, 12])
def test_the_variance_familys_gap_and_capacity_match_their_definitions(r):
    y, step = np.linspace(-30, r + 4, 40001, retstep=True)
    f, g, top = (2 * np.exp(z) * stats.norm.pdf(np.exp(z)) + 1e-300 for z in (y, y - r, y - np.clip(y, 0, r)))
    least = min((f * g / (beta * f + (1 - beta) * g)).sum() * step for beta in np.linspace(0.01, 0.999, 100))
    assert math.log(least) - 0.01 <= bounds.eigenvalue_caps(scales(r / 2))[0] <= math.log(least)
    bound = (top + np.minimum(f, g)).sum() * step - 1 - (np.sqrt(f * g).sum() * step) ** 2
    assert pm.capacity(scales(r / 2)).upper == pytest.approx(bound, rel=1e-4)


def test_a_packings_diagonal_value_is_just_below_its_permanent():
    worst = pm.worst_case(pm.Ball(2, 7), 30)
    assert worst.lower_method == "diagonal"
    other = pm.log1p_chi2(worst.witness, method="sampling", rng=0)
    assert 0.9 * other.value <= worst.lower <= other.value + 4 * other.error


@pytest.mark.parametrize(
    ("categories", "floor", "n"), [(6, 0.2, 30), (5, 0.02, 90), (7, 0.6, 25), (30, 0.97, 12)]
)
def test_the_erasure_formula_is_just_below_the_recursion(categories, floor, n):
    worst = pm.worst_case(pm.Simplex(categories, floor), n)
    assert worst.lower_method == "erasures"
    assert 1 - 1e-8 <= worst.lower / pm.log1p_chi2(worst.witness, method="recursion").value <= 1


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (scales, (2, 6, 20, 60)),
        (lambda size: pm.Interval(pm.Poisson(), 4, size), (16, 100, 900)),
        (lambda size: pm.Ball(2, size), (2, 4, 8)),
        (lambda size: pm.Simplex(5, math.exp(-size)), (1, 5, 20, 60)),
        (lambda size: pm.Simplex(size, 1e-3), (3, 12, 100)),
    ],
)
def test_the_witness_beats_the_papers_and_grows_at_its_rate(make, sizes):
    ratios = []
    for space in map(make, sizes):
        if isinstance(space, pm.Interval):
            atoms = [[space.low, space.high]]
        elif isinstance(space, pm.Ball):
            axes = (np.linspace(-1, 1, side) * space.radius / 2**0.5 for side in (2, 3, 4, 5))
            atoms = [list(itertools.product(axis, axis)) for axis in axes]
        else:
            rest = (1 - space.floor) * np.eye(space.categories - 1)
            atoms = [np.column_stack([np.full(len(rest), space.floor), rest])]
        lower = pm.worst_case(space).lower
        assert lower >= max(bounds.product_bound(pm.Mixture(space.family, one)) for one in atoms)
        ratios.append(lower / bounds.rates.family_rates(space)[0])
    assert max(ratios) < 2 * min(ratios)


def test_the_lower_bounds_of_one_mixture_match_its_matrix():
    mix = pm.Mixture(pm.Gaussian(), [0, 3, 9, 12], [1, 2, 1, 1])
    matrix = pm.overlap_matrix(mix)
    values, own = np.linalg.eigvalsh(matrix)[:-1], np.sort(np.diag(matrix))[1:]
    assert bounds.eigenvalue_bound(mix) == pytest.approx(-np.log(1 - values).sum())
    assert bounds.product_bound(mix) == pytest.approx(-np.log(1 - values**2).sum() / 2)
    assert bounds.second_eigenvalue_bound(mix) == pytest.approx(-np.log(1 - values[-1] ** 2) / 2)
    assert bounds.diagonal_bound(mix) == pytest.approx(-np.log(5 * np.prod(1 - own**2)) / 2)


def test_the_simplexs_named_bounds_have_their_closed_forms():
    space = pm.Simplex(4, 0.01)
    assert bounds.spectral_bound(space) == pytest.approx(
        1.5 * math.log(100) + 0.103 * 3.97 - 0.04986, abs=1e-5
    )
    assert bounds.diameter_bound(space) == pytest.approx(2.97 * (2 * math.log(100) + 1))
    assert bounds.permutation_bound(4) == pytest.approx(math.log(256 / 24))
    # With every eigenvalue 1, four mutually singular atoms are the worst case.
    singular = math.log(52**52 / math.factorial(52) * (math.factorial(13) / 13**13) ** 4)
    assert 0 < bounds.truncated_bound(pm.Simplex(4, 0), 52) - singular < 0.3


def test_rates_follow_the_paper_and_are_none_where_it_has_none():
    rates, line = bounds.rates, pm.Interval(pm.Gaussian(2), -8, 8)
    assert rates.family_rates(line) == pytest.approx((16, 16))
    assert rates.family_rates(pm.Ball(2, 10)) == pytest.approx((100, 100 * math.log(10)))
    assert rates.family_rates(scales(0.5)) is None
    assert rates.finite_rate(line, 100) == pytest.approx(4 * math.log(100) ** 0.5)
    assert rates.finite_rate(pm.Interval(pm.Poisson(), 0, 0.5), 100) == pytest.approx(0.25)
    assert rates.partition_rate(line) == pytest.approx(
        16 * (1 + 1 / 4 + 1 / 9 + 1 / 16) + pm.capacity(line).upper + 1
    )
    for space in (scales(2), pm.Ball(2, 1), pm.Simplex(3, 0.1), pm.Interval(pm.Poisson(), 1, 9)):
        assert rates.phase_boundaries(space, 100) is None
        assert rates.finite_rate(space, 100) is None


def uniform(theta):
    return stats.uniform(theta, 1)


@pytest.mark.parametrize(
    "space", [pm.Simplex(2, 0), pm.Simplex(6, 0), pm.Interval(pm.ScipyFamily(uniform), 0, 2.5)]
)
def test_singular_members_are_unbounded_over_all_n_and_bounded_at_each(space):
    overall, worst = pm.worst_case(space), pm.worst_case(space, 1000)
    assert overall.lower == overall.upper == pm.partition_diameter(space, 1).lower == math.inf
    assert 3 < worst.lower <= worst.upper < 60
    assert not np.isnan(list(bounds.upper_bounds(space, 1000).values())).any()


@pytest.mark.parametrize(
    ("make", "known"),
    [(stats.norm, pm.Interval(pm.Gaussian(), -4, 4)), (stats.poisson, pm.Interval(pm.Poisson(), 1, 9))],
)
def test_a_users_family_is_not_proven_but_agrees_with_the_built_in_one(make, known):
    space = pm.Interval(pm.ScipyFamily(make), known.low, known.high)
    for bracket in (
        pm.capacity,
        pm.worst_case,
        lambda s: pm.worst_case(s, 50),
        lambda s: pm.partition_diameter(s, 3),
    ):
        found, proven = bracket(space), bracket(known)
        assert not found.proven
        assert 0.7 * proven.lower <= found.lower <= proven.upper
        assert proven.lower <= found.upper <= 2 * proven.upper


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(3, 9), (3, 1e14), (50, 5), (1000, 0.3), (1000, 40)], ids=str)
def test_extreme_balls_get_an_answer(shape):
    space = pm.Ball(*shape)
    for bracket in (pm.capacity(space), pm.worst_case(space, 1e9), pm.worst_case(space)):
        assert 0 < bracket.lower <= bracket.upper
    assert pm.worst_case(space, 1e9).upper < math.inf


@pytest.mark.parametrize("space", [pm.Ball(3, 0), pm.Simplex(3, 1)])
def test_a_single_member_gives_zeros(space):
    for bracket in (pm.capacity(space), pm.partition_diameter(space, 2), pm.worst_case(space, 5)):
        assert bracket.lower == bracket.upper == 0
    assert min(bounds.upper_bounds(space, 5).values()) < 1e-299


def test_results_do_not_depend_on_the_order_of_calls():
    spaces = "pm.Interval(pm.Gaussian(), -9, 9), pm.Interval(pm.Poisson(), 0, 70), pm.Ball(2, 3.3)"
    script = f"""
import permmix as pm, sys
calls = [(space, n) for space in ({spaces}) for n in (5, 400, 1e9, None)][::int(sys.argv[1])]
print(sorted(repr((call, pm.worst_case(*call))) for call in calls))
"""
    forward, backward = (subprocess.check_output([sys.executable, "-c", script, way]) for way in ("1", "-1"))
    assert forward == backward
