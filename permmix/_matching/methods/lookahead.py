"""The picks laid out one after another, for the methods that make them in turn.

A partial assignment with r_a places left in column a is judged by Π m_a^r_a / r_a!, where m_a is the
mass that later picks have for a: its chance of being completed if their counts were Poisson.
"""

from typing import NamedTuple

import numpy as np

from permmix._matching.problem import Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints

MAX_ENTRIES = 2e7
_FLOOR = 1e-60  # for the mass left to a column after its last pick


class Schedule(NamedTuple):
    """Pick t, of row `rows[t]`, has entries offsets[t]:offsets[t + 1], for columns from `starts[t]` on."""

    rows: Ints
    columns: Ints  # the problem's column at each position
    totals: Ints  # by position
    starts: Ints
    offsets: Ints
    probs: Floats
    lifts: Floats  # probs / m after the pick
    decays: Floats  # log(m after / m before)
    masses: Floats  # m before the first pick
    dropped: float  # expected picks outside the entries


def schedule(problem: Matching, negligible: float, max_entries: float) -> Schedule | None:
    """Leaves out a row's outer entries while their expected picks are below `negligible`."""
    if problem.n > (max_entries := min(max_entries, MAX_ENTRIES)):
        return None
    columns, rows = arrange(problem)
    probs, repeats = problem.probs[np.ix_(rows, columns)], problem.repeats[rows]
    kept = probs * repeats[:, None] > negligible
    starts = np.minimum.accumulate(kept.argmax(axis=1)[::-1])[::-1]
    stops = np.maximum.accumulate(len(columns) - kept[:, ::-1].argmax(axis=1))
    if (stops - starts) @ repeats > max_entries:
        return None
    positions = np.arange(len(columns))
    dropped = repeats @ probs.sum(axis=1, where=(positions < starts[:, None]) | (positions >= stops[:, None]))
    picks = np.repeat(np.arange(len(rows)), repeats)
    offsets = np.append(0, np.cumsum((stops - starts)[picks]))
    entries, lifts, decays, masses = _look_ahead(probs, picks, starts[picks], offsets)
    layout = rows[picks], columns, problem.totals[columns], starts[picks], offsets
    return Schedule(*layout, entries, lifts, decays, masses, float(dropped))


def arrange(problem: Matching) -> tuple[Ints, Ints]:
    """Orders of the columns and the rows that keep the heavy entries near the diagonal."""
    columns = np.arange(len(problem.totals))
    if not problem.ordered and len(columns) > 2:
        links = problem.coupling
        spectral = np.argsort(np.linalg.eigh(np.diag(links.sum(axis=1)) - links)[1][:, 1])
        stretch = (columns[:, None] - columns) ** 2
        columns = min(columns, spectral, key=lambda order: (links[np.ix_(order, order)] * stretch).sum())
    return columns, np.argsort(problem.probs @ np.argsort(columns), kind="stable")


def lookahead_error(problem: Matching) -> float:
    """Measure how wrong the look-ahead gets: roughly the variance of its error in logs, at the worst point.

    The look-ahead gives the later picks of a column a Poisson law, whose variance is its mean m = Σp. Their
    true variance is less, by Σp². That matters as far as the earlier picks, with variance u = Σp(1 − p),
    leave the column's count in doubt. So each column adds u/(u + m) · Σp²/m. The sum is about 1 or less for a
    band, and grows with n if many columns each depend on one row while other rows can take them.
    """
    _, rows = arrange(problem)
    probs = problem.probs[rows]
    means = probs * problem.repeats[rows, None]
    earlier_variance = np.cumsum(means * (1 - probs), axis=0)[:-1]
    later_mean = np.cumsum(means[::-1], axis=0)[::-1][1:] + _FLOOR
    later_squares = np.cumsum((means * probs)[::-1], axis=0)[::-1][1:]
    terms = earlier_variance / (earlier_variance + later_mean) * later_squares / later_mean
    return float(terms.sum(axis=1).max(initial=0))


@kernel
def _look_ahead(
    probs: Floats, picks: Ints, starts: Ints, offsets: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    entries, lifts, decays = np.empty(offsets[-1]), np.empty(offsets[-1]), np.empty(offsets[-1])
    masses = np.full(probs.shape[1], _FLOOR)
    for t in range(len(picks) - 1, -1, -1):
        for e in range(offsets[t], offsets[t + 1]):
            a = starts[t] + e - offsets[t]
            entries[e] = probs[picks[t], a]
            lifts[e] = entries[e] / masses[a]
            decays[e] = -np.log1p(lifts[e])
            masses[a] += entries[e]
    return entries, lifts, decays, masses
