"""The normal approximation to S and its 1/n term: for matchings whose every cut is crossed often.

Everything is written through the effective resistances R of the coupling, with −R/2 standing for the
inverse covariance. Those are small between close columns, so a weak cut elsewhere costs no digits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from permmix._matching.problem import EPS, TINY, Marginals, Matching
from permmix._matching.scaling import TOLERANCE, balance
from permmix._numerics.laplacian import resistances
from permmix._numerics.stirling import log_poisson_peak, stirling_remainder
from permmix._numerics.types import Floats
from permmix.results import Estimate

# The sizes of the next terms, as multiples of their scales. benchmarks/calibration.py tests them.
_VALUE_ERROR = 0.15
_TABLE_ERROR = 0.3
_GUARD = 1.0  # the largest strain, averaged where it is felt, at which the expansion still means something


@dataclass(frozen=True)
class Normal:
    """The normal approximation to a matching of one block."""

    problem: Matching

    @cached_property
    def _factored(self) -> tuple[Floats, Floats]:
        return resistances(self.problem.coupling)

    @property
    def resistances(self) -> Floats:
        return self._factored[0]

    @property
    def log_density(self) -> float:
        """At the mean."""
        return -0.5 * float(np.log(2 * np.pi * self._factored[1]).sum())

    @property
    def leading_value(self) -> float:
        """The multinomial's value, moved as the normal density moves. Exact for rank one."""
        return self.log_density + float(
            stirling_remainder(self.problem.n) - stirling_remainder(self.problem.totals).sum()
        )

    @property
    def rough_value(self) -> float:
        """`leading_value` made sensible for rare crossings too: no count is met with probability above 1."""
        return self.leading_value + 0.5 * float(np.minimum(np.log(2 * np.pi * self._factored[1]), 0).sum())

    @cached_property
    def apart(self) -> Floats:
        """The resistance between two columns beyond the multinomial's: 0 for duplicates."""
        h = self.problem.totals
        return np.maximum(self.resistances - 1 / h - 1 / h[:, None], 0)

    @cached_property
    def distances(self) -> Floats:
        """The squared Mahalanobis length of each pick's deviation from its row's mean."""
        mean = self.problem.probs @ self.resistances
        return mean - np.einsum("ia,ia->i", mean, self.problem.probs)[:, None] / 2

    @cached_property
    def strain(self) -> Floats:
        """The small parameter at each entry: 0 for rank one, and 1/2F over a cut crossed F times."""
        h, n = self.problem.totals, self.problem.n
        excess = self.distances - 1 / h + 1 / n
        # That can vanish by accident, as on a short cycle. The second form is a sum of squares.
        return np.maximum(np.abs(excess), 0.6 * (excess + 2 * (self.problem.probs / h - 1 / n)))

    @cached_property
    def stress(self) -> Floats:
        """Each entry's share in the size of the first correction."""
        return self.problem.repeats[:, None] * self.problem.probs * self.strain**2

    @property
    def valid(self) -> bool:
        return float((self.stress * self.strain).sum()) <= _GUARD * float(self.stress.sum()) + TINY

    @property
    def next_term(self) -> float:
        """The size of the value's 1/n² term."""
        return _VALUE_ERROR * float((self.stress * (self.strain + 1 / self.problem.n)).sum())

    def table_error(self, strain: Floats) -> Floats:
        """The size of the table's 1/n² term, if its 1/n term has this size."""
        probs = self.problem.probs
        felt = np.einsum("ia,ia->i", probs, self.strain)[:, None]
        second = _TABLE_ERROR * strain * (np.minimum(self.strain + felt, 1) + 1 / self.problem.n)
        # Restoring the totals spreads an entry's error along its row, and then over every row in doubt
        # about the same column.
        doubt = probs * (1 - probs)
        second = np.maximum(second, np.einsum("ia,ia->i", doubt, second)[:, None])
        doubt = self.problem.repeats[:, None] * doubt + TINY**2
        second = np.maximum(second, np.einsum("ia,ia->a", doubt, second) / doubt.sum(axis=0))
        return probs * (second + TOLERANCE / self.problem.n**0.5)


def value(normal: Normal) -> Estimate[float] | None:
    if not normal.valid:
        return None
    problem, h = normal.problem, normal.problem.totals
    correction, rounding = _edgeworth(normal)
    # `leading_value` already holds the multinomial's own correction, to all orders.
    correction += float((1 / h).sum() - 1 / problem.n) / 12
    rounding += 4 * EPS * float(abs(normal.log_density) - log_poisson_peak(h).sum())
    return Estimate(normal.leading_value + correction, normal.next_term + rounding, "saddle", "asymptotic")


def table(normal: Normal) -> Marginals | None:
    """A pick is weighed by the normal density of what it leaves for the other rows to fill."""
    if not normal.valid:
        return None
    result = reweigh(normal.problem, normal.problem.probs, normal.distances - 1 / normal.problem.totals)
    return Marginals(lambda _: result, normal.table_error(normal.strain), "saddle", "asymptotic")


def reweigh(problem: Matching, probs: Floats, distances: Floats) -> Floats:
    """probs · exp(−distances/2), scaled back to the rows' and columns' totals."""
    return balance(np.log(np.maximum(probs, TINY**2)) - distances / 2, problem.repeats, problem.totals)[0]


def _edgeworth(normal: Normal) -> tuple[float, float]:
    """κ₄/8 − κ₁₃²/8 − κ₂₃²/12 for the standardised cumulants of S, and its rounding error."""
    problem, z = normal.problem, normal.distances
    p, c, k = problem.probs, problem.repeats, len(problem.totals)
    inverse = -normal.resistances / 2
    pulled = p @ inverse
    own = np.einsum("ia,ia->i", pulled, p)
    crossed = np.einsum("ia,ia->i", p @ inverse**2 - 2 * pulled**2, p) + own**2
    fourth = c @ ((p * z**2).sum(axis=1) - (p * z).sum(axis=1) ** 2 - 2 * crossed)
    # The third cumulant is Σ_m sym(x_m ⊗ x_m ⊗ y_m). With each row written as its anchor plus a move,
    # its terms of order n cancel on paper.
    anchored = np.eye(k)[problem.anchors]
    move = problem.leaving - anchored * problem.leaving.sum(axis=1, keepdims=True)
    moved = c[:, None] * move
    x = np.vstack([np.eye(k), move])
    y = np.vstack(
        [
            np.diag(moved.sum(axis=0)) - 3 * moved.T @ p + 3 * anchored.T @ moved,
            6 * c[:, None] * anchored + 2 * moved,
        ]
    )
    pulled_x, pulled_y = x @ inverse, y @ inverse
    square, magnitude = 0.0, 0.0
    for start in range(0, len(x), 512):
        part = slice(start, start + 512)
        xx, xy, yx, yy = (left[part] @ right.T for left in (pulled_x, pulled_y) for right in (x, y))
        square += (xx * (xx * yy + 2 * xy * yx)).sum() / 3
        magnitude += (xx**2 * (np.abs(y[part]) @ np.abs(inverse) @ np.abs(y).T)).sum() / 12
    trace = ((pulled_x * x).sum(axis=1) @ y + 2 * (pulled_x * y).sum(axis=1) @ x) / 3
    correction = fourth / 8 - trace @ inverse @ trace / 8 - square / 12
    return float(correction), EPS * float(magnitude + np.abs(trace) @ np.abs(inverse) @ np.abs(trace))
