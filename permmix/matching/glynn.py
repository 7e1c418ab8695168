"""Glynn's formula: the value of any dense matching of up to 36 picks."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import lgamma, log, sqrt

import numpy as np
from numba import get_num_threads, njit

from permmix.matching.problem import EPS, Matching
from permmix.results import Estimate, Floats, Ints

MAX_N = 36
_LANE_ROWS = 7  # their sign patterns are tabulated, and run side by side in vector registers
_GROUP = 5  # columns multiplied in one pass
_PER_TASK = 1 << 14  # patterns of the other rows; fixed, so that the sum does not depend on the threads


def value(problem: Matching, budget: float) -> Estimate[float] | None:
    n = problem.n
    if n > MAX_N or 0.03 * n * 2.0**n > budget:
        return None
    rows, lanes = _tabulate(problem.probs, problem.repeats, problem.totals)
    patterns = 1 << (len(rows) - 1)
    size = min(max(patterns // 2, 1), _PER_TASK)
    starts = range(0, patterns, size)
    threads = get_num_threads() if n >= 19 else 1
    run = _pool(threads, os.getpid()).map if threads > 1 else map
    total, magnitude = np.sum(list(run(lambda start: _sum(rows, lanes, start, start + size), starts)), axis=0)
    if not total > 0:
        return None
    log_total = (
        log(total) - (n - 1) * log(2) + sum(h * log(h) - lgamma(h + 1) for h in problem.totals.tolist())
    )
    return Estimate(log_total, EPS * (4 * n + 2 * sqrt(n) * magnitude / total), "glynn", "exact")


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads)


@njit(cache=True)
def _tabulate(probs: Floats, repeats: Ints, totals: Ints) -> tuple[Floats, Floats]:
    """The doubly stochastic matrix's leading rows, and the signed column sums of its last ones.

    The sums come columns by lanes, with even patterns in the first half of the lanes. Padding columns are 1.
    """
    n = totals.sum()
    matrix = np.zeros((n, max(-(-n // _GROUP), 2) * _GROUP))
    i = 0
    for row in range(len(repeats)):
        for _ in range(repeats[row]):
            j = 0
            for a in range(len(totals)):
                for _ in range(totals[a]):
                    matrix[i, j] = probs[row, a] / totals[a]
                    j += 1
            i += 1
    matrix[0, n:] = 1.0
    low = min(_LANE_ROWS, n - 1)
    lanes = np.zeros((matrix.shape[1], 1 << low))
    for lane in range(1 << low):
        odd = lane >> (low - 1)
        for bit in range(low):
            minus = (lane >> bit) & 1 if bit < low - 1 else odd
            odd ^= minus
            for j in range(n):
                lanes[j, lane] += (1 - 2 * minus) * matrix[n - 1 - bit, j]
    return matrix[: n - low].copy(), lanes


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _sum(rows: Floats, lanes: Floats, start: int, stop: int) -> tuple[float, float]:
    """Glynn's terms for these sign patterns of `rows`, summed with their signs and without."""
    high, width = rows.shape
    size = lanes.shape[1]
    # Level i holds the sum of rows 0..i. Redoing only the levels that change lets no rounding build up.
    levels, parity, last = rows.copy(), np.zeros(high, np.int64), high - 1
    signs, products = np.ones(size), np.empty(size)
    for p in range(size // 2, size):
        signs[p] = -1.0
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


@njit(cache=True, fastmath={"reassoc", "contract"}, inline="always")
def _group(levels: Floats, level: int, lanes: Floats, first: int, lane: int) -> float:
    product = 1.0
    for step in range(_GROUP):
        j = np.uint64(first + step)  # unsigned indices need no check for wrapping
        product *= levels[np.uint64(level), j] + lanes[j, np.uint64(lane)]
    return product
