"""Exact Fourier inversion of the characteristic function of S.

Use it for few columns and any number of picks. The characteristic function is a product over the rows of
Σ_a probs[i, a] exp(i t_a). P(S = totals) is its weighted sum over the points of `fourier_nodes`.
"""

import numpy as np
from numpy.typing import NDArray

from permmix._matching.methods.fourier_nodes import Lattice, lattice
from permmix._matching.problem import EPS, Marginals, Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints
from permmix.results import Estimate

Complexes = NDArray[np.complex128]

_DEPTH = 34.0  # error allowance: terms under exp(−34) ≈ 2e-15 of the sum are left out
_MAX_POINTS = 4e6  # a limit on memory
_MAX_MULTIPLIED_REPEATS = 12  # cost model: a row with more repeats is raised to its power through logs
_FLOOR = 1e-30  # stands in for a factor of exactly 0, which the marginals must divide out again


def log_probability(problem: Matching, budget: float) -> Estimate[float] | None:
    """Sum the characteristic function over the lattice."""
    if (points := _affordable_lattice(problem, budget)) is None:
        return None
    terms, error = _terms(problem, points)
    return Estimate(float(np.log(terms.real.sum())), error, "fourier", "exact")


def marginals(problem: Matching, budget: float) -> Marginals | None:
    """Repeat that sum with one pick held fixed, which takes about three times the work."""
    if (points := _affordable_lattice(problem, budget / 3)) is None:
        return None
    terms, error = _terms(problem, points)
    terms /= terms.real.sum()
    result = _divide_out(problem.probs, *_cos_and_sin(points), terms.real.copy(), terms.imag.copy())
    result = np.maximum(result, 0) / result.sum(axis=1, keepdims=True)
    return Marginals(lambda _: result, error * problem.probs, "fourier", "exact")


@kernel
def log_factor(probs: Floats, angles: Floats) -> Complexes:
    """Compute log Σ_a probs[a] exp(i angles[a]) at each point, to relative accuracy near 0."""
    logs = np.empty(angles.shape[1], np.complex128)
    for p in range(len(logs)):
        x, y = 0.0, 0.0
        for a in range(len(probs)):
            if angles[a, p] != 0 and probs[a] > 0:
                half = angles[a, p] / 2
                sine = np.sin(half)
                x -= 2 * probs[a] * sine * sine
                y += 2 * probs[a] * sine * np.cos(half)
        size = np.log1p(x * (2 + x) + y * y) if x > -0.25 else np.log(max((1 + x) ** 2 + y * y, _FLOOR**2))
        logs[p] = complex(size / 2, np.arctan2(y, 1 + x))
    return logs


def _affordable_lattice(problem: Matching, budget: float) -> Lattice | None:
    rows, k = problem.probs.shape
    many = problem.repeats > _MAX_MULTIPLIED_REPEATS
    # Cost model, for one point: its sines and cosines, the rows taken through logs, and those multiplied.
    cost = 150 * k + many.sum() * (20 * k + 40) + 0.25 * (rows * k + 2 * problem.repeats[~many].sum())
    # No deeper than the rounding of a long product.
    depth = min(_DEPTH, 3 - np.log(EPS * (1 + problem.repeats[~many].sum())))
    return lattice(problem.coupling, problem.totals, depth, min(budget / cost, _MAX_POINTS))


def _cos_and_sin(points: Lattice) -> tuple[Floats, Floats]:
    angles = points.angles()
    return np.cos(angles), np.sin(angles)


def _terms(problem: Matching, points: Lattice) -> tuple[Complexes, float]:
    """Compute the weighted integrand at each point, and the relative error of its sum."""
    many = problem.repeats > _MAX_MULTIPLIED_REPEATS
    unplaced = problem.totals - problem.repeats[many] @ np.eye(len(problem.totals))[problem.anchors[many]]
    unplaced[0] -= unplaced.sum()  # The rows with few repeats are multiplied relative to column 0
    exponent = -1j * points.phases(unplaced)
    for i in np.flatnonzero(many):
        exponent += problem.repeats[i] * log_factor(problem.probs[i], points.angles(problem.anchors[i]))
    few = np.where(many, 0, problem.repeats)
    real, imaginary = _multiply(problem.probs, few, *_cos_and_sin(points))
    terms = points.weights * np.exp(exponent) * (real + 1j * imaginary)
    rounding = EPS * (16 * len(problem.totals) + few.sum() + np.sqrt(problem.coupling.max()) / 4)
    return terms, float(rounding * np.abs(terms).sum() / terms.real.sum())


@kernel(fastmath={"contract"}, inline="always")
def _row_factor(probs: Floats, cos: Floats, sin: Floats, x: Floats, y: Floats) -> None:
    """Write one row's factor at each point into x + iy."""
    x[:] = 0.0
    y[:] = 0.0
    for a in range(len(probs)):
        weight, c, s = probs[a], cos[a], sin[a]
        for p in range(len(x)):
            x[p] += weight * c[p]
            y[p] += weight * s[p]


@kernel(fastmath={"contract"})
def _multiply(probs: Floats, repeats: Ints, cos: Floats, sin: Floats) -> tuple[Floats, Floats]:
    """Multiply the rows' factors at each point, as real and imaginary parts."""
    size = cos.shape[1]
    real, imaginary, x, y = np.ones(size), np.zeros(size), np.empty(size), np.empty(size)
    for i in range(len(probs)):
        if repeats[i]:
            _row_factor(probs[i], cos, sin, x, y)
        for _ in range(repeats[i]):
            for p in range(size):
                u = x[p] if abs(x[p]) > _FLOOR else _FLOOR
                real[p], imaginary[p] = real[p] * u - imaginary[p] * y[p], real[p] * y[p] + imaginary[p] * u
    return real, imaginary


@kernel(fastmath={"contract", "reassoc"}, error_model="numpy")
def _divide_out(probs: Floats, cos: Floats, sin: Floats, real: Floats, imaginary: Floats) -> Floats:
    """Sum the integrand, with one copy of each row's factor replaced by one of its terms."""
    result, x, y = np.empty_like(probs), np.empty(len(real)), np.empty(len(real))
    for i in range(len(probs)):
        _row_factor(probs[i], cos, sin, x, y)
        for p in range(len(real)):
            u = x[p] if abs(x[p]) > _FLOOR else _FLOOR
            scale = 1 / (u * u + y[p] * y[p])
            x[p], y[p] = (
                (real[p] * u + imaginary[p] * y[p]) * scale,
                (imaginary[p] * u - real[p] * y[p]) * scale,
            )
        for a in range(probs.shape[1]):
            total, c, s = 0.0, cos[a], sin[a]
            for p in range(len(real)):
                total += x[p] * c[p] - y[p] * s[p]
            result[i, a] = probs[i, a] * total
    return result
