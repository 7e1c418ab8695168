"""Bounds on the eigenvalues of a class's mixtures, and the bounds on log(1 + χ²) that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from permmix._numerics.types import Floats

# Search heuristics: every value of t gives a bound, and these are the ones tried.
_STRETCHES = np.linspace(0.02, 0.98, 49)  # tλ₂ in step 8


@dataclass(frozen=True)
class EigenvalueBounds:
    """What holds for every mixture within each cell of a partition. Upper bounds need nothing else.

    Row i stands for `copies` congruent cells. In each, log(1 − λ) ≥ log_gaps[i] for λ₂, λ₃, … in turn,
    the later eigenvalues have −Σ log(1 − λ) ≤ tails[i], and all together sum to at most traces[i].
    """

    log_gaps: Floats
    tails: Floats
    traces: Floats
    copies: int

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
        # The allowance covers cancellation here, which −log(1 − λ) would magnify near 1.
        left = self.traces[:, None] * (1 + 1e-12) - (np.cumsum(full, axis=1) - full)
        values = np.clip(left, 0, full)
        cut = left < full
        log_gaps = np.where(cut, np.log1p(-np.where(cut, values, 0)), self.log_gaps)
        repeats = np.ones_like(full)
        repeats[:, -1] = np.maximum(left[:, -1] / np.maximum(full[:, -1], 1e-300), 1)
        return values, log_gaps, repeats

    def of_items(self, n: int) -> "EigenvalueBounds":
        """For at most n items, which have only n − 1 eigenvalues to fill."""
        full = -np.expm1(self.log_gaps[:, : n - 1])
        most = full.sum(axis=1) + (n - 1 - full.shape[1]) * full[:, -1]
        return replace(self, traces=np.minimum(self.traces, most)) if (most < self.traces).any() else self

    @cached_property
    def spectral(self) -> Floats:
        """Step 7: eq. 16 at the majorant, or at every eigenvalue's own bound if that is less."""
        _, log_gaps, repeats = self.majorant
        return np.minimum(-(repeats * log_gaps).sum(axis=1), self.tails - self.log_gaps.sum(axis=1))

    @cached_property
    def series(self) -> Floats:
        """Step 8: S₂ and S₃ bounded directly, and the rest of χ² by eq. 16 at stretched eigenvalues."""
        values, _, repeats = self.majorant
        top, squares = values[:, :1], (repeats * values**2).sum(axis=1, keepdims=True)
        shrink = np.minimum(top / _STRETCHES, 1)  # 1/t
        stretched = values[:, None, :] / np.maximum(shrink, 1e-300)[:, :, None]
        log_products = -(repeats[:, None, :] * np.log1p(-np.minimum(stretched, 0.99))).sum(axis=2)
        rest = np.expm1(np.minimum(log_products, 700)) * shrink**4
        usable = (shrink < 1) & (log_products < 700)
        first_terms = squares * (0.75 * (1 - shrink**2) + 2 * top * (1 - shrink))
        chi2 = np.where(usable, first_terms + rest, np.inf).min(axis=1)
        return np.log1p(np.maximum(chi2, top[:, 0] ** 2))

    def truncated(self, n: int) -> Floats:
        """Step 11: −n log t − Σ log(1 − tλ), at the best t = 1 − s."""
        _, log_gaps, repeats = self.majorant
        s = 1 / (1 + n / (0.05 * 1.25 ** np.arange(80)))[:, None, None]
        logs = np.logaddexp(np.log(s), np.log1p(-s) + log_gaps) - 1e-14  # for rounding where λ is near 0
        return (-n * np.log1p(-s[:, 0]) - (repeats * logs).sum(axis=2)).min(axis=0)
