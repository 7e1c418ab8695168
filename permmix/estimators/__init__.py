"""Estimators of θ₁, …, θₙ from the observations alone."""

from collections.abc import Callable

from permmix.estimators.contract import Estimator, check_family
from permmix.estimators.james_stein import JamesStein
from permmix.estimators.monotone_erm import MonotoneERM
from permmix.estimators.npmle import NPMLE, FittedPrior
from permmix.estimators.observation import Observation
from permmix.estimators.robbins import Robbins
from permmix.estimators.tweedie import Tweedie
from permmix.families import Gaussian, Poisson, ScipyFamily
from permmix.families.base import Family


def _only_for(estimator: Estimator, *suited: type[Family]) -> Callable[[Family], Estimator]:
    def make(family: Family) -> Estimator:
        check_family(estimator, family, *suited)
        return estimator

    return make


ESTIMATORS: dict[str, Callable[[Family], Estimator]] = {
    "observation": _only_for(Observation(), Gaussian, Poisson, ScipyFamily),
    "james_stein": JamesStein,
    "tweedie": Tweedie,
    "npmle": NPMLE,
    "robbins": _only_for(Robbins(), Poisson),
    "monotone_erm": _only_for(MonotoneERM(), Poisson),
}

__all__ = [
    "ESTIMATORS",
    "NPMLE",
    "Estimator",
    "FittedPrior",
    "JamesStein",
    "MonotoneERM",
    "Observation",
    "Robbins",
    "Tweedie",
]
