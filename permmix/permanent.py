"""The permanent of a non-negative matrix."""

from dataclasses import replace
from math import lgamma

import numpy as np
from numpy.typing import ArrayLike

from permmix._matching import PROBABILITY_METHODS, Effort, Matching, balance, log_probability, usable_weights
from permmix._matching.methods.glynn import affordable, dense_log_permanent
from permmix._matching.problem import EPS
from permmix._numerics.checks import check_options, finite_array, require
from permmix._numerics.types import Floats, Ints, Seed
from permmix.mixture import MAX_ATOMS
from permmix.results import Estimate

MAX_SIDE = 5000
_FEW_COLUMNS = 100  # with so few distinct columns, every row may be distinct
_METHODS = [name for name in PROBABILITY_METHODS if name != "chain"]


def log_permanent(
    matrix: ArrayLike, *, method: str | None = None, rtol: float = 1e-9, atol: float = 0.0, rng: Seed = None
) -> Estimate[float]:
    """Compute the log of the permanent of a non-negative square matrix.

    Repeated rows and columns are found and exploited. A dense matrix is summed exactly up to 36 rows. Past
    the exact methods' reach, work stops at a fixed number of operations, and `.error` says what was reached.

    Parameters
    ----------
    matrix : array_like
        At most 5,000 rows. At most 2,000 may be distinct, unless at most 100 columns are, or the reverse.
    method : str, optional
        One of "fourier", "glynn", "recursion", "saddle", "sampling" and "coarse". By default the cheapest
        one that meets the tolerance.
    rtol, atol : float
        The error to aim for. The error of the log is the relative error of the permanent, so the two mean
        the same, and the looser applies.
    rng : int or numpy.random.Generator, optional
        The seed, in case the value is sampled.

    Returns
    -------
    Estimate
        The log-permanent, which is −inf if the permanent is 0, with its error and method.

    References
    ----------
    D. G. Glynn (2010), "The permanent of a square matrix". docs/methods.md describes the other methods.

    Examples
    --------
    There are 1,334,961 derangements of 10 items:

    >>> round(float(np.exp(pm.log_permanent(1 - np.eye(10)).value)))
    1334961
    """
    check_options(method, _METHODS, rtol, atol)
    if max(getattr(matrix, "shape", ()), default=0) > MAX_SIDE:
        raise ValueError(
            f"a matrix of shape {np.shape(matrix)} is past the limit of {MAX_SIDE} rows and columns"
        )
    entries = finite_array(matrix, "matrix entries")
    if entries.shape in ((0,), (0, 0)):
        return Estimate(0.0, 0.0, "blocks", "exact")
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise ValueError(f"the matrix must be square, not of shape {entries.shape}")
    if not method and affordable(len(entries), Effort.exact_ops) and (dense := dense_log_permanent(entries)):
        return dense
    require(entries >= 0, entries, "matrix entries must not be negative")
    entries, repeats = _distinct_rows(entries)
    entries, totals = _distinct_rows(entries.T)
    if len(totals) <= len(repeats):  # the cost grows with the columns
        entries = entries.T
    else:
        repeats, totals = totals, repeats
    if len(repeats) > MAX_ATOMS and len(totals) > _FEW_COLUMNS:
        raise ValueError(f"{len(repeats)} distinct rows or columns are past the limit of {MAX_ATOMS}")
    with np.errstate(divide="ignore"):
        log_weights = usable_weights(np.log(entries, order="C"), repeats, totals)
    if log_weights is None:
        return Estimate(-np.inf, 0.0, "blocks", "exact")
    probs, log_scale = balance(log_weights, repeats, totals)
    effort = Effort(0.0, max(rtol, atol), np.random.default_rng(rng), method)
    result = log_probability(Matching(probs, repeats, totals, ordered=False), effort)
    log_orders = sum(lgamma(h + 1) for h in totals.tolist())
    # Error allowance: the rounding of each pick's log-weight, of each row's sum, and of the factorials.
    largest = np.abs(log_weights).max(where=probs > 0, initial=1)
    rounding = 2 * EPS * (float(repeats.sum() * (largest + len(totals) ** 0.5 / 4)) + log_orders)
    return replace(result, value=result.value + log_scale + log_orders, error=result.error + rounding)


def _distinct_rows(entries: Floats) -> tuple[Floats, Ints]:
    """Find the distinct rows and their multiplicities, in order of first appearance to keep any band."""
    firsts: dict[bytes, int] = {}
    rows = np.ascontiguousarray(entries).view(f"V{entries.shape[1] * entries.itemsize}").ravel().tolist()
    counts = np.bincount([firsts.setdefault(row, i) for i, row in enumerate(rows)])
    return entries[list(firsts.values())], counts[counts > 0]
