"""The paper's upper bound on the regret gap, through the χ² divergence of a less noisy mixture."""

import numpy as np

from permmix._numerics.stirling import log_multinomial_peak
from permmix._numerics.types import Seed
from permmix.chi2 import log1p_chi2
from permmix.mixture import Mixture

# Error allowance: log(1 + χ²) may be sampled, so it is raised by this many of its errors. At the tolerance
# below, that costs 2% of the bound.
_ERRORS_ADDED = 10
_CHI2_RTOL = 2e-3


def regret_gap_bound(mixture: Mixture, *, rng: Seed = None) -> float:
    """Bound the regret gap from above, by a multiple of a less noisy mixture's V = log(1 + χ²).

    For normal means within h of a centre the bound is 2(h² + σ²) V(√2 θ). For Poisson rates up to h it is
    2h(h + 2) V(2θ). V is computed numerically and raised by ten of its errors.

    Parameters
    ----------
    mixture : Mixture
        The true parameters.
    rng : int or numpy.random.Generator, optional
        Used only if V has to be sampled.

    Returns
    -------
    float
        The bound, or inf for a family other than scalar normal means and Poisson rates.

    References
    ----------
    The proofs of Theorems 1.9 and 1.11 of arXiv:2509.12584: equations 40 to 47, Lemmas 3.1 and 3.2.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(), [-0.5, 0.5], counts=[5000, 5000])
    >>> pm.regret_gap(mix).value < pm.regret_gap_bound(mix) < 1
    True
    """
    transfer = mixture.family.regret_transfer(mixture.atoms)
    if transfer is None:
        return np.inf
    factor, atoms = transfer
    try:
        less_noisy = Mixture(mixture.family, atoms, mixture.counts)
    except ValueError:  # past the family's limit, where the value for perfect separation bounds V
        return -factor * log_multinomial_peak(mixture.distinct.counts)
    v = log1p_chi2(less_noisy, rtol=_CHI2_RTOL, rng=rng)
    return factor * (v.value + _ERRORS_ADDED * v.error)
