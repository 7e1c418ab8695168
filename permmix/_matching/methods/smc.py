"""The value by sequential Monte Carlo: picks are made in turn, steered by the schedule's look-ahead."""

import numpy as np
from scipy.special import gammaln

from permmix._matching.methods.lookahead import Schedule, schedule
from permmix._matching.problem import Matching
from permmix._numerics.jit import kernel
from permmix.results import Estimate

_RUNS = 40  # independent ones, whose spread gives the error
_MIN_PARTICLES, _MAX_PARTICLES = 32, 2048
_PICK_COST, _ENTRY_COST = 7.0, 0.6


def log_probability(
    problem: Matching, target: float, budget: float, rng: np.random.Generator, to_beat: float = np.inf
) -> Estimate[float] | None:
    """Aims for a standard error of `target`. Declines if the budget cannot bring it under `to_beat`."""
    if (plan := schedule(problem, min(target, 1e-2) / 100 / len(problem.probs), np.inf)) is None:
        return None
    affordable = budget / (_PICK_COST * problem.n + _ENTRY_COST * len(plan.probs))
    if affordable < _RUNS * _MIN_PARTICLES:
        return None
    width = int(np.diff(plan.offsets).max())
    start = float(plan.totals @ np.log(plan.masses) - gammaln(plan.totals + 1).sum())

    strays = float(problem.repeats @ problem.leaving.sum(axis=1))

    def runs(samples: float) -> tuple[float, float, int]:
        particles = int(np.clip(samples // _RUNS, _MIN_PARTICLES, _MAX_PARTICLES))
        count = max(_RUNS, int(samples // particles))
        mean, error = _combine(np.array([_run(plan, width, particles, rng) for _ in range(count)]))
        # A pick too rare to have shown up weighs about one particle, or less.
        return mean, np.hypot(error, min(0.5 / (particles * count), strays)), particles * count

    mean, error, used = runs(min(affordable / 16, 4096))
    # The pilot only sets the size of the real run: stopping when the error looks small would flatter it.
    if error * np.sqrt(used / affordable) > to_beat:
        return None
    if affordable > 2 * used:
        mean, error, _ = runs(
            np.clip(1.6 * used * (error / max(target, 1e-12)) ** 2, used, affordable - used)
        )
    error = float(np.hypot(error, plan.dropped)) + 1e-15 * abs(start) + 1e-14
    return Estimate(start + mean, error, "sampling", "sampled") if np.isfinite(error) else None


def _combine(logs: np.ndarray) -> tuple[float, float]:
    """The log of the runs' common mean, and its standard error."""
    if not np.isfinite(logs).any():
        return -np.inf, np.inf
    if np.isfinite(logs).all() and (variance := logs.var(ddof=1)) > 0.5:
        # Too skewed to average. A long run's log is a sum of many local terms, so it is near normal.
        return logs.mean() + variance / 2, np.sqrt(variance / len(logs) + variance**2 / 2 / (len(logs) - 1))
    scaled = np.exp(logs - logs.max())
    return logs.max() + np.log(scaled.mean()), scaled.std(ddof=1) / scaled.mean() / np.sqrt(len(logs))


@kernel
def _run(plan: Schedule, width: int, size: int, rng: np.random.Generator) -> float:
    """The log of one unbiased estimate, short of the look-ahead's starting value."""
    left = np.zeros((width, size))  # column a's places are in row a % width
    logs, product, reach, spare = np.zeros(size), np.ones(size), np.empty(size), np.empty(size)
    parents, known, log_total, n = np.empty(size, np.int64), 0, 0.0, len(plan.starts)
    for t in range(n):
        start, entry = plan.starts[t], plan.offsets[t]
        span = plan.offsets[t + 1] - entry
        for a in range(known, start + span):
            left[a % width][:] = plan.totals[a]
        known = start + span
        reach[:] = 0.0
        for a in range(span):
            places, lift, decay = left[(start + a) % width], plan.lifts[entry + a], plan.decays[entry + a]
            for p in range(size):
                reach[p] += lift * places[p]
                logs[p] += decay * places[p]
        for p in range(size):
            product[p] *= reach[p]
            reach[p] *= rng.random()
        for a in range(span):
            places, lift = left[(start + a) % width], plan.lifts[entry + a]
            for p in range(size):
                after = reach[p] - lift * places[p]
                places[p] -= (reach[p] >= 0) & (after < 0)
                reach[p] = after
        if t % 4 < 3 and t < n - 1:
            continue
        for p in range(size):
            logs[p] += np.log(product[p])
            product[p] = 1.0
        if t % 16 < 15 and t < n - 1 and n > 256:
            continue
        top, total, squares = -np.inf, 0.0, 0.0
        for p in range(size):
            top = max(top, logs[p])
        if top == -np.inf:
            return top
        for p in range(size):
            spare[p] = np.exp(logs[p] - top)
            total, squares = total + spare[p], squares + spare[p] ** 2
        if t == n - 1 or total**2 < 0.7 * size * squares:
            log_total += top + np.log(total / size)
            logs[:] = 0.0
            mark, parent, passed = rng.random(), 0, spare[0]
            for p in range(size):  # systematic resampling
                while passed < (p + mark) * total / size and parent < size - 1:
                    parent += 1
                    passed += spare[parent]
                parents[p] = parent
            for a in range(span):
                places = left[(start + a) % width]
                for p in range(size):
                    spare[p] = places[parents[p]]
                for p in range(size):
                    places[p] = spare[p]
    return log_total
