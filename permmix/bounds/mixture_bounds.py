"""The paper's bounds that one mixture's overlap matrix gives, each on the scale of log(1 + χ²)."""

import math

import numpy as np
from scipy.special import logsumexp

from permmix.bounds.rounding import round_down, round_up
from permmix.flows import log_flows
from permmix.mixture import Mixture, check_mixture
from permmix.spectra import Spectrum, spectrum


def eigenvalue_bound(mixture: Mixture) -> float:
    """Bound one mixture's log(1 + χ²) from above by −Σ log(1 − λ).

    Parameters
    ----------
    mixture : Mixture
        The atoms and their counts.

    Returns
    -------
    float
        An upper bound for this mixture, and for any with its proportions.

    References
    ----------
    Equation 16 of arXiv:2509.12584.

    Examples
    --------
    >>> mixture = pm.Mixture(pm.Gaussian(), [0, 6])
    >>> round(pm.bounds.eigenvalue_bound(mixture), 2)
    5.48
    """
    return round_up(-_ungrouped_spectrum(mixture).log_gaps.sum())


def product_bound(mixture: Mixture) -> float:
    """Give −½ Σ log(1 − λ²), the limit of log(1 + χ²) as all counts grow in proportion.

    Parameters
    ----------
    mixture : Mixture
        The atoms and their counts.

    Returns
    -------
    float
        A lower bound on V* over all n, for any class that holds these atoms. It is no bound on this mixture's
        own value, which can lie on either side.

    References
    ----------
    Theorem 1.5 of arXiv:2509.12584.

    Examples
    --------
    >>> mixture = pm.Mixture(pm.Gaussian(), [0, 6])
    >>> round(pm.bounds.product_bound(mixture), 2)
    2.4
    """
    return round_down(_ungrouped_spectrum(mixture).limiting_log1p_chi2)


def second_eigenvalue_bound(mixture: Mixture) -> float:
    """Give −½ log(1 − λ₂²), the first term of `product_bound`.

    Parameters
    ----------
    mixture : Mixture
        The atoms and their counts.

    Returns
    -------
    float
        A lower bound on V* over all n, for any class that holds these atoms. It is no bound on this mixture's
        own value, which can lie on either side.

    References
    ----------
    Equation 15 of arXiv:2509.12584.

    Examples
    --------
    >>> mixture = pm.Mixture(pm.Gaussian(), [0, 6])
    >>> round(pm.bounds.second_eigenvalue_bound(mixture), 2)
    2.4
    """
    found = _ungrouped_spectrum(mixture)
    return round_down(Spectrum(found.eigenvalues[:2], found.log_gaps[:1]).limiting_log1p_chi2)


def diagonal_bound(mixture: Mixture) -> float:
    """Give −½ log n − ½ Σ log(1 − A_ii²), over all items but that of least A_ii.

    It is never above `product_bound`, and is negative unless the items are well apart.

    Parameters
    ----------
    mixture : Mixture
        The atoms and their counts.

    Returns
    -------
    float
        A lower bound on V* over all n, for any class that holds these atoms. It is no bound on this mixture's
        own value, which can lie on either side.

    References
    ----------
    The second form of Theorem 1.5 of arXiv:2509.12584.

    Examples
    --------
    >>> mixture = pm.Mixture(pm.Gaussian(), [0, 6])
    >>> round(pm.bounds.diagonal_bound(mixture), 2)
    2.4
    """
    check_mixture(mixture)
    channel = mixture.channel()
    h, flows = channel.counts, log_flows(channel)
    own = np.exp(np.diag(flows)) / h / h
    np.fill_diagonal(flows, -np.inf)
    # A lone item's A_ii may round to 1, but what leaves it does not round to 0.
    log_rests = np.where(h == 1, logsumexp(flows, axis=1), np.log1p(-np.minimum(own, 0.5)))
    kept = h - (np.arange(len(h)) == own.argmin())
    total = -0.5 * float(kept[kept > 0] @ (log_rests + np.log1p(own))[kept > 0])
    return round_down(total) - round_up(0.5 * math.log(mixture.n))


def _ungrouped_spectrum(mixture: Mixture) -> Spectrum:
    """Refuse the mixtures whose atoms `spectrum` would group, since no bound may rest on that."""
    check_mixture(mixture)
    mixture.check_size()
    return spectrum(mixture)
