"""The channel overlap matrix (Definition 1.4) of a mixture."""

import numpy as np

from permmix._numerics.types import Floats
from permmix.flows import log_flows
from permmix.mixture import Mixture, check_mixture

MAX_MATRIX_N = 5000  # The limit on n, at which the matrix takes 200 MB.


def overlap_matrix(mixture: Mixture) -> Floats:
    """Compute the channel overlap matrix, A_ij = ∫ pᵢ pⱼ / Σₖ pₖ.

    A_ij is the probability that the posterior attributes an observation from parameter i to parameter j.

    Parameters
    ----------
    mixture : Mixture
        A mixture with n ≤ 5000. `spectrum` gives the eigenvalues for any n.

    Returns
    -------
    numpy.ndarray
        The symmetric, doubly stochastic n×n matrix. Atoms are in the order given, each repeated by its count.

    References
    ----------
    Definition 1.4 of arXiv:2509.12584.

    Examples
    --------
    >>> pm.overlap_matrix(pm.Mixture(pm.Binomial(1), [0.25, 0.75]))
    array([[0.625, 0.375],
           [0.375, 0.625]])
    """
    check_mixture(mixture)
    if mixture.n > MAX_MATRIX_N:
        raise ValueError(
            f"n = {mixture.n} is past the overlap matrix's limit of {MAX_MATRIX_N}: use spectrum"
        )
    channel = mixture.channel()
    log_counts = np.log(channel.counts)
    items = np.repeat(mixture.labels, mixture.counts)
    return np.exp(log_flows(channel) - log_counts - log_counts[:, None])[np.ix_(items, items)]
