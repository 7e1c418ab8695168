"""The regret gap with the PI oracle replaced by a linear tilt: its limit in n, and a control variate."""

import numpy as np

from permmix._matching.methods.saddlepoint import Normal
from permmix._matching.problem import EPS
from permmix._numerics.laplacian import strongest_tree
from permmix._numerics.types import Floats, Ints
from permmix.decisions.gap.histogram_model import Population
from permmix.flows import centred_factor
from permmix.results import Estimate

_LIMIT_ERROR = 2.0  # the 1/n term as a multiple of its scale; benchmarks/calibration.py tests it
_GUARD = 0.2  # the largest relative error at which that scale can be trusted


class LinearTilt:
    """A histogram whose posterior totals miss the counts by s moves the estimate at node q by c_q · H⁺s.

    Here c_qa = Cov(θ, 1{atom a} | node q) and H is the covariance of the totals, both for the mean histogram.
    """

    def __init__(self, population: Population) -> None:
        self._population, expected = population, population.expected
        self._scored = expected.repeats * population.focus
        self._slopes = population.residuals * expected.probs
        factor, roots = centred_factor(population.channel), np.sqrt(population.counts)
        self._centred = factor.T @ factor * roots / roots[:, None]  # T − 1wᵀ, and Cov s = H (T − 1wᵀ)
        pulls = self._slopes @ population.damped_resistances / 2
        self._form = sum((pull.T * self._scored) @ pull for pull in pulls)
        laplacian = np.diag(expected.coupling.sum(axis=1)) - expected.coupling
        self.damped_gap = float((self._form * (laplacian @ self._centred)).sum())
        # Beside an eigenvalue near 1, those of near-duplicate atoms are lost to rounding, and that mean too.
        rounding = EPS * np.abs(self._form).ravel() @ (np.abs(laplacian) @ np.abs(self._centred)).ravel()
        # Where confusions are rare enough, the misses of a drawn histogram are nothing but rounding.
        rounding += EPS**2 * (population.counts @ np.abs(self._form) @ population.counts)
        if rounding > 1e-4 * self.damped_gap:
            self._form, self.damped_gap = 0 * self._form, 0.0

    def limit(self) -> Estimate[float] | None:
        """Σ_j λ_j/(1 − λ_j) · E Cov(θ, ψ_j | X)², or None unless every cut that matters is crossed often."""
        expected = self._population.expected
        order, parent = strongest_tree(expected.coupling)
        if expected.coupling[order[1:], parent[order[1:]]].min() < 1e-100:
            return None
        normal = Normal(expected)
        squares = ((self._slopes @ self._centred) * (self._slopes @ normal.resistances)).sum(axis=(0, 2)) / -2
        strain = (expected.probs * normal.strain).sum(axis=1) + 1 / expected.n
        # The second-order move, which dominates at a rare node between a tiny rate and a large one.
        second = ((np.abs(self._slopes) * np.minimum(normal.strain, 1)).sum(axis=2) ** 2).sum(axis=0)
        value = float(self._scored @ squares)
        error = _LIMIT_ERROR * float(self._scored @ np.maximum(np.abs(squares) * strain, second / 2))
        error = max(error, self._population.forced_gap())
        if not error <= _GUARD * value:
            return None
        return Estimate(value, error + self._population.blur(value), "limit", "asymptotic")

    def control(self, histograms: Ints) -> Floats:
        """The damped tilt's squared length for each histogram. Its mean is `damped_gap` at every n."""
        expected = self._population.expected
        misses = (histograms - expected.repeats) @ expected.probs
        return ((misses @ self._form) * misses).sum(axis=1)
