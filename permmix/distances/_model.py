"""A mixture on its quadrature nodes, with what the spectrum of its overlap matrix says about a data set.

Below, π(x) is the separable posterior given one observation x, and w = h/n holds the atoms' weights. The
*score* of x is (π(x) − w)/√w. Under Qₙ it has mean 0, and its covariance has the eigenvalues λ₂, λ₃, ….
"""

from functools import cached_property
from typing import Literal

import numpy as np

from permmix._numerics.stirling import log_multinomial_peak
from permmix._numerics.types import Floats, Ints
from permmix.decisions._gap.histogram_model import HistogramModel
from permmix.mixture import Mixture

Name = Literal["kl", "tv"]

_LEAST_EIGENVALUE = 1e-8  # error allowance, as a share of λ₂: smaller ones have inaccurate eigenvectors
_MAX_CONTROL_CHANNEL_ERROR = 1e-5  # error allowance: on a rougher channel the control's mean is too uncertain


class Model:
    """What the limit and the simulation share.

    Attributes
    ----------
    nodes : HistogramModel
        The finite model on the quadrature nodes.
    marginal : numpy.ndarray
        Each node's probability under Qₙ.
    log_peak : float
        log P(Multinomial(n, w) = h). The likelihood ratio dPₙ/dQₙ is at most exp(−log_peak).
    eigenvalues : numpy.ndarray
        λ₂, λ₃, …, descending.
    """

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.n = mixture, mixture.n
        self.nodes = HistogramModel.of(mixture, slice(None))
        self.weights = self.nodes.counts / self.n
        self.marginal = self.nodes.masses @ self.weights
        self.log_peak = float(log_multinomial_peak(self.nodes.counts))
        self.node_scores = self.scores(self.nodes.log_posterior)
        eigenvalues, vectors = np.linalg.eigh((self.node_scores.T * self.marginal) @ self.node_scores)
        kept = np.flatnonzero(eigenvalues > _LEAST_EIGENVALUE * eigenvalues[-1])[::-1]
        self.eigenvalues = np.minimum(eigenvalues[kept], 1)
        self._to_eigenfunctions = vectors[:, kept] / np.sqrt(self.eigenvalues)

    def scores(self, log_posterior: Floats) -> Floats:
        """The score of each row."""
        return np.expm1(log_posterior - np.log(self.weights)) * np.sqrt(self.weights)

    @cached_property
    def node_information(self) -> Floats:
        """The squared length of each node's score."""
        return (self.node_scores**2).sum(axis=1)

    @cached_property
    def trace(self) -> float:
        """λ₂ + λ₃ + …, which is the mean squared length of a score."""
        return float(self.marginal @ self.node_information)

    def largest(self, name: Name) -> float:
        """The distance if every observation revealed its atom, which no other channel exceeds."""
        return -self.log_peak if name == "kl" else -float(np.expm1(self.log_peak))

    @cached_property
    def damped_eigenvalues(self) -> Floats:
        """The eigenvalues, kept from 1 by what one item can change. They only steer the work."""
        return self.eigenvalues / (1 + self.eigenvalues * self._damping)

    @cached_property
    def rough_log1p_chi2(self) -> float:
        """A guess at V = log(1 + χ²): its limit, with the eigenvalues damped."""
        return min(-float(np.log1p(-self.eigenvalues * self.damped_eigenvalues).sum()) / 2, -self.log_peak)

    def quadratic_control(self, scores: Floats, repeats: Ints, total_scores: Floats) -> float:
        """Σ_j c_j (Z_j² − (1 − λ_j) M_j), which has mean 0 under Pₙ at every n.

        Over a data set, the j-th eigenfunction has the sum √n Z_j and the mean square M_j. With
        c_j = λ_j/(1 − λ_j), the control tends to 2 (KL − log dPₙ/dQₙ).
        """
        squares = (total_scores @ self._to_eigenfunctions) ** 2
        diagonal = repeats @ (scores @ self._to_eigenfunctions) ** 2
        return float(self._coefficients @ (squares - (1 - self.eigenvalues) * diagonal)) / self.n

    @property
    def quadratic_control_iid_mean(self) -> float:
        """The mean of `quadratic_control` under Qₙ."""
        return float(self._coefficients @ self.eigenvalues)

    @cached_property
    def _coefficients(self) -> Floats:
        """The c_j, damped so that one item cannot dominate the control."""
        if self.nodes.error > _MAX_CONTROL_CHANNEL_ERROR:
            return np.zeros_like(self.eigenvalues)
        return self.damped_eigenvalues / (1 - self.damped_eigenvalues)

    @cached_property
    def _damping(self) -> Floats:
        """About what one item adds to each Z_j²: 1/h for an eigenfunction that rests on h items."""
        return self.marginal @ (self.node_scores @ self._to_eigenfunctions) ** 4 / self.n
