"""The channel overlap matrix (Definition 1.4) of a mixture."""

import numpy as np

from permmix._numerics.types import Floats
from permmix.flows import log_flows
from permmix.mixture import Mixture

MAX_MATRIX_N = 5000


def overlap_matrix(mixture: Mixture) -> Floats:
    """The n×n matrix A, with each atom repeated by its count, in the order given."""
    if mixture.n > MAX_MATRIX_N:
        raise ValueError(
            f"n = {mixture.n} is past the overlap matrix's limit of {MAX_MATRIX_N}: use spectrum"
        )
    channel = mixture.channel()
    log_counts = np.log(channel.counts)
    items = np.repeat(mixture.labels, mixture.counts)
    return np.exp(log_flows(channel) - log_counts - log_counts[:, None])[np.ix_(items, items)]
