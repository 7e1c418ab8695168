"""The table by Markov chain Monte Carlo: two picks at a time offer to swap their columns."""

import numpy as np

from permmix.matching.problem import TINY, Matching, Table, kernel
from permmix.matching.schedule import arrange
from permmix.results import Floats, Ints

MAX_N = 10**6
_OFFER_COST = 15.0
_PAIRS_PER_PICK = 8


def table(problem: Matching, rng: np.random.Generator) -> Table | None:
    """A sweep is one offer per pick. Each draw is a new chain, from the sorted assignment."""
    if problem.n > MAX_N:
        return None
    columns, rows = arrange(problem)
    picks = np.repeat(rows, problem.repeats[rows])
    start = np.repeat(columns, problem.totals[columns])
    firsts = np.empty_like(rows)
    firsts[rows] = np.cumsum(problem.repeats[rows]) - problem.repeats[rows]
    probs = np.maximum(problem.probs, TINY)
    # A row's doubt about which side of a cut it is on, as a share of all the doubt there. So a cut that is
    # seldom crossed gets as many offers as one between near-duplicates.
    ordered = probs[:, columns]
    doubt = np.cumsum(ordered, axis=1)[:, :-1] * np.cumsum(ordered[:, ::-1], axis=1)[:, -2::-1]
    doubt /= problem.repeats @ doubt
    by_row = np.ascontiguousarray(np.cumsum(doubt, axis=1))
    by_cut = np.ascontiguousarray(np.cumsum(doubt * problem.repeats[:, None], axis=0).T)

    def draw(sweeps: int) -> Floats:
        count = min(max(_PAIRS_PER_PICK, sweeps // 32), 4 + 10**6 // problem.n) * problem.n + 512
        pairs = _pairs(picks, firsts, problem.repeats, by_row, by_cut, count, rng)
        visits = _chain(probs, picks, start.copy(), pairs, sweeps // 3 * problem.n, sweeps * problem.n, rng)
        return visits / visits.sum(axis=1, keepdims=True)

    return Table(draw, 0.0, "sampling", "sampled", _OFFER_COST * problem.n)


@kernel
def _pairs(
    picks: Ints,
    firsts: Ints,
    repeats: Ints,
    by_row: Floats,
    by_cut: Floats,
    count: int,
    rng: np.random.Generator,
) -> Ints:
    """Sorted neighbours, which can reach every assignment, and picks in doubt about the same cut."""
    n = len(picks)
    pairs = np.empty((count, 2), np.int64)
    for m in range(count):
        if m % 4 == 0:
            pairs[m, 0], pairs[m, 1] = m // 4 % n, (m // 4 + 1) % n
            continue
        if m % 2:
            pairs[m, 0] = (m // 2) % n
            cut = _choose(by_row[picks[pairs[m, 0]]], rng.random())
        else:
            cut = int(rng.random() * len(by_cut))
        for side in range(m % 2, 2):
            row = _choose(by_cut[cut], rng.random())
            pairs[m, side] = firsts[row] + int(rng.random() * repeats[row])
    return pairs


@kernel
def _choose(cumulative: Floats, uniform: float) -> int:
    low, high, mark = 0, len(cumulative) - 1, uniform * cumulative[-1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= mark else (low, middle)
    return low


@kernel(error_model="numpy")
def _chain(
    probs: Floats, picks: Ints, held: Ints, pairs: Ints, burn_in: int, offers: int, rng: np.random.Generator
) -> Floats:
    """Heat-bath swaps. Each offer records both outcomes by their odds, which is less noisy than the state."""
    visits, m = np.zeros_like(probs), 0
    for offer in range(offers):
        u, v = pairs[m, 0], pairs[m, 1]
        m = m + 1 if m + 1 < len(pairs) else 0
        i, j, a, b = picks[u], picks[v], held[u], held[v]
        swapped = probs[i, b] * probs[j, a]
        chance = swapped / (swapped + probs[i, a] * probs[j, b])
        if offer >= burn_in:
            visits[i, a] += 1 - chance
            visits[j, b] += 1 - chance
            visits[i, b] += chance
            visits[j, a] += chance
        swap = rng.random() < chance
        held[u], held[v] = a + swap * (b - a), b + swap * (a - b)
    return visits
