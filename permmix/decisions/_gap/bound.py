"""Upper bounds on the regret gap, through the χ² divergence of a less noisy mixture."""

import math

import numpy as np

from permmix._numerics.stirling import log_multinomial_peak
from permmix._numerics.types import Seed
from permmix.bounds import permutation_bound, upper_bounds
from permmix.chi2 import log1p_chi2
from permmix.decisions._gap.transfer import Transfer
from permmix.mixture import Mixture, check_mixture
from permmix.spaces import Interval

# Error allowance: log(1 + χ²) may be sampled, so it is raised by this many of its errors. At the tolerance
# below, that costs 2% of the bound.
_ERRORS_ADDED = 10
_CHI2_RTOL = 2e-3


def regret_gap_bound(mixture: Mixture, *, rng: Seed = None) -> float:
    """Bound the regret gap from above, at the rates of the paper's Theorems 1.9 and 1.11.

    The bound is a function of V = log(1 + χ²) of a less noisy mixture. For normal means within h of a centre
    it is about V times the lesser of 2(h² + σ²) and 4σ² log n. For Poisson rates up to h it is about V times
    the lesser of h²/2 + 4h and 4h log n. V is computed numerically and raised by ten of its errors.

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
    docs/worst-regret-proof.md, which follows Section 3 of arXiv:2509.12584.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(), [-0.5, 0.5], counts=[5000, 5000])
    >>> pm.regret_gap(mix).value < pm.regret_gap_bound(mix) < 1
    True
    """
    check_mixture(mixture)
    atoms, counts = mixture.distinct.atoms, mixture.distinct.counts
    transfer = Transfer.of(mixture.family, float(atoms.min()), float(atoms.max()))
    if transfer is None or atoms.ndim > 1:
        return math.inf
    if len(atoms) == 1:
        return 0.0
    try:
        less_noisy = Mixture(mixture.family, transfer.less_noisy(atoms), counts)
    except ValueError:  # past the family's limit, where the value for perfect separation bounds V
        kl = -log_multinomial_peak(counts)
    else:
        v = log1p_chi2(less_noisy, rtol=_CHI2_RTOL, rng=rng)
        kl = v.value + _ERRORS_ADDED * v.error
    return min(transfer.bound(kl, mixture.n), transfer.heavy_tail_bound(kl, atoms, counts))


def interval_bound(space: Interval, n: int) -> float:
    """Bound the gap of every mixture of n items from an interval. It is inf for a family with no proof."""
    transfer = Transfer.of(space.family, space.low, space.high)
    if transfer is None:
        return math.inf
    if space.low == space.high:
        return 0.0
    try:
        less_noisy = Interval(space.family, *transfer.less_noisy(np.array([space.low, space.high])))
    except ValueError:  # past the family's limit
        return transfer.bound(permutation_bound(n), n)
    return transfer.bound(min(upper_bounds(less_noisy, n).values()), n)
