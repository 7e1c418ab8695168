"""The measure `estimators`, and the estimators that it finds by name."""

from typing import Any

import permmix as pm
from permmix.estimators import ESTIMATORS, Estimator
from permmix.families import Family
from sweeps.measures.inline import INLINE_MODULE
from sweeps.measures.plugins import load
from sweeps.measures.point import Point


def estimators(point: Point, names: list[str], rtol: float, atol: float) -> dict[str, Any]:
    """Each named estimator's risk, and its regret against both oracles, on the design's mixture."""
    rules = {name: find_estimator(name, point.space.family) for name in names}
    comparison = pm.compare(rules, point.mixture, rtol=rtol, atol=atol, rng=point.rng)
    columns = {"separable_mse": comparison.separable_mse, "pi_mse": comparison.pi_mse}
    for name, scores in comparison.regrets.items():
        columns |= {f"{column_prefix(name)}_{key}": score for key, score in vars(scores).items()}
    fewer = "" if point.mixture.n == point.n else f", {point.mixture.n} items"  # as a witness may have
    return columns | {"draws": comparison.draws, "tail_condition": point.design.condition + fewer}


def find_estimator(name: str, family: Family) -> Estimator:
    """A built-in estimator for this family, or a user's `module.function` of the observations."""
    if name in ESTIMATORS:
        return ESTIMATORS[name](family)
    return load("estimators.names", name, "the observations")


def suitable(family: Family) -> list[str]:
    """The built-in estimators for a family."""
    names = []
    for name, make in ESTIMATORS.items():
        try:
            make(family)
        except ValueError:
            continue
        names.append(name)
    return names


def column_prefix(name: str) -> str:
    """What the names of an estimator's columns, or of a measure's settings, start with."""
    return name.removeprefix(f"{INLINE_MODULE}.").replace(".", "_").lstrip("_")
