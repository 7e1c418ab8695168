"""From estimators' names to callables."""

from permmix.estimators import ESTIMATORS, Estimator
from permmix.families import Family
from sweeps.measures.plugins import load


def find_estimator(name: str, family: Family) -> Estimator:
    """A built-in estimator for this family, or a user's `module.function` of the observations."""
    return (
        ESTIMATORS[name](family) if name in ESTIMATORS else load("estimators.names", name, "the observations")
    )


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
    return name.replace(".", "_").lstrip("_")
