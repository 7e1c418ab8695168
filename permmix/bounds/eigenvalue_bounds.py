"""Bounds on the eigenvalues of a class's mixtures, and the bounds on log(1 + χ²) that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats
from permmix.bounds.pivots import (
    HAZARD_OFFSET,
    HAZARD_SLOPE,
    leading_term,
    leading_term_at_half,
    total_excess,
)

# Search heuristics: every value gives a bound, and these are the ones tried.
_STRETCHED_TOPS = np.linspace(0.02, 0.98, 49)  # tλ₂ in step 8
_SHIFTS: Floats = np.power(1.25, np.arange(-13.0, 67))  # a = n(1 − t)/t in steps 11 and 24
# Numbers of items that step 8 bounds together. Its prefactor is that of the fewest.
_ITEM_RANGES = ((2, 2), (3, 3), (4, 8), (9, 64), (65, None))

# Error allowances.
_CANCELLATION = 1e-12  # relative, in the trace that is left; −log(1 − λ) would magnify it near 1
_LOG_ROUNDING = 1e-14  # in each log(1 − tλ), where λ is near 0


class Tuned(NamedTuple):
    """A bound for each row, and the value of the free parameter that gave it."""

    values: Floats
    parameters: Floats


@dataclass(frozen=True)
class EigenvalueBounds:
    """What holds for every mixture within each cell of a partition. Upper bounds need nothing else.

    Row i stands for `copies` congruent cells. In each, log(1 − λ) ≥ log_gaps[i] for λ₂, λ₃, … in turn,
    the later eigenvalues have −Σ log(1 − λ) ≤ tails[i], and all together sum to at most traces[i].
    `hazards`, for a family of bounded hazard, has each cell's length in step 25.
    """

    log_gaps: Floats
    tails: Floats
    traces: Floats
    copies: int
    hazards: Floats | None = None

    def __post_init__(self) -> None:
        for array in (self.log_gaps, self.tails, self.traces):
            array.flags.writeable = False  # instances are cached

    @property
    def cells(self) -> int:
        return self.copies * len(self.traces)

    @cached_property
    def majorant(self) -> tuple[Floats, Floats, Floats]:
        """The spectrum that majorises all others: eigenvalues, their log-gaps and their multiplicities.

        Each eigenvalue in turn takes its bound until the trace runs out; the last is repeated if it does not.
        """
        full = -np.expm1(self.log_gaps)
        left = self.traces[:, None] * (1 + _CANCELLATION) - (np.cumsum(full, axis=1) - full)
        values = np.clip(left, 0, full)
        cut = left < full
        log_gaps = np.where(cut, np.log1p(-np.where(cut, values, 0)), self.log_gaps)
        repeats = np.ones_like(full)
        repeats[:, -1] = np.maximum(left[:, -1] / np.maximum(full[:, -1], 1e-300), 1)
        return values, log_gaps, repeats

    def of_items(self, n: int | None) -> "EigenvalueBounds":
        """The bounds for at most n items, which have only n − 1 eigenvalues after the first."""
        if n is None:
            return self
        log_gaps, traces = self.log_gaps, self.traces
        if self.hazards is not None:  # step 26
            with np.errstate(over="ignore"):
                total = np.log1p((n - 1) / n * np.expm1(self.hazards))
            log_gaps, traces = np.maximum(log_gaps, -total[:, None]), np.minimum(traces, total)
        full = -np.expm1(log_gaps[:, : n - 1])
        most = full.sum(axis=1) + (n - 1 - full.shape[1]) * full[:, -1]
        return replace(self, log_gaps=log_gaps, traces=np.minimum(traces, most))

    @cached_property
    def spectral(self) -> Floats:
        """Step 7: the least of eq. 16, the pivot bound and the bound for bounded hazard."""
        _, log_gaps, repeats = self.majorant
        log_product = np.minimum(-(repeats * log_gaps).sum(axis=1), self.tails - self.log_gaps.sum(axis=1))
        if self.hazards is None:
            return _from_product(log_product, self.traces, 2)
        by_product = _from_product(np.minimum(log_product, self.hazards), self.traces, 2)
        return np.minimum(by_product, HAZARD_SLOPE * self.hazards + HAZARD_OFFSET)

    def series(self, n: int | None) -> Floats:
        """Step 8, for at most n items."""
        return np.max([tuned.values for _, _, tuned in self.series_by_range(n)], axis=0)

    def series_by_range(self, n: int | None) -> list[tuple[int, int | None, Tuned]]:
        """Step 8 for each range of the number of items, with its fewest and its most."""
        found = []
        for fewest, most in _ITEM_RANGES:
            if n is None or fewest <= n:
                last = most if n is None or most is None else min(most, n)
                if (fewest, last) not in self._series:
                    self._series[fewest, last] = self.of_items(last).series_between(fewest, last)
                found.append((fewest, last, self._series[fewest, last]))
        return found

    @cached_property
    def _series(self) -> dict[tuple[int, int | None], Tuned]:
        return {}

    def series_between(self, fewest: int, most: int | None) -> Tuned:
        """S₂ and S₃ bounded directly, and the rest by step 7 at eigenvalues stretched by t. It tunes 1/t."""
        values, _, repeats = self.majorant
        top, squares = values[:, :1], (repeats * values**2).sum(axis=1, keepdims=True)
        second = fewest / (fewest - 1) * squares / 2
        third = 4 / 3 * top * second
        if most in (2, 3):  # the series has no term of degree above the number of items
            chi2 = second if most == 2 else second + third
            return Tuned(np.log1p(chi2[:, 0]), np.zeros(len(top)))
        if top.min() >= _STRETCHED_TOPS[-1] or not np.isfinite(self.traces).all():
            return Tuned(np.full(len(top), np.inf), np.ones(len(top)))
        shrink = np.clip(top / _STRETCHED_TOPS, 1e-300, 1)  # 1/t
        stretched = np.minimum(values[:, None, :] / shrink[:, :, None], 0.99)
        log_products = -(repeats[:, None, :] * np.log1p(-stretched)).sum(axis=2)
        log_whole = _from_product(log_products, self.traces[:, None] / shrink, fewest)
        rest = np.expm1(np.minimum(log_whole, 700)) * shrink**4
        chi2 = second * (1 - shrink**2) + third * (1 - shrink) + rest
        chi2[(shrink == 1) | (log_whole >= 700)] = np.inf
        return Tuned(np.log1p(chi2.min(axis=1)), shrink[np.arange(len(top)), chi2.argmin(axis=1)])

    def truncated(self, n: int) -> Tuned:
        """The lesser of steps 11 and 24, which stay finite as eigenvalues near 1. It tunes the shift a."""
        _, log_gaps, repeats = self.majorant
        shifts = _SHIFTS[:, None]
        rest = shifts / (n + shifts)  # 1 − t
        logs = np.log(rest[:, None] + (n / (n + shifts))[:, None] * np.exp(log_gaps)) - _LOG_ROUNDING
        log_products = -(repeats * logs).sum(axis=2)
        by_degree = n * np.log1p(shifts / n) + log_products
        by_pivots = (
            leading_term(n, shifts) + log_products / 2 + total_excess((1 - rest) * (1 + self.traces), n)
        )
        bounds = np.where(shifts >= 1, np.minimum(by_degree, by_pivots), by_degree)
        return Tuned(bounds.min(axis=0), _SHIFTS[bounds.argmin(axis=0)])


def _from_product(log_products: Floats, traces: Floats, fewest: int) -> Floats:
    """The lesser of eq. 16 and step 24, given −Σ log(1 − λ) and Σ λ, for `fewest` items or more."""
    return np.minimum(
        log_products, log_products / 2 + total_excess(1 + traces) + leading_term_at_half(fewest)
    )
