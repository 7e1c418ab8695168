"""Matrix scaling (Sinkhorn's problem), solved by Newton's method.

Each column's weights are multiplied by exp(tilt), and each row is normalised, until the expected picks meet
the totals. Every full assignment changes by the same factor, so the marginals given the totals do not change.
"""

from contextlib import suppress

import numpy as np

from permmix._matching.problem import EPS, coupling
from permmix._numerics.jit import as_c_array, kernel
from permmix._numerics.types import Floats, Ints

# Error allowance: smaller probabilities are set to 0. It repeats `problem.TINY`, because Numba would not
# notice a change to a constant in another file.
_TINY = 1e-50
_LOG_TINY = float(np.log(_TINY))
TOLERANCE = 1e-9  # error allowance: how far E[S] may miss a total, in standard deviations

# Search heuristics.
_FIRST_RADIUS, _MAX_RADIUS = 2.0, 30.0  # of the trust region, in the tilt
_NEWTON_STEPS, _STAGED_STEPS, _SHRINKINGS = 40, 400, 30
_STAGE_TOLERANCE = 1e-2
_MAX_SINKHORN_ENTRIES = 2000  # cost model: below this a Newton step is mostly Python's overhead


def balance(
    log_weights: Floats, repeats: Ints, totals: Ints, tolerance: float = TOLERANCE
) -> tuple[Floats, float]:
    """Return the balanced probabilities, and the log of the factor that they take out of every assignment.

    Some full assignment must have positive weight.
    """
    log_weights, repeats, totals = as_c_array(log_weights), as_c_array(repeats), as_c_array(totals)
    small = log_weights.size <= _MAX_SINKHORN_ENTRIES
    guess = _sinkhorn(log_weights, repeats, totals) if small else np.zeros(len(totals))
    tilt, probs, log_norm, converged = _newton(log_weights, repeats, totals, guess, tolerance, _NEWTON_STEPS)
    if converged:
        return probs, log_norm - float(totals @ tilt)
    return _balance_in_stages(log_weights, repeats, totals, tolerance)


def _balance_in_stages(
    log_weights: Floats, repeats: Ints, totals: Ints, tolerance: float
) -> tuple[Floats, float]:
    """Balance weights too far apart for Newton's method: flatten them, then sharpen them fourfold in turn."""
    start = np.zeros(len(totals))
    shifted = log_weights - log_weights.max(axis=1, keepdims=True)
    stages = int(np.log2(1 - shifted[np.isfinite(shifted)].min()) / 2)
    log_scale = float(repeats @ log_weights.max(axis=1))
    for stage in range(stages, -1, -1):
        tilt, probs, log_norm, converged = _newton(
            shifted / 4**stage,
            repeats,
            totals,
            start,
            _STAGE_TOLERANCE if stage else tolerance,
            _STAGED_STEPS,
        )
        if stage:
            # Folded in at once, so that a huge tilt does not round away the small ones that follow.
            shifted = shifted + tilt * 4**stage
            top = shifted.max(axis=1)
            shifted -= top[:, None]
            log_scale += float(repeats @ top - totals @ tilt * 4**stage)
    if not converged:
        raise ArithmeticError("the columns could not be balanced: the weights are too far apart")
    return probs, log_scale + log_norm - float(totals @ tilt)


def _newton(
    log_weights: Floats, repeats: Ints, totals: Ints, tilt: Floats, tolerance: float, steps: int
) -> tuple[Floats, Floats, float, bool]:
    """Minimise Σ c log Σ exp(log_weights + tilt) − totals · tilt, with a trust radius for each column."""
    radius = _FIRST_RADIUS
    for _ in range(steps):
        probs, anchors, excess, variance, log_norm = _evaluate(log_weights, repeats, totals, tilt)
        # The heaviest column's rounding error has to land somewhere.
        missed = np.abs(excess) - 4 * EPS * len(probs) ** 0.5 * variance.max()
        if (missed <= tolerance * np.sqrt(1 + variance)).all():
            return tilt, probs, log_norm, True
        hessian = -coupling(probs, repeats)
        for _ in range(_SHRINKINGS):
            hessian.flat[:: len(tilt) + 1] = variance * (1 + 1e-13) + np.abs(excess) / radius + 1e-13
            with suppress(np.linalg.LinAlgError):
                # Not SciPy's Cholesky: its BLAS threads would fight NumPy's, which `coupling` has just used.
                step = np.linalg.solve(hessian, -excess)
                slope = excess @ step
                # A step this short cannot overshoot, and rounding would hide what it gains.
                if (
                    np.ptp(step) < 0.1
                    or _objective_change(probs, anchors, repeats, totals, step) < 0.1 * slope < 0
                ):
                    tilt, radius = tilt + step, min(4 * radius, _MAX_RADIUS)
                    break
            radius /= 4
    return tilt, probs, log_norm, False


