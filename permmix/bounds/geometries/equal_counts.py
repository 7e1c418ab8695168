"""Witnesses in any geometry: given atoms with equal counts, valued from bounds on their flows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigvalsh

from permmix._numerics.stirling import log_even_peak
from permmix._numerics.types import Floats
from permmix.bounds.rounding import down
from permmix.bounds.witness import FEW_ITEMS, Witness, best, valued
from permmix.mixture import Mixture

COUNTS = np.unique(np.round(1.07 ** np.arange(443)))  # worth trying, from 1 to the limit on n


@dataclass(frozen=True, eq=False)
class Layout:
    """One item at each atom of `singles`. Equal counts h multiply every flow by h and keep the spectrum."""

    singles: Mixture
    leaks: Floats  # upper bounds on each 1 − A_aa
    limit: float  # a lower bound on Theorem 1.5's product
    summable: bool  # whether the atoms have an exact channel
    _exact: dict[int, Witness] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, singles: Mixture, log_flows: Floats, summable: bool = True) -> "Layout":
        """From upper bounds on log A_ab, whose Laplacian then has eigenvalues above the gaps."""
        k = len(log_flows)
        log_flows = np.where(np.eye(k, dtype=bool), -np.inf, log_flows)
        if (scale := log_flows.max()) == -np.inf:
            return cls(singles, np.zeros(k), np.inf, summable)
        flows = np.exp(log_flows - scale)
        sums = flows.sum(axis=1)
        log_gaps = np.minimum(scale + np.log(eigvalsh(np.diag(sums) - flows)[1:] + 1e-12 * k), 0)
        limit = -0.5 * float(np.sum(log_gaps + np.log1p(-np.expm1(log_gaps)))) - 1e-14 * k
        return cls(singles, sums * np.exp(scale) * (1 + 1e-12), down(limit), summable)

    @property
    def information(self) -> float:
        """A lower bound on the χ² mutual information of the even prior."""
        return float(np.maximum(1 - self.leaks, 0).sum() - 1 - 1e-14 * len(self.leaks))

    def diagonal(self, n: int) -> tuple[float, int]:
        """The best lower bound from P(S = h) ≥ Π T_aa^h with at most n items, and its count h."""
        k = len(self.leaks)
        if self.leaks.max() >= 1:
            return 0.0, 1
        h = np.append(COUNTS[k * COUNTS < n], n // k)
        values = h * np.log1p(-self.leaks).sum() - log_even_peak(k * h, k)
        return down(values.max() - 1e-13 * k), int(h[values.argmax()])

    def exact(self, h: int) -> Witness:
        if h not in self._exact:
            self._exact[h] = valued(self.repeated(h))
        return self._exact[h]

    def repeated(self, h: int) -> Mixture:
        return Mixture(self.singles.family, self.singles.atoms, self.singles.counts * h)


def best_of_layouts(layouts: Sequence[Layout], n: int, found: Witness) -> Witness:
    """`found`, or a layout that beats it with at most n items."""
    hopes = []
    for layout in layouts:
        if (k := len(layout.leaks)) > n:
            continue
        value, h = layout.diagonal(n)
        if value > found.value:
            found = Witness(value, "diagonal", layout.repeated(h))
        # The swaps that the diagonal leaves out make room for up to twice its count.
        for count in {1, h, min(round(1.6 * h), n // k)}:
            crossings = count * layout.leaks.sum()
            if layout.summable and (k <= 4 or k * count <= FEW_ITEMS) and crossings > 0.02:
                stay = count * np.log1p(-np.minimum(layout.leaks, 0.5)).sum()
                hopes.append((float(0.6 * stay - log_even_peak(k * count, k)), k, count, layout))
    for hope, _, count, layout in sorted(hopes, key=lambda one: one[:3], reverse=True):
        if hope > found.value:
            with suppress(ValueError):  # the channel is past its size limit, so the diagonal stands
                found = best([found, layout.exact(count)])
    return found


def best_limit(layouts: Sequence[Layout]) -> Witness:
    return best(Witness(layout.limit, "limit", layout.singles) for layout in layouts)
