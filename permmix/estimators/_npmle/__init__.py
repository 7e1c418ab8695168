"""The nonparametric maximum-likelihood estimator (NPMLE) of a prior, after Kiefer and Wolfowitz.

`estimator` is the public face. Normal means and Poisson rates are fitted in `banded`, whose cost does not
grow with the data's range. Every other scalar family is fitted in `dense`, from a `dense_table` of
likelihoods. Each has its own certificate, and both find the weights by `constrained_newton`.
"""

from permmix.estimators._npmle.estimator import NPMLE, FittedPrior

__all__ = ["NPMLE", "FittedPrior"]
