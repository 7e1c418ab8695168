"""The pivot bound, the bound for bounded hazard, and their constants (steps 22 to 26 and 34)."""

import itertools
import math

import numpy as np
import pytest
from mpmath import iv

from permmix.bounds import pivots

INTERVAL_HALF = iv.mpf(1) / 2


def excess(u, piece):
    """e(1/u) for u from `piece` to `piece` + 1, in interval arithmetic. It rises until u = piece + ½."""
    return 1 + iv.log(piece / u) + (piece - INTERVAL_HALF) * iv.log(1 - 1 / u)


def peak(piece):
    return excess(piece + INTERVAL_HALF, piece)


def log_g(d):
    return (
        max(math.log((count + 1) * d * (1 - d) ** count) for count in range(int(2 / d) + 1)) if d < 1 else 0.0
    )


def permanent(matrix):
    rows = np.arange(len(matrix))
    return matrix[rows, list(itertools.permutations(rows))].prod(axis=1).sum()


def diagonals(matrix):
    """The d of each pivot 1 − d of I − A, with the smallest first."""
    while len(matrix):
        a = matrix.diagonal().argmin()
        d, rest = matrix[a, a], np.arange(len(matrix)) != a
        yield d
        matrix = matrix[np.ix_(rest, rest)] + np.outer(matrix[rest, a], matrix[a, rest]) / max(1 - d, 1e-300)


def test_the_excess_has_the_pieces_and_peaks_that_the_proof_gives():
    for u in np.random.default_rng(0).uniform(1, 30, 200).tolist():
        piece = int(u)
        defined = 1 + log_g(1 / u) + math.log(1 - 1 / u) / 2
        assert defined == pytest.approx(float(excess(iv.mpf(u), piece).mid), abs=1e-12)
        assert defined <= peak(piece).b
        assert peak(piece + 1).b < peak(piece).a < 1 / (6 * (4 * piece**2 - 1))
    assert peak(1).b < pivots.MAX_EXCESS


def test_the_running_maximum_of_the_excess_integrates_to_its_constant():
    total, last = 3 * peak(1) / 2, 20
    for piece in range(1, last):
        steps, following = max(400 // piece**2, 2), peak(piece + 1)
        for step in range(steps):  # e falls here, so left ends give an upper sum
            value = excess(piece + INTERVAL_HALF + iv.mpf(step) / (2 * steps), piece)
            total += iv.mpf(max(value.b, following.b)) / (2 * steps)
        total += following / 2
    total += peak(last) / 2 + 1 / (24 * (last + INTERVAL_HALF))  # Σ 1/(6(4N² − 1)) telescopes
    assert pivots.EXCESS_PER_TRACE - 0.001 < total.b < pivots.EXCESS_PER_TRACE


def test_the_potential_of_the_hazard_bound_covers_the_excess():
    a, c = iv.mpf("0.85"), iv.mpf("0.148")

    def weight(u):
        return (u - 1 + a) * (u + a)

    assert (peak(1) * weight(1 + INTERVAL_HALF)).b < c.a
    for step in range(100):
        left, right = (1 + INTERVAL_HALF + iv.mpf(at) / 200 for at in (step, step + 1))
        assert (excess(left, 1) * weight(right)).b < c.a
    assert (weight(iv.mpf(3)) / 90).b < c.a  # the bound on the second piece; later ones are smaller
    assert (INTERVAL_HALF + c / (4 * a)).b < pivots.HAZARD_SLOPE
    assert (1 - iv.log(2 * iv.pi) / 2 + c / (1 + a)).b < pivots.HAZARD_OFFSET


def test_the_leading_term_matches_its_definition_and_grows_with_n():
    shifts, ns = np.array([0.5, 1, 1.25, 7, 1e4]), range(2, 300)
    terms = np.array([pivots.leading_term(n, shifts) for n in ns])
    for n, row in zip(ns, terms, strict=True):
        t, psi = n / (n + shifts), math.lgamma(n + 1) + n - n * math.log(n)
        assert row == pytest.approx(-n * np.log(t) - psi - np.log(1 - t) / 2, abs=1e-10)
        assert terms[n - 2 :, 0].max() <= pivots.leading_term_at_half(n)
    assert (np.diff(terms[:, 1:], axis=0) > 0).all()


def test_no_random_matrix_breaks_the_pivot_bound_or_the_bound_on_its_excess():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n = rng.integers(1, 7)
        vectors = np.linalg.qr(rng.normal(size=(n, n)) + rng.choice([0, 5]))[0]
        values = np.clip(rng.random(n) ** rng.choice([0.1, 1, 8]), 0.01, 0.999)
        matrix = vectors * values @ vectors.T
        bound = sum(map(log_g, diagonals(matrix)))
        assert math.log(permanent(matrix)) <= bound + 1e-12
        assert n + bound + np.log1p(-values).sum() / 2 <= pivots.total_excess(values.sum(), n)


def test_the_pivot_bound_is_an_equality_for_identical_items():
    assert sum(map(log_g, diagonals(np.full((9, 9), 1 / 9)))) == pytest.approx(
        math.log(math.factorial(9) / 9**9)
    )


def test_bounded_hazard_bounds_the_likelihood_ratio_at_every_point():
    rng = np.random.default_rng(1)
    for _ in range(200):
        n, length = rng.integers(2, 7), rng.choice([0.5, 3, 8])
        rates = length * np.clip(rng.uniform(-0.5, 1.5, n), 1e-9, 1)
        masses = np.exp(-rates) * rates ** rng.poisson(rates)[:, None]
        ratio = permanent(masses) / math.factorial(n) / masses.mean(axis=1).prod()
        assert math.log(ratio) <= pivots.HAZARD_SLOPE * length + pivots.HAZARD_OFFSET


def test_the_constant_of_the_papers_conjecture_is_under_36():
    assert (2 * math.gamma(1.25)) ** 2 * math.sqrt(128 / 9) * math.sqrt(8) < 36
    rng = np.random.default_rng(2)
    for n in (3, 8, 40, 200):
        for z in (rng.normal(size=n) + 1j * rng.normal(size=n), (-1.0) ** np.arange(n), np.eye(n)[0]):
            centred = (z - z.mean()) / z.std()
            assert all(abs(e) ** 2 <= 36 * math.comb(n, degree) for degree, e in enumerate(np.poly(centred)))