@kernel
def _sinkhorn(log_weights: Floats, repeats: Ints, totals: Ints) -> Floats:
    """Guess the tilt by Sinkhorn's alternate scaling, for as long as that converges quickly."""
    rows, k = log_weights.shape
    tilt, last = np.zeros(k), np.inf
    probs = _evaluate(log_weights, repeats, totals, tilt)[0]
    for _ in range(100):
        scales, worst = np.zeros(k), 0.0
        for i in range(rows):
            for a in range(k):
                scales[a] += repeats[i] * probs[i, a] / totals[a]
        for a in range(k):
            scales[a] += _TINY
            tilt[a] -= np.log(scales[a])
            worst = max(worst, abs(scales[a] - 1))
        if not 1e-11 < worst < 0.8 * last:
            break
        last = worst
        for i in range(rows):
            mass = 0.0
            for a in range(k):
                probs[i, a] /= scales[a]
                mass += probs[i, a]
            for a in range(k):
                probs[i, a] /= mass
    return tilt


@kernel
def _evaluate(
    log_weights: Floats, repeats: Ints, totals: Ints, tilt: Floats
) -> tuple[Floats, Ints, Floats, Floats, float]:
    """Find the probabilities, anchors, E[S] − totals, Var S and the sum of the rows' log-normalisers."""
    rows, k = log_weights.shape
    probs, anchors = np.zeros((rows, k)), np.empty(rows, np.int64)
    moved, variance, placed, log_norm = np.zeros(k), np.zeros(k), np.zeros(k, np.int64), 0.0
    carry = 0.0
    for i in range(rows):
        j, top, rest = 0, -np.inf, 0.0
        for a in range(k):
            if log_weights[i, a] + tilt[a] > top:
                j, top = a, log_weights[i, a] + tilt[a]
        first, last = j, j
        for a in range(k):
            behind = log_weights[i, a] + tilt[a] - top
            if behind > _LOG_TINY and a != j:
                probs[i, a] = np.exp(behind)
                rest += probs[i, a]
                first, last = min(first, a), max(last, a)
        stay = 1 / (1 + rest)
        for a in range(first, last + 1):
            probs[i, a] *= stay
            moved[a] += repeats[i] * probs[i, a]
            variance[a] += repeats[i] * probs[i, a] * (1 - probs[i, a])
        probs[i, j], anchors[i] = stay, j
        moved[j] -= repeats[i] * rest * stay
        variance[j] += repeats[i] * rest * stay * stay
        placed[j] += repeats[i]
        # Kahan's compensated sum. A cached kernel cannot share it with those of other files.
        term = repeats[i] * (top + np.log1p(rest)) - carry
        log_norm, carry = log_norm + term, (log_norm + term - log_norm) - term
    for a in range(k):
        moved[a] += placed[a] - totals[a]
    return probs, anchors, moved, variance, log_norm


@kernel(fastmath={"reassoc"})
def _objective_change(probs: Floats, anchors: Ints, repeats: Ints, totals: Ints, step: Floats) -> float:
    """Find what `step` adds to the objective, summed so that nothing of order n cancels."""
    rows, k = probs.shape
    rise, unplaced, change = np.empty((k, k)), totals.copy(), 0.0
    for j in range(k):
        for a in range(k):
            rise[j, a] = np.expm1(min(step[a] - step[j], 300.0))
    for i in range(rows):
        gain, row, rises = 0.0, probs[i], rise[anchors[i]]
        for a in range(k):
            gain += row[a] * rises[a]
        change += repeats[i] * np.log1p(gain)
        unplaced[anchors[i]] -= repeats[i]
    for a in range(k):
        change -= unplaced[a] * (step[a] - step[0])
    return change
