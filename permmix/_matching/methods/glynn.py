"""Glynn's formula: the value of any dense matching of up to 36 picks."""

from math import lgamma, log, sqrt

import numpy as np

from permmix._matching.methods.threads import offer, threads
from permmix._matching.problem import EPS, Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints
from permmix.results import Estimate

MAX_N = 36
_LANE_ROWS = 7  # their sign patterns are tabulated, and run side by side in vector registers
_GROUP = 5  # columns multiplied in one pass
# Patterns of the other rows are summed in chunks that depend on n alone, so the threads change no digit.
_SMALLEST_CHUNK, _LARGEST_CHUNK, _ROUND = 64, 1024, 256  # a round's chunks: Ctrl-C is heard in between
_THREADED_N = 18
_BALANCED, _SCALINGS = 0.01, 30  # under 1/n, so that a balanced matrix has a perfect matching


def value(problem: Matching, budget: float) -> Estimate[float] | None:
    if not affordable(problem.n, budget):
        return None
    totals = problem.totals
    matrix = np.repeat(np.repeat(problem.probs / totals, problem.repeats, axis=0), totals, axis=1)
    return _log_permanent(matrix, sum(h * log(h) - lgamma(h + 1) for h in totals.tolist()), 0.0)


def dense_log_permanent(matrix: Floats) -> Estimate[float] | None:
    """A short cut for a square matrix, or None unless its lines are distinct and it is easily balanced."""
    balanced, log_scale, size = _balance(matrix)
    return _log_permanent(balanced, log_scale, 2 * EPS * size) if size else None


def affordable(n: int, budget: float) -> bool:
    return n <= MAX_N and 0.03 * n * 2.0**n <= budget


