import numpy as np
import pytest

from permmix._numerics.laplacian import components, resistances


def test_resistances_and_pivots_agree_with_the_pseudo_inverse():
    weights = np.random.default_rng(0).random((9, 9))
    weights += weights.T
    laplacian = np.diag(weights.sum(axis=1)) - weights
    inverse = np.linalg.pinv(laplacian)
    found, pivots = resistances(weights)
    np.testing.assert_allclose(found, np.diag(inverse) + np.diag(inverse)[:, None] - 2 * inverse, atol=1e-13)
    assert pivots.prod() == pytest.approx(np.linalg.det(laplacian[1:, 1:]))


def test_strong_links_on_both_sides_of_a_weak_one_keep_their_digits():
    links = np.array([1e12, 3e11, 1e-9, 7e10, 1e12])
    weights = np.diag(links, 1) + np.diag(links, -1)
    np.testing.assert_allclose(np.diag(resistances(weights)[0], 1), 1 / links, rtol=1e-13)
    assert components(weights, 1e-6).tolist() == [0, 0, 0, 1, 1, 1]
