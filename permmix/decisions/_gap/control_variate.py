"""An approximation to ‖PI − separable‖² that costs microseconds a histogram, for use as a control variate."""

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.decisions._gap.histogram_model import HistogramModel

# Search heuristics. The steps need not converge, since any fixed function of the histogram is a valid
# control: a poor one costs time and adds no bias.
_STEPS, _MOMENTUM, _LONGEST_STEP = 16, 0.5, 8.0


class ApproximateDistance:
    """The squared distance between the oracles, with the PI oracle in its saddle-point approximation.

    That approximation rescales each atom's column of the posterior until the column totals equal the counts
    (matrix scaling). The scales are found by a quasi-Newton method with momentum. It uses the mean
    histogram's damped Hessian for every histogram, so a step for all of them is two matrix products.

    Attributes
    ----------
    cost : float
        The operations for one histogram.
    """

    def __init__(self, model: HistogramModel) -> None:
        self._model, posterior = model, model.expected.probs
        # The saddle point's first correction lowers an entry by half its squared Mahalanobis distance.
        distances = posterior @ model.damped_resistances
        log_correction = np.maximum(distances.min(axis=1, keepdims=True) - distances, -100) / 2
        self._kernel = posterior * np.exp(log_correction)
        self._weighted_residuals = (self._kernel * model.residuals).transpose(0, 2, 1)
        nodes, atoms = posterior.shape
        self.cost = 1e3 + nodes * (150 + 3 * atoms)  # cost model

    def __call__(self, histograms: Ints) -> Floats:
        model, kernel, repeats = self._model, self._kernel, histograms.astype(float)
        scales = np.ones((len(repeats), kernel.shape[1]))
        step = np.zeros_like(scales)
        for _ in range(_STEPS):
            excess = scales * (repeats / (scales @ kernel.T) @ kernel) - model.counts
            step = _MOMENTUM * step + excess @ model.damped_resistances / 2
            step = np.clip(step - step.mean(axis=1, keepdims=True), -_LONGEST_STEP, _LONGEST_STEP)
            scales *= np.exp(step)
        shifts = scales @ self._weighted_residuals / (scales @ kernel.T)
        return (repeats * (shifts**2).sum(axis=0)) @ model.row_weights
