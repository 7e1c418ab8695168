import math

import numpy as np
import pytest

from permmix.bounds import permutation_bound
from sweeps.analysis import elbows
from sweeps.analysis.curves import Curve, curves
from sweeps.analysis.groups import by_family
from sweeps.analysis.transitions import Regimes, Transitions, witness_steps
from tests.sweeps.report.planted import Planted

SIZES = np.geomspace(0.01, 1000, 60)


def curve(lower, any_n=None, sizes=SIZES, n=10**9):
    return Curve(n, sizes, lower, lower, lower if any_n is None else any_n, np.full(len(sizes), 2.0))


@pytest.mark.parametrize("seed", range(40))
def test_planted_elbows_and_slopes_lie_within_their_errors(seed):
    rng = np.random.default_rng(seed)
    second = rng.uniform(1, 4)
    slopes = second + rng.choice([-0.6, 1, 2]), second, second * rng.uniform(0.1, 0.6)
    first = 10 ** rng.uniform(-2, 2)
    truth = Planted(first, slopes, 30 * first, rng.uniform(0.3, 1.2), rng.uniform(1, 4))
    count = rng.integers(30, 200)
    sizes = np.geomspace(first / 100, first * 1e5, count) * np.exp(rng.uniform(-4, 4, count) / count)
    (group,) = by_family(truth.grid(sizes))
    found = Transitions.of(group)
    for one in found.regimes:
        assert one.first.lower < first < one.first.upper
        assert one.first.size == pytest.approx(first, rel=0.05)
        assert one.second.lower <= truth.second(one.curve.n) <= one.second.upper
        assert one.second.lower <= one.second.size <= one.second.upper
        for (slope, error), true in zip(one.slopes[:2], slopes, strict=False):
            assert abs(slope - true) <= error + 1e-9 < 0.1
    third = found.regimes[-1].slopes[2]
    assert third.value == pytest.approx(slopes[2], abs=0.01)
    assert abs(found.exponent.value - truth.exponent) <= found.exponent.error


@pytest.mark.parametrize("count", [16, 46, 200])
@pytest.mark.parametrize("sharpness", [0.5, 0.75])
def test_the_errors_cover_slopes_that_settle_slowly(sharpness, count):
    truth, sizes = Planted(1.0, (4, 1, 0.5), sharpness=sharpness), np.geomspace(1e-4, 2500, count)
    found = Regimes(curve(truth.any_n(sizes), sizes=sizes))
    for (slope, error), true in zip(found.slopes[:2], truth.slopes, strict=False):
        assert abs(slope - true) <= error < 0.3


@pytest.mark.parametrize(
    "values",
    [
        SIZES**2,
        np.ones(len(SIZES)),
        np.zeros(len(SIZES)),
        np.full(len(SIZES), np.nan),
        SIZES**2 * np.exp(np.random.default_rng(0).normal(0, 0.005, len(SIZES))),
        np.exp(3 * np.log(SIZES) - 0.1 * np.log(SIZES) ** 2),
        SIZES * np.where(SIZES > 3, 2, 1),
    ],
    ids=["power", "constant", "zero", "failed", "noisy power", "bends throughout", "jumps"],
)
def test_a_curve_without_elbows_has_none(values):
    found = Regimes(curve(values))
    assert np.isnan([*found.first, *found.second, *found.slopes[2]]).all()


@pytest.mark.parametrize("sizes", [(0.01, 8), (6, 1000), (5, 9)])
def test_sizes_that_miss_a_plateau_give_no_first_elbow(sizes):
    for one in curves(Planted().grid(np.geomspace(*sizes, 40))):
        assert math.isnan(Regimes(one).first.size)


def test_a_curve_that_is_never_near_the_value_over_all_n_has_no_second_elbow():
    assert math.isnan(elbows.second_elbow(curve(SIZES / 2, SIZES)).size)


def test_a_dip_that_recovers_is_not_the_second_elbow():
    share = np.where(SIZES > 50, 0.5, np.where(np.abs(SIZES - 1) < 0.5, 0.8, 1))
    found = elbows.second_elbow(curve(SIZES * share, SIZES))
    assert found.lower < 50 < found.upper


def test_a_curve_that_grazes_the_level_is_left_out_of_the_fit():
    class Grazes(Planted):
        def lower(self, sizes, ns):
            return np.where(
                ns == 10, self.any_n(sizes) * (0.9 - 1e-3 * np.log(sizes)), super().lower(sizes, ns)
            )

    found = Transitions.of(*by_family(Grazes().grid(np.geomspace(0.1, 1e4, 300))))
    assert found.regimes[0].second.size == pytest.approx(1, rel=0.01)
    assert found.exponent.value == pytest.approx(Grazes().exponent, abs=0.01)


def test_a_failed_point_widens_the_interval():
    truth, table = Planted(), Planted().grid(ns=[1000])
    whole = elbows.second_elbow(*curves(table))
    holed = elbows.second_elbow(*curves(truth.fail(table, table["size"].to_numpy() == whole.upper)))
    assert holed.lower == whole.lower < truth.second(1000) < whole.upper < holed.upper


@pytest.mark.parametrize("count", [20, 46, 400])
def test_local_exponents_lie_within_their_errors(count):
    sizes = np.geomspace(0.01, 1000, count) * np.exp(np.random.default_rng(0).uniform(-3, 3, count) / count)
    at, slopes, errors = elbows.local_exponents(curve(sizes**2 * np.exp(np.sin(np.log(sizes))), sizes=sizes))
    assert len(at) > 0.85 * count
    assert (np.abs(slopes - 2 - np.cos(np.log(at))) <= errors).all()
    assert errors.max() < 20 / min(count, 100)


def test_the_third_slope_is_a_staircases_mean_and_ignores_the_ceiling():
    sizes = np.geomspace(1, 1e6, 200)
    stairs = np.minimum(np.ceil(np.sqrt(sizes)), permutation_bound(100))
    slope, error = elbows.third_slope(curve(stairs, sizes, sizes, n=100))
    assert abs(slope - 0.5) < error < 0.1


def test_steps_enclose_each_atom_gained():
    truth = Planted()
    steps = witness_steps(*curves(truth.grid(np.geomspace(1, 1e4, 300), ns=[100])))
    assert steps["atoms_after"].tolist() == list(range(3, 12))
    planted_at = truth.corner(100) * np.arange(1, 10)
    assert ((steps["size_lower"] < planted_at) & (planted_at <= steps["size_upper"])).all()
