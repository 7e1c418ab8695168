"""The picks in a sequence, with look-ahead weights, for the methods that make one pick at a time.

After some picks, let column a have r_a free slots, and let the later picks have expected number m_a in it.
The *look-ahead weight* of that state is Π m_a^r_a / r_a!. It would be proportional to the chance of meeting
the totals if the later counts were independent and Poisson.
"""

from typing import NamedTuple

import numpy as np

from permmix._matching.problem import Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints

_MAX_SCHEDULE_ENTRIES = 2e7  # a limit on memory
_FLOOR = 1e-60  # stands in for m = 0, after a column's last pick


class Schedule(NamedTuple):
    """Pick t, of row `rows[t]`, has entries offsets[t]:offsets[t + 1], for columns from `starts[t]` on."""

    rows: Ints
    columns: Ints  # the problem's column at each position
    totals: Ints  # by position
    starts: Ints
    offsets: Ints
    probs: Floats
    proposal_ratios: Floats  # probs / m after the pick
    log_lookahead_steps: Floats  # log(m after / m before)
    later_means: Floats  # m before the first pick
    dropped: float  # expected picks outside the entries


def schedule(problem: Matching, negligible: float, max_entries: float) -> Schedule | None:
    """Lay out the picks along the band, leaving out outer entries with under `negligible` expected picks."""
    if problem.n > (max_entries := min(max_entries, _MAX_SCHEDULE_ENTRIES)):
        return None
    rows, columns = problem.band_order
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
    entries, proposal_ratios, log_lookahead_steps, later_means = _lookahead_terms(
        probs, picks, starts[picks], offsets
    )
    layout = rows[picks], columns, problem.totals[columns], starts[picks], offsets
    return Schedule(*layout, entries, proposal_ratios, log_lookahead_steps, later_means, float(dropped))


def lookahead_error(problem: Matching) -> float:
    """Measure how wrong the look-ahead gets: roughly the variance of its error in logs, at the worst point.

    The look-ahead gives the later picks of a column a Poisson law, whose variance is its mean m = Σp. Their
    true variance is less, by Σp². That matters as far as the earlier picks, with variance u = Σp(1 − p),
    leave the column's count in doubt. So each column adds u/(u + m) · Σp²/m. The sum is about 1 or less for a
    band, and grows with n if many columns each depend on one row while other rows can take them.
    """
    rows, _ = problem.band_order
    probs = problem.probs[rows]
    means = probs * problem.repeats[rows, None]
    earlier_variance = np.cumsum(means * (1 - probs), axis=0)[:-1]
    later_mean = np.cumsum(means[::-1], axis=0)[::-1][1:] + _FLOOR
    later_squares = np.cumsum((means * probs)[::-1], axis=0)[::-1][1:]
    terms = earlier_variance / (earlier_variance + later_mean) * later_squares / later_mean
    return float(terms.sum(axis=1).max(initial=0))


@kernel
def _lookahead_terms(
    probs: Floats, picks: Ints, starts: Ints, offsets: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Fill in the last four arrays of a `Schedule`, from the last pick back to the first."""
    entries, proposal_ratios, log_lookahead_steps = (
        np.empty(offsets[-1]),
        np.empty(offsets[-1]),
        np.empty(offsets[-1]),
    )
    later_means = np.full(probs.shape[1], _FLOOR)
    for t in range(len(picks) - 1, -1, -1):
        for e in range(offsets[t], offsets[t + 1]):
            a = starts[t] + e - offsets[t]
            entries[e] = probs[picks[t], a]
            proposal_ratios[e] = entries[e] / later_means[a]
            log_lookahead_steps[e] = -np.log1p(proposal_ratios[e])
            later_means[a] += entries[e]
    return entries, proposal_ratios, log_lookahead_steps, later_means
