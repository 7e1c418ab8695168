"""Estimators of θ₁, …, θₙ from the observations alone."""

from collections.abc import Callable
from typing import Any

from permmix.estimators._npmle import NPMLE, FittedPrior
from permmix.estimators.base import Estimator, check_family
from permmix.estimators.james_stein import JamesStein
from permmix.estimators.monotone_erm import MonotoneERM
from permmix.estimators.observation import Observation
from permmix.estimators.robbins import Robbins
from permmix.estimators.tweedie import Tweedie
from permmix.families import Family, Poisson


def _for_counts(estimator: Estimator) -> Callable[[Family], Estimator]:
    """A factory for an estimator that takes no family, and suits only the Poisson one."""

    def make(family: Family) -> Estimator:
        check_family(estimator, family, Poisson)
        return estimator

    return make


# Each takes a family, and raises a ValueError if it does not suit.
ESTIMATORS: dict[str, Callable[[Any], Estimator]] = {
    "observation": Observation,
    "james_stein": JamesStein,
    "tweedie": Tweedie,
    "npmle": NPMLE,
    "robbins": _for_counts(Robbins()),
    "monotone_erm": _for_counts(MonotoneERM()),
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
