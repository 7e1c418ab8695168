import numpy as np
import pytest

from sweeps.errors import SweepError
from sweeps.plan.axes import values
from sweeps.plan.grid import Grid


def test_spellings_of_one_number_are_one_point():
    grid = Grid.parse([1, 1.0, "1", 0.1 + 0.2, 0.3], [1e6, 1_000_000, "1e6", 10**13 - 1])
    assert grid.sizes.tolist() == [0.3, 1.0]
    assert grid.ns.tolist() == [10**6, 10**13 - 1]


def test_ranges_hit_round_values_and_mix_with_lists():
    grid = Grid.parse(["lin:0.1:0.5:5", 7], "log:10:1e13:13")
    assert grid.sizes.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 7]
    assert grid.ns.tolist() == [10**k for k in range(1, 14)]


def test_a_range_in_a_familys_setting_is_the_list_that_one_would_type():
    found = values("family.df", ["lin:1:2:3", "log:1:100:3", "linear"], object)
    assert repr(found) == "[1, 1.5, 2, 10, 100, 'linear']"


def test_a_finer_range_contains_the_coarser_one():
    coarse, fine = Grid.parse("log:0.01:2500:46", 2), Grid.parse("log:0.01:2500:91", 2)
    assert fine.sizes[::2].tolist() == coarse.sizes.tolist()


def test_locate_inverts_at_and_rejects_strangers():
    rng = np.random.default_rng(0)
    grid = Grid.parse(rng.random(30).tolist(), rng.integers(2, 10**12, 7).tolist())
    points = rng.permutation(len(grid))
    sizes, ns = grid.at(points)
    assert (grid.locate(sizes, ns) == points).all()
    assert (grid.locate(sizes * 1.0000001, ns) == -1).all()
    assert (grid.locate(sizes, ns + 1) == -1).all()


@pytest.mark.parametrize(
    "size", [-1, 0, [], "nan", float("inf"), True, None, [[1]], "1:30:5", "log:0:1:5", "lin:1:2:1"]
)
def test_bad_sizes_are_refused_by_name(size):
    with pytest.raises(SweepError, match=r"grid\.size"):
        Grid.parse(size, 10)


@pytest.mark.parametrize("n", [1, 2.5, [], 1e16, "ten", "log:2:10:0", "lin:2:10:1e9"])
def test_bad_ns_are_refused_by_name(n):
    with pytest.raises(SweepError, match=r"grid\.n"):
        Grid.parse(1, n)


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(SweepError, match="limit"):
        Grid.parse("lin:1:2:3000", "lin:2:3001:3000")


def test_extra_points_fall_into_order_and_form_no_product():
    grid = Grid.parse([1, 2], [10, 100]).adding([1.5, 0.1 + 0.2, 2, 1.5], [10, 50, 100, 10])
    sizes, ns = grid.at(np.arange(len(grid)))
    assert list(zip(sizes, ns, strict=True)) == [(0.3, 50), (1, 10), (1, 100), (1.5, 10), (2, 10), (2, 100)]
    assert grid.locate(np.array([1.5, 1.5, 1]), np.array([10, 100, 50])).tolist() == [3, -1, -1]
