"""No exact value passes an upper end. The masses, the permanent and the optimiser are the test's own."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from scipy import optimize, special, stats

import permmix as pm
from permmix.bounds.eigenvalue_bounds import EigenvalueBounds

SPACES = [
    *(pm.Interval(pm.Gaussian(), -size, size) for size in (0.45, 1.2, 4)),
    *(pm.Interval(pm.Poisson(), *ends) for ends in ((0, 0.05), (0, 1.4), (0, 12), (1, 4))),
    *(pm.Interval(pm.GaussianScale(), *np.exp([-size, size])) for size in (0.3, 4)),
    *(
        pm.Interval(pm.Binomial(r), *ends)
        for r, *ends in ((1, 0, 0.3), (1, 0.01, 0.99), (6, 0, 1), (9, 0.6, 1))
    ),
    *(pm.Ball(2, radius) for radius in (0.45, 3)),
    *(pm.Simplex(*shape) for shape in ((2, 1e-3), (3, 0.8), (4, 0.5), (4, 1e-6))),
]


def masses(space, x):
    """Items by nodes, for rows of x in the unit cube."""
    if isinstance(space, pm.Simplex):
        weights = x + 1e-300
        return (
            space.floor * np.eye(x.shape[1])[0] + (1 - space.floor) * weights / weights.sum(axis=1)[:, None]
        )
    if isinstance(space, pm.Ball):
        axis = np.arange(-space.radius - 6, space.radius + 6, 0.45)
        means = space.radius * x[:, 0] * np.exp(2j * np.pi * x[:, 1])
        logs = -(np.abs((axis + 1j * axis[:, None]).ravel() - means[:, None]) ** 2) / 2
        return special.softmax(logs, axis=1)
    if isinstance(space.family, pm.GaussianScale):
        length = math.log(space.high / space.low)
        y = np.arange(-25, length + 3, 0.1) - x * length
        return special.softmax(y - np.exp(2 * y) / 2, axis=1)
    theta = space.low + x * (space.high - space.low)
    if isinstance(space.family, pm.Gaussian):
        return special.softmax(-((np.arange(space.low - 8, space.high + 8, 0.2) - theta) ** 2) / 2, axis=1)
    if isinstance(space.family, pm.Poisson):
        counts = np.arange(2 * space.high + 30)
        return theta**counts * np.exp(-theta) / special.factorial(np.floor(counts))
    return stats.binom.pmf(np.arange(space.family.trials + 1), space.family.trials, theta)


def overlap(table):
    return table @ (table / (table.sum(axis=0) + 1e-300)).T


@cache
def signs(n):
    return np.array([(1, *rest) for rest in itertools.product((1, -1), repeat=n - 1)])


def by_glynn(matrix):
    n = len(matrix)
    return math.log(
        (signs(n).prod(axis=1) * (signs(n) @ matrix).prod(axis=1)).mean() * n**n / math.factorial(n)
    )


def coordinates(space):
    return getattr(space, "categories", getattr(space, "dim", 1))


def random_start(space, n, rng):
    return np.clip(rng.uniform(-1, 2, (n, coordinates(space))), 0, 1)


def sizes(quick, long):
    return [quick, pytest.param(long, marks=pytest.mark.slow)]


@pytest.mark.parametrize("ns", sizes((3, 4), (2, 3, 4, 4, 5, 6, 8, 9, 10, 12)), ids=len)
@pytest.mark.parametrize("space", SPACES, ids=str)
def test_a_free_optimiser_stays_under_every_upper_bound(space, ns):
    rng = np.random.default_rng(0)
    for n in ns:
        start = random_start(space, n, rng)
        found = optimize.minimize(
            lambda x, shape=start.shape: -1e3 * by_glynn(overlap(masses(space, x.reshape(shape)))),
            start.ravel(),
            bounds=[(0, 1)] * start.size,
            options={"maxiter": 4 * len(ns)},
        )
        assert -found.fun / 1e3 <= min(pm.bounds.upper_bounds(space, n).values()) + 1e-11


@pytest.mark.parametrize("draws", sizes(60, 1500))
@pytest.mark.parametrize("space", SPACES, ids=str)
def test_exact_values_of_small_mixtures_stay_under_every_upper_bound(space, draws):
    rng = np.random.default_rng(1)
    least = cache(lambda n: min(pm.bounds.upper_bounds(space, n).values()))
    for n in rng.choice([2, 3, 4, 6, 9], draws).tolist():
        assert by_glynn(overlap(masses(space, random_start(space, n, rng)))) <= least(n) + 1e-11


@pytest.mark.parametrize("draws", sizes(2, 100))
@pytest.mark.parametrize("space", SPACES, ids=str)
def test_exact_values_with_large_counts_stay_under_every_upper_bound(space, draws):
    rng = np.random.default_rng(2)
    for _ in range(draws):
        k = rng.integers(2, 4)
        table = masses(space, random_start(space, k, rng))
        counts = np.ceil(10 ** (rng.random(k) * rng.choice([1.5, 4, 9])))
        found = pm.log1p_chi2(pm.Mixture(pm.Categorical(), table, counts), rng=0)
        assert found.value - found.error <= min(pm.bounds.upper_bounds(space, int(counts.sum())).values())


@pytest.mark.parametrize("draws", sizes(400, 10_000))
def test_each_bound_holds_at_a_mixtures_own_eigenvalues(draws):
    """This leaves no slack between a class and its worst mixture to hide a fault in."""
    rng, closest = np.random.default_rng(3), np.zeros(3)
    for _ in range(draws):
        n, k = rng.integers(2, 11), rng.integers(2, 6)
        laws = rng.dirichlet(np.full(k, rng.choice([0.02, 0.3, 5])), rng.choice([2, 3, n]))
        matrix = overlap(laws[np.append([0, 1], rng.integers(len(laws), size=n - 2))])
        values = np.clip(np.linalg.eigvalsh(matrix)[-2::-1] + 1e-12, 0, 1 - 1e-15)
        bounds = EigenvalueBounds(np.log1p(-values)[None], np.zeros(1), values.sum(keepdims=True), 1)
        found = np.concatenate(
            [bounds.spectral, bounds.series_between(n, n).values, bounds.truncated(n).values]
        )
        value = by_glynn(matrix)
        assert (value <= found + 1e-11).all()
        closest = np.maximum(closest, value / (found + 1e-9))
    assert (closest > 0.5).all()
