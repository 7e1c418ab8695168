"""The permanent of a non-negative matrix."""

from dataclasses import replace
from math import lgamma

import numpy as np
from numpy.typing import ArrayLike

from permmix._matching import VALUE_METHODS, Effort, Matching, balance, log_probability, usable_weights
from permmix._matching.methods.glynn import affordable, dense_log_permanent
from permmix._matching.problem import EPS
from permmix._numerics.checks import check_options, finite_array, require
from permmix._numerics.types import Floats, Ints, Seed
from permmix.mixture import MAX_ATOMS
from permmix.results import Estimate

MAX_SIDE = 5000
_METHODS = [name for name in VALUE_METHODS if name != "chain"]


def log_permanent(
    matrix: ArrayLike, *, method: str | None = None, rtol: float = 1e-9, atol: float = 0.0, rng: Seed = None
) -> Estimate[float]:
    """The log of the permanent, −inf if that is 0. Repeated rows and columns are found and exploited.

    The error of the log is the relative error of the permanent, so `rtol` and `atol` both bound it.
    Past the exact methods' reach, work stops at a fixed number of operations: read `.kind` and `.error`.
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
    if len(repeats) > MAX_ATOMS and len(totals) > 100:
        raise ValueError(f"{len(repeats)} distinct rows or columns are past the limit of {MAX_ATOMS}")
    with np.errstate(divide="ignore"):
        log_weights = usable_weights(np.log(entries, order="C"), repeats, totals)
    if log_weights is None:
        return Estimate(-np.inf, 0.0, "blocks", "exact")
    probs, log_scale = balance(log_weights, repeats, totals)
    effort = Effort(0.0, max(rtol, atol), np.random.default_rng(rng), method)
    result = log_probability(Matching(probs, repeats, totals, ordered=False), effort)
    log_orders = sum(lgamma(h + 1) for h in totals.tolist())
    largest = np.abs(log_weights).max(where=probs > 0, initial=1)
    rounding = 2 * EPS * (float(repeats.sum() * (largest + len(totals) ** 0.5 / 4)) + log_orders)
    return replace(result, value=result.value + log_scale + log_orders, error=result.error + rounding)


def _distinct_rows(entries: Floats) -> tuple[Floats, Ints]:
    """In order of first appearance, which keeps any band structure, with their multiplicities."""
    firsts: dict[bytes, int] = {}
    rows = np.ascontiguousarray(entries).view(f"V{entries.shape[1] * entries.itemsize}").ravel().tolist()
    counts = np.bincount([firsts.setdefault(row, i) for i, row in enumerate(rows)])
    return entries[list(firsts.values())], counts[counts > 0]
