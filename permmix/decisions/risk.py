"""The separable oracle's risk."""

import numpy as np
import scipy

from permmix.flows import log_flows
from permmix.mixture import Mixture, check_mixture
from permmix.results import Estimate

_QUADRATURE_ERROR = 1e-10  # error allowance, relative: a hundred times the channel's 12 digits


def separable_risk(mixture: Mixture) -> Estimate[float]:
    """Compute the risk of the separable oracle, as a total over the n coordinates.

    It is n times the Bayes risk when the prior is the parameters' empirical distribution.

    Parameters
    ----------
    mixture : Mixture
        The true parameters.

    Returns
    -------
    Estimate
        E‖separable oracle − θ‖², by quadrature.

    References
    ----------
    Equations 5 and 36 of arXiv:2509.12584.

    Examples
    --------
    >>> mix = pm.Mixture(pm.Gaussian(), [0, 5], counts=[950, 50])
    >>> round(pm.separable_risk(mix).value, 1)
    45.3
    """
    check_mixture(mixture)
    channel = mixture.channel()
    features = mixture.distinct.atoms.reshape(len(channel.counts), -1)
    # A posterior variance is half the mean squared distance between two draws from the posterior. The flow
    # between atoms a and b is the expected number of observations for which those draws are a and b.
    squared_distances = scipy.spatial.distance.cdist(features, features, "sqeuclidean")
    risk = float((np.exp(log_flows(channel)) * squared_distances).sum() / 2)
    return Estimate(risk, (_QUADRATURE_ERROR + channel.error) * risk, "quadrature", "exact")
