"""Exact inversion of the characteristic function: few columns, any number of picks."""

import numpy as np
from numpy.typing import NDArray

from permmix._matching.methods.fourier_nodes import Lattice, lattice
from permmix._matching.problem import EPS, Marginals, Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints
from permmix.results import Estimate

Complexes = NDArray[np.complex128]

_DEPTH = 34.0
_MAX_POINTS = 4e6
_FEW = 12  # a row with more repeats is raised to its power through logs
_FLOOR = 1e-30  # stands in for a factor of exactly 0, which the table must divide out again


def value(problem: Matching, budget: float) -> Estimate[float] | None:
    if (points := _points(problem, budget)) is None:
        return None
    terms, error = _terms(problem, points)
    return Estimate(float(np.log(terms.real.sum())), error, "fourier", "exact")


def table(problem: Matching, budget: float) -> Marginals | None:
    if (points := _points(problem, budget / 3)) is None:
        return None
    terms, error = _terms(problem, points)
    terms /= terms.real.sum()
    result = _divide_out(problem.probs, *_waves(points), terms.real.copy(), terms.imag.copy())
    result = np.maximum(result, 0) / result.sum(axis=1, keepdims=True)
    return Marginals(lambda _: result, error * problem.probs, "fourier", "exact")


@kernel
def log_factor(probs: Floats, angles: Floats) -> Complexes:
    """log Σ_a probs[a] exp(i angles[a]) at each point, to relative accuracy near 0."""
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


def _points(problem: Matching, budget: float) -> Lattice | None:
    rows, k = problem.probs.shape
    many = problem.repeats > _FEW
    cost = 150 * k + many.sum() * (20 * k + 40) + 0.25 * (rows * k + 2 * problem.repeats[~many].sum())
    # No deeper than the rounding of a long product.
    depth = min(_DEPTH, 3 - np.log(EPS * (1 + problem.repeats[~many].sum())))
    return lattice(problem.coupling, problem.totals, depth, min(budget / cost, _MAX_POINTS))


def _waves(points: Lattice) -> tuple[Floats, Floats]:
    angles = points.angles()
    return np.cos(angles), np.sin(angles)


def _terms(problem: Matching, points: Lattice) -> tuple[Complexes, float]:
    """The weighted integrand at each point, and the relative error of its sum."""
    many = problem.repeats > _FEW
    unplaced = problem.totals - problem.repeats[many] @ np.eye(len(problem.totals))[problem.anchors[many]]
    unplaced[0] -= unplaced.sum()  # the few are multiplied relative to column 0
    exponent = -1j * points.phases(unplaced)
    for i in np.flatnonzero(many):
        exponent += problem.repeats[i] * log_factor(problem.probs[i], points.angles(problem.anchors[i]))
    few = np.where(many, 0, problem.repeats)
    real, imaginary = _multiply(problem.probs, few, *_waves(points))
    terms = points.weights * np.exp(exponent) * (real + 1j * imaginary)
    rounding = EPS * (16 * len(problem.totals) + few.sum() + np.sqrt(problem.coupling.max()) / 4)
    return terms, float(rounding * np.abs(terms).sum() / terms.real.sum())


@kernel(fastmath={"contract"}, inline="always")
def _factor(probs: Floats, cos: Floats, sin: Floats, x: Floats, y: Floats) -> None:
    x[:] = 0.0
    y[:] = 0.0
    for a in range(len(probs)):
        weight, c, s = probs[a], cos[a], sin[a]
        for p in range(len(x)):
            x[p] += weight * c[p]
            y[p] += weight * s[p]


@kernel(fastmath={"contract"})
def _multiply(probs: Floats, repeats: Ints, cos: Floats, sin: Floats) -> tuple[Floats, Floats]:
    size = cos.shape[1]
    real, imaginary, x, y = np.ones(size), np.zeros(size), np.empty(size), np.empty(size)
    for i in range(len(probs)):
        if repeats[i]:
            _factor(probs[i], cos, sin, x, y)
        for _ in range(repeats[i]):
            for p in range(size):
                u = x[p] if abs(x[p]) > _FLOOR else _FLOOR
                real[p], imaginary[p] = real[p] * u - imaginary[p] * y[p], real[p] * y[p] + imaginary[p] * u
    return real, imaginary


@kernel(fastmath={"contract", "reassoc"}, error_model="numpy")
def _divide_out(probs: Floats, cos: Floats, sin: Floats, real: Floats, imaginary: Floats) -> Floats:
    """Σ over points of the integrand, with one copy of each row's factor replaced by one of its terms."""
    result, x, y = np.empty_like(probs), np.empty(len(real)), np.empty(len(real))
    for i in range(len(probs)):
        _factor(probs[i], cos, sin, x, y)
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
