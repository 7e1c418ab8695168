"""The test of a rate beside its rivals, on planted curves and on real brackets."""

from itertools import product

import numpy as np
import pytest

import permmix as pm
from sweeps.experiments.paper import growth
from sweeps.experiments.paper.growth import Path, judge
from sweeps.experiments.paper.verdicts import CONSISTENT, NOT_SUPPORTED, OUT_OF_REACH, SUPPORTED

X = np.geomspace(2, 256, 15)


def verdict(lower, upper, rate, x=X):
    return judge(Path("μ", x, lower, upper, rate, rate))


@pytest.mark.parametrize(
    ("lower", "upper", "word"),
    [
        (X**2 / 4, 2 * X**2 + X, SUPPORTED),
        (X**3 / 100, X**3, NOT_SUPPORTED),
        (X, 3 * X, NOT_SUPPORTED),
        (X**2 * np.log(X), 2 * X**2 * np.log(X), CONSISTENT),
        (X, X**2, CONSISTENT),
        (X**2, X**3, CONSISTENT),
        (X**2.5, 100 * X**2, CONSISTENT),  # a lower end that is still catching up
        (X**2 / np.exp(np.sin(np.log(X) * 2) + 1), 2 * X**2, CONSISTENT),
        (np.full(len(X), np.nan), X**2, OUT_OF_REACH),
        (X**2, np.where(X < 200, X**2, np.nan), OUT_OF_REACH),
    ],
)
def test_a_bracket_supports_or_refutes_a_rate_only_with_the_end_that_can(lower, upper, word):
    found = verdict(lower, upper, X**2)
    assert found.word == word
    assert bool(found.reason) == (word != SUPPORTED)


def test_the_rivals_that_are_not_excluded_are_named():
    assert verdict(X**2, X**3, X**2).reason == "cannot exclude rate × μ^(1/4), rate × log μ"
    assert verdict(X, X**2, X**2).reason == "cannot exclude rate / μ^(1/4), rate / log μ"
    far = 1e6 * X  # out here a logarithm grows much more slowly than a quarter power
    assert verdict(far, far * np.log(far), far, far).reason == "cannot exclude rate × log μ"


def test_a_claim_must_hold_along_every_path():
    right, loose, wrong = (
        Path("μ", X, X, X, X, X),
        Path("m", X, X, X**2, X, X),
        Path("n", X, X**2, X**2, X, X),
    )
    assert str(judge(right, loose)) == "consistent: cannot exclude rate × m^(1/4), rate × log m"
    assert str(judge(right, loose, wrong)) == "not supported: the data favour rate × n^(1/4), rate × log n"


def test_an_upper_rate_that_no_design_reaches_is_not_refuted():
    assert judge(Path("μ", X, X, None, above=X**2)).word == CONSISTENT
    assert judge(Path("μ", X, X, None, below=X**2)).word == CONSISTENT
    assert judge(Path("μ", X, X, 2 * X, above=X**2)).word == SUPPORTED
    assert judge(Path("μ", X, X**3, None, above=X**2)).word == NOT_SUPPORTED


def test_the_values_errors_can_leave_a_rival_standing():
    words = [judge(Path("μ", X, X, None, below=X, errors=share * X)).word for share in (0.01, 0.3)]
    assert words == [SUPPORTED, CONSISTENT]


@pytest.mark.parametrize(("count", "first"), [(15, 7), (10, 5), (6, 2), (4, 0), (3, 0)])
def test_the_range_is_the_last_half_of_the_points_but_at_least_four(count, first):
    assert growth.tested_points(X[:count]).tolist() == list(range(first, count))


def test_no_rival_is_supported_and_no_true_rate_refuted_beside_a_lower_order_term():
    words = []
    for span, weight, decay in product((2, 4, 10, 100), (-0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5), (0.5, 1, 2)):
        x = np.geomspace(10 / span, 10 * span, 13)
        truth = x**2 * (1 + weight * (10 / x) ** decay)  # the tested range starts at 10
        words.append(verdict(truth, truth, x**2, x).word)
        for factor, sign in product((x**0.25, np.log(np.maximum(x, 2))), (-1, 1)):
            assert verdict(truth, truth, x**2 * factor**sign, x).word != SUPPORTED
    assert set(words) == {SUPPORTED, CONSISTENT}


def brackets(space_of, sizes):
    """Both ends at the sizes that are tested. The others are not read, and are left as NaN to save time."""
    ends = np.full((2, len(sizes)), np.nan)
    for point in growth.tested_points(sizes):
        worst = pm.worst_case(space_of(sizes[point]))
        ends[:, point] = worst.lower, worst.upper
    return ends


def test_only_the_true_rate_is_supported_for_normal_means():
    mu = 0.01 * 2 ** (np.arange(20, 43) / 3)  # the sizes of experiment=paper from 1 on
    lower, upper = brackets(lambda size: pm.Interval(pm.Gaussian(), -size, size), mu)
    assert verdict(lower, upper, mu**2, mu).word == SUPPORTED
    for wrong in (mu**1.7, mu**2.4, mu**2 * np.log(mu)):
        assert verdict(lower, upper, wrong, mu).word in (CONSISTENT, NOT_SUPPORTED)


def test_too_high_a_power_is_not_supported_for_the_ball_in_three_dimensions():
    mu = np.geomspace(3, 48, 9)  # the sizes of experiment=paper
    lower, upper = brackets(lambda size: pm.Ball(3, size), mu)
    assert verdict(lower, upper, mu**3.2, mu).word in (CONSISTENT, NOT_SUPPORTED)
