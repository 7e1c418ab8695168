import numpy as np
import pytest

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
