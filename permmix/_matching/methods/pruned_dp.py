"""A sum over partial counts, pick by pick, that drops the states with no prospects.

Every term is positive, so the pruned sum is a lower bound. It suits small n, and any n whose sorted
rows each reach few columns.
"""

import numpy as np
from numpy.typing import NDArray

from permmix._matching.methods.lookahead import Schedule, schedule
from permmix._matching.problem import EPS, Marginals, Matching
from permmix._numerics.jit import kernel
from permmix._numerics.types import Floats, Ints
from permmix.results import Estimate, Kind

_STEP_COST = 30.0  # of one kept move between two states
_MAX_TABLE_STEPS = 2e7
_MAX_LAYER_ENTRIES = 3e7
_EXACT = 1e-10
_SAFETY = 8.0  # the look-ahead can underrate a state; benchmarks/calibration.py tests this allowance


def value(problem: Matching, budget: float, cutoff: float = 1e-18) -> Estimate[float] | None:
    if (run := _run(problem, budget / _STEP_COST, cutoff, False)) is None:
        return None
    _, log_total, lost, _ = run
    rounding = 4 * EPS * (problem.n + abs(log_total))
    if lost <= _EXACT:
        return Estimate(log_total, rounding + lost, "recursion", "exact")
    return Estimate(log_total - rounding, 2 * rounding + lost, "recursion", "lower_bound")


def table(problem: Matching, budget: float, cutoff: float = 1e-18) -> Marginals | None:
    if (run := _run(problem, min(budget / _STEP_COST, _MAX_TABLE_STEPS), cutoff, True)) is None:
        return None
    plan, _, lost, shares = run
    widths = np.diff(plan.offsets)
    columns = plan.columns[np.arange(len(shares)) + np.repeat(plan.starts - plan.offsets[:-1], widths)]
    cells = np.repeat(plan.rows, widths) * len(plan.columns) + columns
    result = np.bincount(cells, shares, problem.probs.size).astype(float).reshape(problem.probs.shape)
    result /= result.sum(axis=1, keepdims=True)
    kind: Kind = "exact" if lost <= _EXACT else "asymptotic"
    # What is lost is lost near one row or another, not at all of them at once.
    local = lost / 2 / np.sqrt(problem.n) + 2 * EPS * np.sqrt(problem.n)
    error = local * problem.probs + np.minimum(problem.probs, _SAFETY * cutoff)
    return Marginals(lambda _: result, error, "recursion", kind)


def _run(
    problem: Matching, steps: float, cutoff: float, keep: bool
) -> tuple[Schedule, float, float, Floats] | None:
    if (plan := schedule(problem, cutoff, steps)) is None:
        return None
    width = int(np.diff(plan.offsets).max())
    # States multiply quickly when they do, so a cap on one layer stops a hopeless run early.
    layer = (
        int(
            min(
                max(8 * steps / len(plan.probs), 4 * steps / problem.n**1.5),
                steps,
                _MAX_LAYER_ENTRIES / width,
            )
        )
        + 8
    )
    keys = np.random.default_rng(0).integers(2**62, size=len(plan.totals))
    log_total, lost, shares = _sweep(plan, keys, width, cutoff, layer, int(steps), keep)
    return (plan, log_total, _SAFETY * (lost + plan.dropped), shares) if np.isfinite(log_total) else None


@kernel
def _sweep(
    plan: Schedule, column_keys: Ints, width: int, cutoff: float, layer: int, steps: int, keep: bool
) -> tuple[float, float, Floats]:
    """The log of the sum, the share of prospects dropped and, if `keep`, the table by entry.

    A state is the places left in the window's columns, found by the sum of a random key per pick.
    """
    left, next_left = np.empty((layer, width), np.int32), np.empty((layer, width), np.int32)
    keys, next_keys = np.empty(layer, np.int64), np.empty(layer, np.int64)
    mass, next_mass = np.empty(layer), np.empty(layer)
    prospect, next_prospect = np.empty(layer), np.empty(layer)  # mass times the look-ahead
    keys[0], mass[0], prospect[0] = 0, 1.0, 1.0
    slots = np.empty(4 * layer, np.int32)
    moves = np.empty((steps if keep else 0, 3), np.int32)  # from, to and entry
    inflow = np.empty(steps + 1 if keep else 0)  # each move's share of its target's mass
    states, first, taken, known, log_total, lost = 1, 0, 0, 0, 0.0, 0.0
    carry = 0.0
    for t in range(len(plan.starts)):
        start, entry = plan.starts[t], plan.offsets[t]
        span = plan.offsets[t + 1] - entry
        shift = start - plan.starts[t - 1] if t else 0
        scale = 0.0
        for s in range(states):
            exponent, reach = 0.0, 0.0
            for a in range(span):
                left[s, a] = left[s, a + shift] if start + a < known else plan.totals[start + a]
                exponent += left[s, a] * plan.decays[entry + a]
                reach += left[s, a] * plan.lifts[entry + a]
            prospect[s] *= np.exp(exponent)
            scale += prospect[s] * reach
        if not scale > 0:
            return np.nan, lost, inflow
        known, size = start + span, 2
        while size < 2 * min(states * span, layer):
            size *= 2
        slots[:size] = -1
        made, before, total = 0, taken, 0.0
        for s in range(states):
            for a in range(span):
                share = prospect[s] / scale * left[s, a] * plan.lifts[entry + a]
                if share <= cutoff:
                    lost += share
                    continue
                key = keys[s] + column_keys[start + a]
                slot = key & (size - 1)
                while slots[slot] >= 0 and next_keys[slots[slot]] != key:
                    slot = (slot + 1) & (size - 1)
                if taken == steps or (slots[slot] < 0 and made == layer):
                    return np.nan, lost, inflow
                if slots[slot] < 0:
                    slots[slot], next_keys[made], next_mass[made], next_prospect[made] = made, key, 0.0, 0.0
                    for b in range(span):
                        next_left[made, b] = left[s, b]
                    next_left[made, a] -= 1
                    made += 1
                target, flow = slots[slot], mass[s] * plan.probs[entry + a]
                next_mass[target] += flow
                next_prospect[target] += share
                total += flow
                if keep:
                    moves[taken, 0], moves[taken, 1] = first + s, first + states + target
                    moves[taken, 2], inflow[taken] = entry + a, flow
                taken += 1
        if not total > 0:
            return np.nan, lost, inflow
        for move in range(before, taken if keep else 0):
            inflow[move] /= max(next_mass[moves[move, 1] - first - states], 1e-300)
        for s in range(made):
            next_mass[s] /= total
        left, next_left, keys, next_keys = next_left, left, next_keys, keys
        mass, next_mass, prospect, next_prospect = next_mass, mass, next_prospect, prospect
        first, states, term = first + states, made, np.log(total) - carry
        log_total, carry = log_total + term, (log_total + term - log_total) - term  # Kahan's sum
    return log_total, lost, _trace_back(moves[:taken], inflow, first + 1, len(plan.probs)) if keep else inflow


@kernel
def _trace_back(moves: NDArray[np.int32], inflow: Floats, states: int, entries: int) -> Floats:
    visits, shares = np.zeros(states), np.zeros(entries)
    visits[-1] = 1.0
    for move in range(len(moves) - 1, -1, -1):
        used = visits[moves[move, 1]] * inflow[move]
        visits[moves[move, 0]] += used
        shares[moves[move, 2]] += used
    return shares
