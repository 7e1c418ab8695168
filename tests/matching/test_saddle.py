import numpy as np
import pytest

from permmix._matching import Matching
from permmix._matching.methods.saddlepoint import Normal, _edgeworth


@pytest.mark.parametrize("count", [10**2, 10**6, 10**12])
def test_the_rounding_allowed_covers_a_change_in_the_order_of_the_sums(count):
    probs, counts = np.array([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]]), np.full(3, count)
    found = [
        _edgeworth(Normal(Matching(probs[np.ix_(order, order)], counts, counts, False)))
        for order in ([0, 1, 2], [1, 2, 0])
    ]
    (first, allowed), (second, _) = found
    assert abs(first - second) <= 100 * allowed
    assert 0 < allowed < 1e-12 * abs(first)
