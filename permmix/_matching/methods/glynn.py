"""Glynn's formula: Perm A is the mean of Π_i δ_i · Π_j Σ_i δ_i A_ij over all signs δ with δ_1 = 1.

Use it for any dense problem of up to 36 picks. It gives no marginals.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import fsum, lgamma, log, sqrt

import numba
import numpy as np

from permmix._matching.problem import EPS, Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints
from permmix.results import Estimate

_MAX_PICKS = 36  # a limit on time: each further pick doubles it

# Cost model.
_TERM_COST = 0.03  # for each column of each pattern of signs
_LANE_ROWS = 7  # their patterns are tabulated, and run side by side in vector registers
_GROUP = 5  # columns multiplied in one pass
_MIN_THREADED_PICKS = 22  # with fewer, starting threads costs more than it saves
# The other rows' patterns are summed in tasks that depend on n alone, so the threads change no digit.
_MIN_TASKS, _MAX_TASK_PATTERNS = 8, 2**15

_CHUNK_PATTERNS = 256  # error allowance: summing in chunks keeps rounding errors from building up
_BALANCED = 0.01  # error allowance: under 1/n, so that a matrix this well balanced has a perfect matching
_SCALINGS = 30  # search heuristic: Sinkhorn steps before the short cut gives up


def log_probability(problem: Matching, budget: float) -> Estimate[float] | None:
    """Apply the formula to the doubly stochastic matrix with a row and a column for each pick."""
    if not affordable(problem.n, budget):
        return None
    totals = problem.totals
    matrix = np.repeat(np.repeat(problem.probs / totals, problem.repeats, axis=0), totals, axis=1)
    return _log_permanent(matrix, sum(h * log(h) - lgamma(h + 1) for h in totals.tolist()), 0.0)


def dense_log_permanent(matrix: Floats) -> Estimate[float] | None:
    """Take a short cut for a square matrix. Gives None if rows or columns repeat, or it balances slowly."""
    balanced, log_scale, size = _balance(matrix)
    return _log_permanent(balanced, log_scale, 2 * EPS * size) if size else None


def affordable(n: int, budget: float) -> bool:
    """Say whether the formula can do n picks within the budget."""
    return n <= _MAX_PICKS and _TERM_COST * n * 2.0**n <= budget


def _log_permanent(matrix: Floats, offset: float, rounding: float) -> Estimate[float] | None:
    """Compute the log-permanent plus `offset`, whose own error is `rounding`."""
    n = len(matrix)
    rows, lanes, signs = _tabulate(matrix)
    patterns = 1 << (len(rows) - 1)
    if n < _MIN_THREADED_PICKS:
        total, magnitude = _sum_task(rows, lanes, signs, patterns, 0)
    else:
        size = min(patterns // _MIN_TASKS, _MAX_TASK_PATTERNS)
        # Numba's own thread pools are unsafe after a fork, and under concurrent callers.
        with ThreadPoolExecutor(_thread_count()) as pool:
            sums = list(pool.map(partial(_sum_task, rows, lanes, signs, size), range(0, patterns, size)))
        total, magnitude = map(fsum, zip(*sums, strict=True))
    if not total > 0:
        return None
    error = rounding + EPS * (4 * n + 2 * sqrt(n) * magnitude / total)
    return Estimate(log(total) - (n - 1) * log(2) + offset, error, "glynn", "exact")


def _thread_count() -> int:
    """Read Numba's thread count, without starting its thread pool if nothing else has."""
    try:
        numba.threading_layer()
    except ValueError:
        return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    return int(numba.get_num_threads())


@kernel(error_model="numpy")
def _balance(matrix: Floats) -> tuple[Floats, float, float]:
    """Scale a matrix to be nearly doubly stochastic, by Sinkhorn's steps.

    Returns it, the log of the factor taken out, and the total size of that log's terms, for the rounding
    error. That size is 0 if the short cut does not apply.
    """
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
    """Tabulate every pattern of signs of the last rows, one in each lane of a vector.

    Returns the other rows, the signed column sums (columns by lanes), and each lane's product of signs. The
    columns are padded to a multiple of `_GROUP` with ones whose sum is 1.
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
def _sum_task(rows: Floats, lanes: Floats, signs: Floats, size: int, start: int) -> tuple[float, float]:
    """Add up `_sum_chunk` over the `size` patterns from `start` on."""
    scratch = np.empty(rows.shape), np.zeros(len(rows), np.int64), np.empty(len(signs))
    total, magnitude, stop = 0.0, 0.0, start + size
    for first in range(start, stop, _CHUNK_PATTERNS):
        signed, unsigned = _sum_chunk(rows, lanes, signs, first, min(first + _CHUNK_PATTERNS, stop), scratch)
        total, magnitude = total + signed, magnitude + unsigned
    return total, magnitude


@kernel(fastmath={"reassoc", "contract"})
def _sum_chunk(
    rows: Floats, lanes: Floats, signs: Floats, start: int, stop: int, scratch: tuple[Floats, Ints, Floats]
) -> tuple[float, float]:
    """Sum Glynn's terms for these patterns of signs of `rows`, and sum their absolute values."""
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
    """Multiply the signed sums of one group of columns."""
    product = 1.0
    for step in range(_GROUP):
        j = np.uint64(first + step)  # unsigned indices need no check for wrapping
        product *= levels[np.uint64(level), j] + lanes[j, np.uint64(lane)]
    return product
