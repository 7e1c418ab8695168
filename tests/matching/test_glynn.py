import math

import numpy as np
import pytest

from permmix._matching.methods.glynn import dense_log_permanent


def test_the_short_cut_takes_a_badly_scaled_dense_matrix():
    """If it declined, the general route would give the same value, and only the speed would be lost."""
    rows, columns = np.exp(np.random.default_rng(0).normal(0, 5, (2, 8)))
    found = dense_log_permanent((1 + np.eye(8)) * np.outer(rows, columns))
    arrangements = sum(math.perm(8, k) for k in range(9))
    assert found.value == pytest.approx(math.log(arrangements) + np.log(rows * columns).sum(), abs=1e-11)
