import numpy as np
import pytest

import permmix as pm
from benchmarks import structured
from permmix._matching import Matching
from permmix._matching.methods import saddlepoint


@pytest.mark.parametrize("count", [10**2, 10**6, 10**12])
def test_the_rounding_allowed_covers_a_change_in_the_order_of_the_columns(count):
    probs, counts = np.array([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]]), np.full(3, count)
    first, second = (
        saddlepoint.log_probability(saddlepoint.Normal(Matching(probs[np.ix_(order, order)], counts, counts)))
        for order in ([0, 1, 2], [1, 2, 0])
    )
    next_term = saddlepoint.Normal(Matching(probs, counts, counts)).next_term
    assert abs(first.value - second.value) <= first.error - next_term < 1e-12


@pytest.mark.parametrize("seed", range(30))
def test_the_error_allows_for_picks_that_flow_around_a_ring(seed):
    matrix, truth = structured.block_ring(np.random.default_rng(seed), largest=400)
    found = pm.log_permanent(matrix, rtol=0.3, rng=0)
    assert abs(found.value - truth) <= 3 * found.error + 1e-9


def test_a_long_ring_is_refused_and_the_same_band_cut_open_is_not():
    diagonals = np.ones((200, 9))
    with pytest.raises(ValueError, match="cannot do"):
        pm.log_permanent(structured.band_matrix(diagonals, cyclic=True), method="saddle")
    found = pm.log_permanent(structured.band_matrix(diagonals, cyclic=False), method="saddle")
    assert abs(found.value - structured.log_band_permanent(diagonals, cyclic=False)) < 3 * found.error


@pytest.mark.parametrize(("rings", "k", "count"), [(2, 3, 2), (4, 26, 18), (8, 22, 16), (12, 20, 14)])
def test_the_error_allows_for_several_rings(rings, k, count):
    matrix, truth = structured.rings_through_a_hub(rings, k, count)
    found = pm.log_permanent(matrix, rtol=0.5, rng=0)
    assert abs(found.value - truth) <= 3 * found.error + 1e-9
