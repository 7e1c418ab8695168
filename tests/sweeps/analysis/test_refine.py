import numpy as np
import pyarrow as pa
import pytest

from sweeps.analysis.curves import curves
from sweeps.analysis.refine import next_points
from sweeps.analysis.transitions import Regimes
from tests.sweeps.report.planted import Planted

LOW, HIGH = 0.1, 1e4


def refined(table, compute, tolerance=0.02):
    for _ in range(30):
        sizes, ns = next_points(table, tolerance)
        if not len(sizes):
            return table
        table = pa.concat_tables([table, compute(sizes, ns)])
    pytest.fail("refining never ends")


@pytest.mark.parametrize("start", [2, 8, 46])
def test_the_second_elbow_is_enclosed_to_2_percent_with_a_fifth_of_an_even_grid(start):
    truth = Planted()
    table = refined(truth.grid(np.geomspace(LOW, HIGH, start)), truth.points)
    for curve in curves(table):
        found = Regimes(curve)
        assert found.second.lower <= truth.second(curve.n) <= found.second.upper <= 1.02 * found.second.lower
        assert found.first.lower <= truth.first <= found.first.upper
        assert found.first.size == pytest.approx(truth.first, rel=0.02)
        assert len(curve.sizes) <= np.log(HIGH / LOW) / np.log(1.02) / 5
        between = np.geomspace(LOW, HIGH, 2000)
        joined = np.interp(np.log(between), np.log(curve.sizes), np.log(curve.lower))
        assert np.abs(joined - np.log(truth.lower(between, curve.n))).max() < 0.04
    assert len(table) == sum(len(curve.sizes) for curve in curves(table))


def test_a_straight_line_needs_nothing():
    assert not len(next_points(Planted(slopes=(2, 2, 2)).grid(), 0.02)[0])


def test_neither_order_nor_repeats_change_the_points():
    table = Planted().grid()
    twice = pa.concat_tables([table, Planted().grid(seed=1)])
    shuffled = twice.take(np.random.default_rng(0).permutation(len(twice)))
    assert len(next_points(table, 0.02)[0])
    np.testing.assert_array_equal(next_points(shuffled, 0.02), next_points(table, 0.02))


def test_a_point_that_failed_is_not_asked_for_again():
    truth = Planted()
    table = truth.grid()
    failing = refined(table, lambda sizes, ns: truth.fail(truth.points(sizes, ns), np.ones(len(ns), bool)))
    assert len(failing) == len(table) + len(next_points(table, 0.02)[0])


def test_a_jump_is_not_halved_for_ever():
    class Jumps(Planted):
        def lower(self, sizes, ns):
            return self.any_n(sizes) * np.where(sizes < 50, 1, 0.5)

    (curve,) = curves(refined(Jumps().grid(ns=[10]), Jumps().points))
    assert np.diff(np.log(curve.sizes)).min() > 0.0099


def test_a_table_with_nothing_to_refine_gives_no_points():
    table = Planted().grid()
    for form in (table.slice(0, 0), table.slice(0, 1), table.drop(["worst_lower"])):
        sizes, ns = next_points(form, 0.02)
        assert (sizes.tolist(), ns.tolist(), ns.dtype) == ([], [], np.int64)
