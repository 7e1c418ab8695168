"""A stand-in for ‖PI − separable‖² that costs microseconds a histogram: a control variate, not an answer."""

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.decisions.gap.histogram_model import Population

_STEPS, _MOMENTUM, _LONGEST_STEP = 16, 0.5, 8.0


class Surrogate:
    """The saddle point's table, with the population's damped Hessian in place of each histogram's own.

    That makes a step of the tilt two matrix products for all histograms at once. The steps need not
    converge, since any fixed function of the histogram is a valid control.
    """

    def __init__(self, population: Population) -> None:
        self._population, probs = population, population.expected.probs
        mean = probs @ population.damped_resistances
        self._kernel = probs * np.exp(np.maximum(mean.min(axis=1, keepdims=True) - mean, -100) / 2)
        self._pulls = (self._kernel * population.residuals).transpose(0, 2, 1)
        self.cost = 1e3 + len(probs) * (150 + 3 * probs.shape[1])  # of one histogram

    def __call__(self, histograms: Ints) -> Floats:
        population, kernel, repeats = self._population, self._kernel, histograms.astype(float)
        scales, step = np.ones((len(repeats), kernel.shape[1])), np.zeros((len(repeats), kernel.shape[1]))
        for _ in range(_STEPS):
            excess = scales * (repeats / (scales @ kernel.T) @ kernel) - population.counts
            step = _MOMENTUM * step + excess @ population.damped_resistances / 2
            step = np.clip(step - step.mean(axis=1, keepdims=True), -_LONGEST_STEP, _LONGEST_STEP)
            scales *= np.exp(step)
        squares = ((scales @ self._pulls / (scales @ kernel.T)) ** 2).sum(axis=0)
        return (repeats * squares) @ population.focus
