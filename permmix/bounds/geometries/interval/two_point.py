"""The best counts for a mixture of an interval's two ends."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from permmix._numerics.types import Floats
from permmix.bounds.geometries.interval.line import Line
from permmix.mixture import MAX_N, Mixture

Score = Callable[[Floats, Floats, Floats], Floats]

# Search heuristics.
_COUNT_GRID = np.unique(np.concatenate([np.arange(1.0, 7), np.round(8 * 3.0 ** np.arange(27))]))
_NEIGHBOURS = np.stack(np.meshgrid(np.arange(-2.0, 3), np.arange(-2.0, 3))).reshape(2, -1)
SHORT_INTERVAL = 0.1  # below this natural length, rough flows cannot tell one pair of counts from another


def ends(line: Line, counts: Floats | tuple[int, int]) -> Mixture:
    return Mixture(line.space.family, [line.space.low, line.space.high], counts)


def best_pair(line: Line, n: int, score: Score) -> Mixture:
    """Maximise score(log-flows, low counts, high counts) over at most n items: a grid, then a zoom."""

    def best_of(counts: Floats) -> tuple[Floats, float]:
        counts = np.maximum(np.round(counts), 1)
        light = np.minimum(counts.min(axis=0), n // 2)
        heavy = np.minimum(counts.max(axis=0), n - light)
        low, high = np.where(counts[0] >= counts[1], [heavy, light], [light, heavy])
        zeros = np.zeros(len(low))
        scores = score(line.flows(zeros, zeros + line.length, low, high)[0], low, high)
        at = int(scores.argmax())
        return np.array([low[at], high[at]]), float(scores[at])

    count_grid = _COUNT_GRID[3 * n > _COUNT_GRID]
    counts, value = best_of(np.stack(np.meshgrid(count_grid, count_grid)).reshape(2, -1))
    step = 0.4
    for _ in range(40):
        found, better = best_of(counts[:, None] + _NEIGHBOURS * np.maximum(step * counts[:, None], 1))
        if better > value + 1e-9 * abs(value):
            counts, value = found, better
        elif (step := step / 3) < 1e-3:
            break
    return ends(line, counts)


def best_single_outlier(line: Line, n: int, value: Callable[[Mixture], float]) -> Mixture:
    """Maximise an exact `value` over one item at one end and up to n − 1 at the other."""
    found = [_best_outlier_at(side, line, n, value) for side in line.outlier_sides]
    return max(found, key=lambda entry: entry[0])[1]


def _best_outlier_at(
    side: int, line: Line, n: int, value: Callable[[Mixture], float]
) -> tuple[float, Mixture]:
    def mixture(i: int) -> Mixture:
        return ends(line, (count_grid[i], 1) if side else (1, count_grid[i]))

    count_grid = np.unique(np.minimum(np.round(1.15 ** np.arange(216)), n - 1)).astype(np.int64).tolist()
    at = lru_cache(maxsize=None)(lambda i: value(mixture(i)))
    # Bisect for the peak. At large counts the values may be level to rounding, which counts as past it.
    left, right = 0, len(count_grid) - 1
    while left < right:
        middle = (left + right) // 2
        left, right = (middle + 1, right) if at(middle + 1) > at(middle) * (1 + 1e-9) else (left, middle)
    peak = max((0, len(count_grid) - 1, left), key=at)
    return at(peak), mixture(peak)


def min_gap_pair(line: Line) -> Mixture:
    """The proportions with the least gap 1 − λ₂ = F (1/h + 1/H)."""
    return best_pair(line, MAX_N, lambda log_flows, low, high: -log_flows - np.log(1 / low + 1 / high))
