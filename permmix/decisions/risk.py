"""The separable oracle's risk."""

import numpy as np
import scipy

from permmix.flows import log_flows
from permmix.mixture import Mixture
from permmix.results import Estimate

_CHANNEL_ERROR = 1e-10  # relative


def separable_risk(mixture: Mixture) -> Estimate[float]:
    """MSE(θ, separable oracle), a total over the n coordinates.

    A posterior variance is half the mean squared distance between two draws, and the flows count such pairs.
    """
    channel = mixture.channel()
    features = mixture.distinct.atoms.reshape(len(channel.counts), -1)
    risk = float(
        (np.exp(log_flows(channel)) * scipy.spatial.distance.cdist(features, features, "sqeuclidean")).sum()
        / 2
    )
    return Estimate(risk, (_CHANNEL_ERROR + channel.error) * risk, "quadrature", "exact")
