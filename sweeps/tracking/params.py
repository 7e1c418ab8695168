"""Lays out a sweep's settings as MLflow's parameters.

Where one run has a number for a parameter and another lacks it, MLflow's parallel-coordinates plot invents a
number for the second. So every run has every built-in numeric setting, as ABSENT if it does not apply.
"""

import inspect
import json
from functools import cache
from typing import Any

from permmix.designs import DESIGNS
from sweeps.measures.families import SPACES
from sweeps.storage.settings import by_override_key

ABSENT = "n/a"
MAX_LENGTH = 500
# The numeric settings that only some sweeps have, besides those of the designs and the families.
_OPTIONAL = (
    "design.step",
    "estimators.atol",
    "estimators.rtol",
    "grid.n",
    "grid.scale.log_n",
    "grid.scale.n",
    "grid.size",
    "refine.rounds",
    "refine.tolerance",
    "regret.atol",
    "regret.rtol",
)


def sweep_params(settings: dict[str, Any]) -> dict[str, str]:
    """The settings under the keys that the command line uses. Each curve has its own value of `n`."""
    params = {key: param_text(value) for key, value in by_override_key(settings)} | {"n": "all"}
    return params | {key: ABSENT for key in _optional_keys() if key not in params}  # listed last


def param_text(value: Any) -> str:
    """A setting's value as MLflow shows it. None stands for a setting that does not apply."""
    if value is None:
        return ABSENT
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 1] + "…"


@cache
def _optional_keys() -> list[str]:
    groups: dict[str, dict[str, Any]] = {"design": dict(DESIGNS), "family": SPACES}
    return list(_OPTIONAL) + [
        f"{group}.{setting.name}"
        for group, choices in groups.items()
        for choice in choices.values()
        for setting in inspect.signature(choice).parameters.values()
        if isinstance(setting.default, int | float)
    ]
