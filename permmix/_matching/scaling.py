"""Scaling the columns until the expected picks meet the totals (Sinkhorn's problem), by Newton's method."""

from contextlib import suppress

import numpy as np

from permmix._matching.problem import EPS, TINY, coupling
from permmix._numerics.jit import as_c_array, kernel
from permmix._numerics.types import Floats, Ints

_LOG_TINY = float(np.log(TINY))
_MAX_STEP = 30.0
_SMALL = 2000  # entries, below which a Newton step is mostly Python's overhead
TOLERANCE = 1e-9  # in standard deviations of a column's total


def balance(
    log_weights: Floats, repeats: Ints, totals: Ints, tolerance: float = TOLERANCE
) -> tuple[Floats, float]:
    """Balanced probabilities, and the log of the factor that they take out of every full assignment.

    Some full assignment must have positive weight.
    """
    log_weights, repeats, totals, start = (
        as_c_array(log_weights),
        as_c_array(repeats),
        as_c_array(totals),
        np.zeros(len(totals)),
    )
    guess = _sinkhorn(log_weights, repeats, totals) if log_weights.size <= _SMALL else start
    tilt, probs, log_norm, converged = _newton(log_weights, repeats, totals, guess, tolerance, 40)
    if converged:
        return probs, log_norm - float(totals @ tilt)
    # Weights too far apart for Newton's local view: start from flattened ones and sharpen them.
    shifted = log_weights - log_weights.max(axis=1, keepdims=True)
    stages = int(np.log2(1 - shifted[np.isfinite(shifted)].min()) / 2)
    log_scale = float(repeats @ log_weights.max(axis=1))
    for stage in range(stages, -1, -1):
        tilt, probs, log_norm, converged = _newton(
            shifted / 4**stage, repeats, totals, start, 1e-2 if stage else tolerance, 400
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
    radius = 2.0
    for _ in range(steps):
        probs, anchors, excess, variance, log_norm = _evaluate(log_weights, repeats, totals, tilt)
        # The heaviest column's rounding error has to land somewhere.
        missed = np.abs(excess) - 4 * EPS * len(probs) ** 0.5 * variance.max()
        if (missed <= tolerance * np.sqrt(1 + variance)).all():
            return tilt, probs, log_norm, True
        hessian = -coupling(probs, repeats)
        for _ in range(30):
            hessian.flat[:: len(tilt) + 1] = variance * (1 + 1e-13) + np.abs(excess) / radius + 1e-13
            with suppress(np.linalg.LinAlgError):
                # Not SciPy's Cholesky: its BLAS threads would fight NumPy's, which `coupling` has just used.
                step = np.linalg.solve(hessian, -excess)
                slope = excess @ step
                # A step this short cannot overshoot, and rounding would hide what it gains.
                if np.ptp(step) < 0.1 or _change(probs, anchors, repeats, totals, step) < 0.1 * slope < 0:
                    tilt, radius = tilt + step, min(4 * radius, _MAX_STEP)
                    break
            radius /= 4
    return tilt, probs, log_norm, False


@kernel
def _sinkhorn(log_weights: Floats, repeats: Ints, totals: Ints) -> Floats:
    """A first guess at the tilt by alternate scaling, for as long as that converges quickly."""
    rows, k = log_weights.shape
    tilt, last = np.zeros(k), np.inf
    probs = _evaluate(log_weights, repeats, totals, tilt)[0]
    for _ in range(100):
        scales, worst = np.zeros(k), 0.0
        for i in range(rows):
            for a in range(k):
                scales[a] += repeats[i] * probs[i, a] / totals[a]
        for a in range(k):
            scales[a] += TINY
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
    """Probabilities, anchors, E[S] − totals, Var S and the sum of the rows' log-normalisers."""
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
        term = repeats[i] * (top + np.log1p(rest)) - carry
        log_norm, carry = log_norm + term, (log_norm + term - log_norm) - term  # Kahan's sum
    for a in range(k):
        moved[a] += placed[a] - totals[a]
    return probs, anchors, moved, variance, log_norm


@kernel(fastmath={"reassoc"})
def _change(probs: Floats, anchors: Ints, repeats: Ints, totals: Ints, step: Floats) -> float:
    """What `step` adds to the objective, summed so that nothing of order n cancels."""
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