def _log_permanent(matrix: Floats, offset: float, rounding: float) -> Estimate[float] | None:
    n, (rows, lanes, signs) = len(matrix), _tabulate(matrix)
    patterns, helpers = 1 << (len(rows) - 1), threads() - 1 if n >= _THREADED_N else 0
    size = min(max(patterns // _ROUND, _SMALLEST_CHUNK), _LARGEST_CHUNK, patterns)
    chunks, total, magnitude = min(patterns // size, _ROUND), 0.0, 0.0
    for start in range(0, patterns, chunks * size):
        job = rows, lanes, signs, start, size, np.zeros((chunks, 2)), np.zeros(1, np.int64)
        if _round.overloads:  # else a helper could hold Numba's compiler lock when the process forks
            offer(helpers, _round, *job, False)
        signed, unsigned = _round(*job, True)
        total, magnitude = total + signed, magnitude + unsigned
    if not total > 0:
        return None
    error = rounding + EPS * (4 * n + 2 * sqrt(n) * magnitude / total)
    return Estimate(log(total) - (n - 1) * log(2) + offset, error, "glynn", "exact")


@kernel(error_model="numpy")
def _balance(matrix: Floats) -> tuple[Floats, float, float]:
    """Nearly doubly stochastic; the log of the factor taken out; and the size of that log's terms, or 0."""
    n = len(matrix)
    result, rows, columns, sums = np.empty((n, n)), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        columns[i] = 1.0
        for j in range(n):
            if matrix[i, j] != 0 and not 1e-50 < matrix[i, j] < 1e50:
                return result, 0.0, 0.0
        for other in range(i):
            across, down = 0, 0
            while across < n and matrix[i, across] == matrix[other, across]:
                across += 1
            while down < n and matrix[down, i] == matrix[down, other]:
                down += 1
            if across == n or down == n:
                return result, 0.0, 0.0
    for _ in range(_SCALINGS):
        for j in range(n):
            sums[j] = 0.0
        for i in range(n):
            rows[i] = 0.0
            for j in range(n):
                rows[i] += matrix[i, j] * columns[j]
            scale = 1 / rows[i]
            for j in range(n):
                sums[j] += matrix[i, j] * scale
        even = 0
        for j in range(n):
            even += abs(sums[j] * columns[j] - 1) < _BALANCED
            columns[j] = 1 / sums[j]
        if even == n:
            log_scale, size = 0.0, 2.0 * n
            for i in range(n):
                term = np.log(rows[i] / columns[i])
                log_scale, size = log_scale + term, size + abs(term) + abs(log_scale) / 4
                for j in range(n):
                    result[i, j] = matrix[i, j] * columns[j] / rows[i]
            return result, log_scale, size
    return result, 0.0, 0.0


@kernel
def _tabulate(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The leading rows; the signed column sums of the last ones, columns by lanes; and each lane's sign.

    Padding columns are 1.
    """
    n = len(matrix)
    low, width = min(_LANE_ROWS, n - 1), max(-(-n // _GROUP), 2) * _GROUP
    rows, lanes, signs = np.zeros((n - low, width)), np.zeros((width, 1 << low)), np.empty(1 << low)
    for j in range(n, width):
        rows[0, j] = 1.0
    signs[0] = 1.0
    for bit in range(low):
        for lane in range(1 << bit):
            signs[lane + (1 << bit)] = -signs[lane]
    for j in range(n):
        for i in range(n - low):
            rows[i, j] = matrix[i, j]
        for bit in range(low):
            for lane in range(1 << bit):
                lanes[j, lane + (1 << bit)] = lanes[j, lane] - matrix[n - 1 - bit, j]
                lanes[j, lane] += matrix[n - 1 - bit, j]
    return rows, lanes, signs


@kernel(nogil=True)
def _round(
    rows: Floats, lanes: Floats, signs: Floats, start: int, size: int, sums: Floats, cursor: Ints, owner: bool
) -> tuple[float, float]:
    """`_sum` over chunks of `size` patterns. Only the owner's result counts.

    Threads share `sums` and `cursor` with no lock. That is safe because a chunk's sums come out the same
    whoever computes them, and the owner computes every one in which it still finds a 0.
    """
    scratch = np.empty(rows.shape), np.zeros(len(rows), np.int64), np.empty(len(signs))
    total, magnitude, collected = 0.0, 0.0, 0
    while collected < len(sums):
        chunk = cursor[0]
        collecting = collected > 0 or chunk >= len(sums)
        if not collecting:
            cursor[0] = chunk + 1
        elif owner:
            chunk = collected
        else:
            break
        signed, unsigned, first = sums[chunk, 0], sums[chunk, 1], start + chunk * size
        if signed == 0 or unsigned == 0:
            signed, unsigned = _sum(rows, lanes, signs, first, first + size, scratch)
            sums[chunk, 0], sums[chunk, 1] = signed, unsigned
        if collecting:
            total, magnitude, collected = total + signed, magnitude + unsigned, collected + 1
    return total, magnitude


@kernel(fastmath={"reassoc", "contract"})
def _sum(
    rows: Floats, lanes: Floats, signs: Floats, start: int, stop: int, scratch: tuple[Floats, Ints, Floats]
) -> tuple[float, float]:
    """Glynn's terms for these sign patterns of `rows`, summed with their signs and without."""
    high, width = rows.shape
    size, last = len(signs), high - 1
    # Level i holds the sum of rows 0..i. Redoing only the levels that change lets no rounding build up.
    levels, parity, products = scratch
    for j in range(width):
        levels[0, j] = rows[0, j]
    total, magnitude = 0.0, 0.0
    for pattern in range(start, stop):
        changed = last
        while changed > 1 and (pattern == start or not (pattern >> (last - changed)) & 1):
            changed -= 1
        for i in range(max(changed, 1), high):
            minus = (pattern >> (last - i)) & 1
            parity[i] = parity[i - 1] ^ minus
            for j in range(width):
                levels[i, j] = levels[i - 1, j] + (1 - 2 * minus) * rows[i, j]
        for p in range(size):
            products[p] = signs[p] * _group(levels, last, lanes, 0, p)
        for j in range(_GROUP, width - _GROUP, _GROUP):
            for p in range(size):
                products[p] *= _group(levels, last, lanes, j, p)
        signed = 0.0
        for p in range(size):
            term = products[p] * _group(levels, last, lanes, width - _GROUP, p)
            signed += term
            magnitude += abs(term)
        total += -signed if parity[last] else signed
    return total, magnitude


@kernel(fastmath={"reassoc", "contract"}, inline="always")
def _group(levels: Floats, level: int, lanes: Floats, first: int, lane: int) -> float:
    product = 1.0
    for step in range(_GROUP):
        j = np.uint64(first + step)  # unsigned indices need no check for wrapping
        product *= levels[np.uint64(level), j] + lanes[j, np.uint64(lane)]
    return product
