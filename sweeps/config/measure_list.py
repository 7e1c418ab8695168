"""The setting `measures`: names, alone or with settings of their own, as in `{name: mine.f, k: [1, 2]}`."""

import inspect
from typing import Any

from sweeps.errors import SettingsError
from sweeps.measures.builtin import BUILT_IN
from sweeps.measures.lookup import find_measure
from sweeps.plan.axes import combinations, values


def chosen_measures(raw: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each chosen measure with the settings that are listed beside it, in the order of their columns."""
    chosen: dict[str, dict[str, Any]] = {}
    for item in values("measures", raw["measures"], str):
        settings = dict(item) if isinstance(item, dict) else {"name": item}
        if "name" not in settings:
            raise SettingsError(f"measures: {item} has no name. Write {{name:mine.f,k:[1,2]}}.")
        name = str(settings.pop("name"))
        find_measure(name)
        if chosen.setdefault(name, settings) != settings:
            raise SettingsError(f"measures lists {name} twice. List it once, with a list for each setting.")
    # Built-in measures come first, so that they keep their columns if a user's measure repeats one.
    return {name: chosen[name] for name in BUILT_IN if name in chosen} | chosen


def own_settings(name: str, given: dict[str, Any]) -> list[dict[str, Any]]:
    """Each combination of the settings given to a measure, which must be keywords of its function."""
    try:
        inspect.signature(find_measure(name).function).bind("point", **given)
    except TypeError as error:
        wanted = f"one point and {', '.join(map(str, given))}" if given else "one point"
        raise SettingsError(f"measures: {name} must be a function of {wanted}: {error}.") from None
    except ValueError:  # compiled, and has no signature to check
        pass
    return list(combinations({key: values(f"{name}.{key}", spec, object) for key, spec in given.items()}))
