"""The ball's capacity and its partitions, each against a route of its own."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, spatial, special, stats

import permmix as pm
from permmix.bounds.geometries.ball import capacity as spheres
from permmix.bounds.geometries.ball.cones import cone_partitions
from permmix.bounds.geometries.ball.regular_simplex import off_diagonal_mass
from permmix.bounds.geometries.ball.tilings import tilings
from permmix.bounds.geometries.equidistant import equidistant_value


def directions(count, dim, seed):
    points = np.random.default_rng(seed).normal(size=(count, dim))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("mu", [1e-7, 0.02, 0.5, 1, 2.5, 6])
def test_a_solid_balls_capacity_is_a_little_above_that_of_its_surface(mu):
    # The even prior on the surface has E f²/E f = φ(x) exp(−μ²/2) cosh(μ‖x‖), whose integral is 1 + μ².
    assert mu**2 < spheres.ball_capacity(3, mu) < 1.51 * mu**2


@pytest.mark.parametrize("mu", [0.3, 1, 1.5])
def test_in_many_dimensions_the_capacity_nears_that_of_orthogonal_means(mu):
    assert spheres.ball_capacity(1000, mu) == pytest.approx(math.expm1(mu**2), rel=0.01)


@pytest.mark.parametrize("mu", [0.7, 1.6, 3])
def test_an_optimiser_over_a_discs_priors_ends_just_under_its_capacity(mu):
    axis, step = np.linspace(-mu - 5, mu + 5, 50, retstep=True)
    x = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    atoms = mu * directions(80, 2, 0) * np.linspace(0, 1.5, 80).clip(0, 1)[:, None]
    f = np.exp(-spatial.distance.cdist(atoms, x, "sqeuclidean") / 2) * step**2 / (2 * np.pi)

    def loss(log_weights):
        weights = np.exp(log_weights)
        p, q = weights @ f, weights @ f**2
        return 1 - (q / p).sum(), -weights * (f**2 @ (1 / p) - f @ (q / p**2))

    start = np.random.default_rng(1).normal(size=80)
    best = -optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-25, 5)] * 80).fun
    assert best < pm.capacity(pm.Ball(2, mu)).upper < 1.35 * best


@pytest.mark.parametrize(("dim", "mu"), [(2, 0.8), (3, 3), (8, 1.5)])
def test_the_bound_by_spheres_matches_its_definition(dim, mu):
    def log_m(s):
        return np.log(special.hyp0f1(dim / 2, s**2 / 4))

    s = np.geomspace(dim / 2, 300, 20_000)
    b = (log_m(s * (1 + 1e-5)) - log_m(s * (1 - 1e-5))) / (4e-5 * s**2)
    g = log_m(s) - log_m(1 / (4 * b)) + 1 / (16 * b) - b * s**2
    r = np.linspace(0, mu + 10, 400)
    h = (g + np.maximum(4 * b * r[:, None] ** 2 - 0.5, 0) * mu**2).min(axis=1)
    bound = integrate.trapezoid(stats.chi.pdf(r, dim) * np.expm1(h), r)
    assert pm.capacity(pm.Ball(dim, mu)).upper == pytest.approx(bound, rel=2e-3)


@pytest.mark.parametrize("dim", [1, 2, 3, 40, 1000])
def test_the_midpoint_rule_is_within_its_allowance(dim, monkeypatch):
    radii = (0.01, 0.6, 4, 25)
    usual = [spheres._by_spheres(dim, mu) for mu in radii]
    monkeypatch.setattr(spheres, "_STEP", 0.0017)
    monkeypatch.setattr(spheres, "_TAIL", 30)
    assert usual == pytest.approx([spheres._by_spheres(dim, mu) for mu in radii], rel=1e-4)


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_a_huge_balls_capacity_matches_its_envelope(dim):
    r = np.linspace(0, 320, 100_001)
    top = r ** (dim - 1) * np.exp(-(np.maximum(r - 300, 0) ** 2) / 2)
    bound = integrate.trapezoid(top, r) / 2 ** (dim / 2 - 1) / math.gamma(dim / 2) - 1
    assert spheres.ball_capacity(dim, 300) == pytest.approx(bound)


def test_cones_are_as_wide_as_their_partition_says():
    points = directions(40_000, 3, 2)
    for cones in cone_partitions(3):
        labels, cosine = cones.cone_of(points), 1
        for cone, axis in enumerate(cones.axes):
            own = points[labels == cone]
            rim = own[np.argsort(own @ axis)[:400]]
            cosine = min(cosine, (rim @ rim.T).min())
        assert 0.8 * cones.angle < math.acos(cosine) <= cones.angle


@pytest.mark.parametrize("dim", [2, 3])
def test_no_cell_of_a_tiling_is_wider_than_it_says(dim):
    points = directions(3000, dim, 3) * np.linspace(0, 2, 3000).clip(0, 1)[:, None] ** (1 / dim)
    apart = spatial.distance.cdist(points, points)
    for tiling in [one for one in tilings(dim).any_shape if one.cells < 120][::3]:
        cells = tiling.cell_of(points)
        assert 0 <= cells.min() <= cells.max() < tiling.cells
        assert 0.85 * tiling.diameter < apart[cells[:, None] == cells].max() <= tiling.diameter


@pytest.mark.parametrize(("k", "distance"), [(2, 0.1), (2, 9), (3, 1.5), (4, 4), (3, 12.9)])
def test_a_regular_simplexs_confusions_match_its_overlap_matrix(k, distance):
    overlap = pm.overlap_matrix(pm.Mixture(pm.Gaussian(), np.eye(k) * distance / 2**0.5))
    assert 0 < off_diagonal_mass(k, distance) - overlap[0, 1:].sum() < 2e-10


def test_a_large_simplexs_confusions_match_a_simulation():
    scores = 3 * np.random.default_rng(0).normal(size=(20_000, 51)) + 9 * np.eye(51)[0]
    lost = 1 - special.softmax(scores, axis=1)[:, 0]
    assert off_diagonal_mass(51, 3 * 2**0.5) == pytest.approx(lost.mean(), abs=4 * stats.sem(lost))


@pytest.mark.parametrize(
    ("k", "h", "gap"), [(2, 1, 0.5), (3, 100, 0.01), (5, 3, 0.3), (14, 1, 0.9), (4, 10**9, 1e-9)]
)
def test_the_formula_for_equidistant_atoms_matches_an_exact_method(k, h, gap):
    root = (1 - gap) ** 0.5  # of the eigenvalue of a symmetric channel
    mixture = pm.Mixture(pm.Categorical(), root * np.eye(k) + gap / (1 + root) / k, [h] * k)
    assert 0 < pm.log1p_chi2(mixture).value - equidistant_value(k, h, gap) < 1e-9


def test_lower_ends_grow_with_the_dimension():
    balls = [pm.Ball(dim, 3) for dim in (4, 50)]
    small, large = (pm.worst_case(ball, 51) for ball in balls)
    assert 2 * small.lower < 27.7 < large.lower == pytest.approx(large.witness_value())
    assert 2 * pm.capacity(balls[0]).lower < 33 < pm.capacity(balls[1]).lower


def test_a_large_discs_capacity_grows_past_the_limit_on_atoms():
    capacity = pm.capacity(pm.Ball(2, 1000))
    assert capacity.prior is None
    assert capacity.upper / 6 < capacity.lower < capacity.upper
