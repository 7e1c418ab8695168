"""Eigenvalues of the overlap matrix, accurate both near 0 and near 1."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, svdvals
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from permmix._grouping import group
from permmix._numerics.checks import without_negative_zero
from permmix._numerics.laplacian import eliminate, strongest_tree
from permmix._numerics.types import Floats, Ints
from permmix.flows import centred_factor, log_flows
from permmix.mixture import MAX_ATOMS, Mixture, check_mixture

# Error allowance: singular values err by about 1e-16 of the largest, and below this share they are noise.
_RESOLUTION = 1e-13
_NEAR_ONE = 0.99  # Error allowance: above it, 1 − λ would lose over two digits, so it comes from the flows.
# Error allowances, in nats. Gaps are found for a band of scales at a time. A link that is a margin stronger
# or weaker than the band changes them by e⁻¹⁰⁰ nk² at most. The band and both margins fit in float64.
_BAND, _MARGIN = 200.0, 100.0
_PLAIN_SVD_RANGE = 1e-5  # Error allowance: down to this share of the largest, a plain SVD keeps 11 digits.
_SVD_AGREEMENT = 1e-9  # Error allowance: how closely an unconverged Jacobi SVD must pass its checks.
_LOG_PRODUCT_DOMINATES = 50  # Error allowance: beside e⁵⁰, 1 + Σ λ is below rounding.
_GROUPING_RTOL = 1e-4  # Search heuristic: sets the width of the cells. Their error is measured.
_LEAST_GROUPING_ERROR = 1e-10  # Error allowance: a smaller move may be rounding.


@dataclass(frozen=True)
class Spectrum:
    """The eigenvalues of a mixture's overlap matrix, and their distances from 1.

    Attributes
    ----------
    eigenvalues : numpy.ndarray
        One for each atom, descending from λ₁ = 1. The n×n matrix's others are 0. One below 1e-26 λ₂ cannot
        be resolved, and is given as 0. If the atoms were grouped, these are only the leading ones.
    log_gaps : numpy.ndarray
        log(1 − λ) for λ₂, λ₃, …. These stay accurate where λ rounds to 1.
    error : float
        0, unless the atoms were grouped. Then it estimates the largest error in any of `log_gaps`, and so
        in any eigenvalue. An eigenvalue below it may have no correct digit.

    References
    ----------
    Definition 1.4 and Theorem 1.5 of arXiv:2509.12584.

    Examples
    --------
    >>> result = pm.spectrum(pm.Mixture(pm.Binomial(1), [0.25, 0.75]))
    >>> round(result.limiting_log1p_chi2, 5)  # −½ log(1 − ¼²)
    0.03227
    """

    eigenvalues: Floats
    log_gaps: Floats
    error: float = 0.0

    @property
    def limiting_log1p_chi2(self) -> float:
        """Theorem 1.5's spectral product, which log(1 + χ²) nears as every count grows.

        Not a bound at any one n: the exact value can lie on either side.
        """
        rest = self.eigenvalues[1:]
        # (1 − λ)(1 + λ) where λ may have rounded to 1; for small λ those two logs would cancel.
        terms = np.where(rest > 0.5, self.log_gaps + np.log1p(rest), np.log1p(-(np.minimum(rest, 0.5) ** 2)))
        return float(without_negative_zero(-0.5 * terms.sum()))

    @property
    def log_conjectured_scale(self) -> float:
        """log(Π 1/(1 − λ) − 1 − Σ λ) over λ₂, λ₃, …. Section 4 conjectures that χ² is within a multiple."""
        if (log_product := -float(self.log_gaps.sum())) > _LOG_PRODUCT_DOMINATES:
            return log_product
        # Only positive terms are added, since the first two orders cancel.
        rest = self.eigenvalues[1:]
        odds = rest * np.exp(-self.log_gaps)
        earlier = np.expm1(np.append(0.0, -np.cumsum(self.log_gaps))[:-1])
        scale = float(odds @ (rest + earlier))
        return float(np.log(scale)) if scale else -np.inf


def spectrum(mixture: Mixture) -> Spectrum:
    """Compute the spectrum of a mixture's overlap matrix, at a cost that does not grow with n.

    Parameters
    ----------
    mixture : Mixture
        Past 2,000 distinct atoms, scalar ones are grouped and others are refused.

    Returns
    -------
    Spectrum
        The eigenvalues, and the logs of their distances from 1.

    References
    ----------
    Definition 1.4 of arXiv:2509.12584.

    Examples
    --------
    >>> result = pm.spectrum(pm.Mixture(pm.Poisson(), [0, 800]))
    >>> result.eigenvalues
    array([1., 1.])
    >>> result.log_gaps.round(2)
    array([-799.31])
    """
    check_mixture(mixture)
    grouping = group(mixture, _GROUPING_RTOL) if len(mixture.distinct.atoms) > MAX_ATOMS else None
    if grouping is None:
        return _ungrouped(mixture, len(mixture.atoms))
    size = len(grouping.finer.atoms)
    fine = _ungrouped(grouping.finer, size)
    coarse = _ungrouped(grouping.mixture, size).log_gaps
    differs = fine.log_gaps != coarse  # Both may be −inf.
    move = np.abs(fine.log_gaps[differs] - coarse[differs]).max(initial=0)
    return replace(fine, error=float(move) + _LEAST_GROUPING_ERROR)


def _ungrouped(mixture: Mixture, size: int) -> Spectrum:
    """The spectrum, padded with zeros to `size` eigenvalues."""
    channel = mixture.channel()
    singular = svdvals(centred_factor(channel))[: len(channel.counts) - 1]
    singular = singular[singular > _RESOLUTION * singular.max(initial=0)]
    rest = np.pad(singular**2, (0, size - 1 - len(singular)))
    large = int((rest > _NEAR_ONE).sum())
    log_gaps = without_negative_zero(np.log1p(-np.minimum(rest, _NEAR_ONE)))
    if large:
        log_gaps[:large] = _log_gaps(log_flows(channel), channel.counts)[:large]
        rest[:large] = -np.expm1(log_gaps[:large])
    return Spectrum(np.append(1.0, rest), log_gaps)


def _log_gaps(flows: Floats, counts: Ints) -> Floats:
    """Every log(1 − λ), ascending, from log-flows that may lie far outside float64's range.

    The j-th gap is within a factor nk² of the j-th link of the strongest spanning tree. So gaps are
    found a band of scales at a time, with far stronger links contracted and far weaker ones cut.
    """
    k = len(counts)
    order, parent = strongest_tree(flows)
    links = np.sort(flows[order[1:], parent[order[1:]]])[::-1]
    first, second = np.nonzero(np.triu(flows >= max(links[-1] - _MARGIN, -np.finfo(float).max), 1))
    edges = flows[first, second]
    gaps: list[float] = []
    while len(gaps) < k - 1 and (top := links[len(gaps)]) > -np.inf:
        strong = edges - top > _MARGIN
        cells, cell = connected_components(
            coo_array((strong[strong], (first[strong], second[strong])), (k, k))
        )
        live = (edges - top > -_BAND - _MARGIN) & (cell[first] != cell[second])
        used, ends = np.unique([cell[first[live]], cell[second[live]]], return_inverse=True)
        weights = coo_array((np.exp(edges[live] - top), ends.reshape(2, -1)), (len(used),) * 2).toarray()
        band = top + _graded_log_eigenvalues(weights + weights.T, np.bincount(cell, counts)[used])
        contracted = k - cells
        gaps.extend(band[len(gaps) - contracted : int((links - top >= -_BAND).sum()) - contracted])
    return np.pad(np.sort(gaps), (k - 1 - len(gaps), 0), constant_values=-np.inf)


def _graded_log_eigenvalues(weights: Floats, masses: Floats) -> Floats:
    """Logs of the Laplacian's non-zero eigenvalues relative to `masses`, descending."""
    upper, pivots, order = eliminate(weights, masses)
    factor = (np.sqrt(pivots)[:, None] * upper / np.sqrt(masses[order]))[pivots > 0].T
    singular = svdvals(factor)
    if singular[-1] < _PLAIN_SVD_RANGE * singular[0]:
        # Jacobi's method is slower, but accurate whatever the columns' scales (Demmel and Veselić, 1992).
        scaled, _, _, work, _, info = lapack.dgejsv(factor, joba=0, jobu=3, jobv=3, jobr=0, jobp=0)
        plain, singular = singular, np.sort(scaled * work[0] / work[1])[::-1]
        # With a thousand values it can run out of sweeps on rotations that no longer change them.
        if info and not _jacobi_is_right(singular, plain, factor):
            raise ArithmeticError(f"the Jacobi SVD did not converge (LAPACK code {info})")
    return 2 * np.log(singular)


def _jacobi_is_right(singular: Floats, plain: Floats, factor: Floats) -> bool:
    """Check Jacobi's singular values: the large ones against the `plain` SVD, and all by their product.

    They are the norms of the rotated columns, whose product equals the volume only if those are orthogonal.
    """
    large = plain > _PLAIN_SVD_RANGE * plain[0]
    scales = np.abs(factor).max(axis=0)
    log_volume = np.log(svdvals(factor / scales)).sum() + np.log(scales).sum()
    return (
        np.allclose(singular[large], plain[large], _SVD_AGREEMENT, 0)
        and abs(np.log(singular).sum() - log_volume) < _SVD_AGREEMENT
    )
