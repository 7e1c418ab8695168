"""The table by Markov chain Monte Carlo: two picks at a time offer to swap their columns.

Swaps cannot undo a flow around a ring of columns. So where the columns are not on a line, *worms* run between
the sweeps: a pick leaves its seat, draws a column afresh and evicts another, until one fills the empty seat.
"""

from typing import NamedTuple

import numpy as np

from permmix._matching.methods.lookahead import arrange
from permmix._matching.problem import TINY, Marginals, Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints

MAX_N = 10**6
_OFFER_COST, _WORM_COST = 15.0, 45.0  # for each pick and sweep
_PAIRS_PER_PICK = 8
_LONGEST_WORM = 2**22


class _Hall(NamedTuple):
    """Column a has `totals[a]` seats from `heads[a]` on, of which the first `taken[a]` hold picks."""

    cumulative: Floats  # each row's probabilities
    totals: Ints
    heads: Ints
    taken: Ints
    seats: Ints
    path: Ints  # room for the seats that one worm visits


def table(problem: Matching, rng: np.random.Generator) -> Marginals | None:
    """A sweep is one offer per pick. Each draw is a new chain: on a line, from the sorted assignment."""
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

    n, totals = problem.n, problem.totals
    heads = np.cumsum(totals) - totals
    cumulative = np.empty((0, 0)) if problem.ordered else np.cumsum(problem.probs, axis=1)  # for worms alone

    def draw(sweeps: int) -> Floats:
        count = min(max(_PAIRS_PER_PICK, sweeps // 32), 4 + 10**6 // n) * n + 512
        pairs = _pairs(picks, firsts, problem.repeats, by_row, by_cut, count, rng)
        path = np.empty(0 if problem.ordered else min(sweeps // 3 * n, _LONGEST_WORM), np.int64)
        hall = _Hall(cumulative, totals, heads, 0 * totals, np.empty(n, np.int64), path)
        held = start.copy()
        if len(path):  # Chains that shared a start would share its flows too.
            _scatter(hall, picks, held, rng.permutation(n), rng)
        visits = _chain(probs, picks, held, pairs, hall, sweeps // 3, sweeps, rng)
        return visits / visits.sum(axis=1, keepdims=True)

    cost = _OFFER_COST + _WORM_COST * (not problem.ordered)
    return Marginals(draw, 0.0, "sampling", "sampled", cost * n)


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
    probs: Floats,
    picks: Ints,
    held: Ints,
    pairs: Ints,
    hall: _Hall,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
) -> Floats:
    """Heat-bath swaps. Each offer records both outcomes by their odds, which is less noisy than the state."""
    visits, m, n, worms = np.zeros_like(probs), 0, len(picks), 0
    for sweep in range(sweeps):
        # The burn-in finds how many worms make n steps. Later, stopping by steps would favour long worms.
        if len(hall.path) and sweep < burn_in:
            worms += _worms(hall, picks, held, n, n, rng)
        elif len(hall.path):
            _worms(hall, picks, held, worms // burn_in, 2**62, rng)
        for _ in range(n):
            u, v = pairs[m, 0], pairs[m, 1]
            m = m + 1 if m + 1 < len(pairs) else 0
            i, j, a, b = picks[u], picks[v], held[u], held[v]
            swapped = probs[i, b] * probs[j, a]
            chance = swapped / (swapped + probs[i, a] * probs[j, b])
            if sweep >= burn_in:
                visits[i, a] += 1 - chance
                visits[j, b] += 1 - chance
                visits[i, b] += chance
                visits[j, a] += chance
            swap = rng.random() < chance
            held[u], held[v] = a + swap * (b - a), b + swap * (a - b)
    return visits


@kernel
def _scatter(hall: _Hall, picks: Ints, held: Ints, order: Ints, rng: np.random.Generator) -> None:
    """A random assignment: the picks enter an empty hall one by one."""
    for u in order:
        _seat(hall, picks, held, u, rng)


@kernel
def _worms(hall: _Hall, picks: Ints, held: Ints, most: int, steps: int, rng: np.random.Generator) -> int:
    """Runs worms until there have been `most`, or they have made these steps. Returns how many."""
    hall.taken[:] = 0
    for u, a in enumerate(held):
        hall.seats[hall.heads[a] + hall.taken[a]] = u
        hall.taken[a] += 1
    count = 0
    while count < most and steps > 0:
        seat = int(rng.random() * len(held))
        u = hall.seats[seat]
        hall.taken[held[u]] -= 1
        hall.seats[seat] = hall.seats[hall.heads[held[u]] + hall.taken[held[u]]]
        count, steps = count + 1, steps - _seat(hall, picks, held, u, rng)
    return count


@kernel
def _seat(hall: _Hall, picks: Ints, held: Ints, u: int, rng: np.random.Generator) -> int:
    """Seats pick u, and returns its steps. A worm that grows too long is undone, as its reverse would be."""
    cumulative, totals, heads, taken, seats, path = hall
    a, steps = _choose(cumulative[picks[u]], rng.random()), 0
    while taken[a] == totals[a] and steps < len(path):
        path[steps] = seat = heads[a] + int(rng.random() * totals[a])
        held[u], seats[seat], u = a, u, seats[seat]
        a, steps = _choose(cumulative[picks[u]], rng.random()), steps + 1
    if taken[a] == totals[a]:
        for seat in path[::-1]:
            held[u] = held[seats[seat]]
            seats[seat], u = u, seats[seat]
        while taken[a] == totals[a]:
            a = (a + 1) % len(totals)
    held[u], seats[heads[a] + taken[a]] = a, u
    taken[a] += 1
    return steps + 1
