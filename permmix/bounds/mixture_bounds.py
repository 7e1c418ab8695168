"""The paper's bounds that one mixture's overlap matrix gives, each on the scale of log(1 + χ²)."""

import math

import numpy as np
from scipy.special import logsumexp

from permmix.bounds.rounding import down, up
from permmix.flows import log_flows
from permmix.mixture import Mixture
from permmix.spectra import Spectrum, spectrum


def eigenvalue_bound(mixture: Mixture) -> float:
    """Eq. 16: −Σ log(1 − λ), an upper bound for this mixture and for any with its proportions."""
    return up(-spectrum(mixture).log_gaps.sum())


def product_bound(mixture: Mixture) -> float:
    """Theorem 1.5: −½ Σ log(1 − λ²), a lower bound over all n for any class that holds these atoms.

    It is no bound on this mixture's own value, which can lie on either side.
    """
    return down(spectrum(mixture).limiting_log1p_chi2)


def second_eigenvalue_bound(mixture: Mixture) -> float:
    """Eq. 15: the first term of `product_bound`, and a lower bound in the same sense."""
    found = spectrum(mixture)
    return down(Spectrum(found.eigenvalues[:2], found.log_gaps[:1]).limiting_log1p_chi2)


def diagonal_bound(mixture: Mixture) -> float:
    """Theorem 1.5's second form: −½ log n − ½ Σ log(1 − A_ii²), over all items but that of least A_ii.

    It is never above `product_bound`, and is negative unless the items are well apart.
    """
    channel = mixture.channel()
    h, flows = channel.counts, log_flows(channel)
    own = np.exp(np.diag(flows)) / h / h
    np.fill_diagonal(flows, -np.inf)
    # A lone item's A_ii may round to 1, but what leaves it does not round to 0.
    log_rests = np.where(h == 1, logsumexp(flows, axis=1), np.log1p(-np.minimum(own, 0.5)))
    kept = h - (np.arange(len(h)) == own.argmin())
    total = -0.5 * float(kept[kept > 0] @ (log_rests + np.log1p(own))[kept > 0])
    return down(total) - up(0.5 * math.log(mixture.n))
