"""From the keywords of `sweeps.sweep` to the overrides that one would type for the command."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

from sweeps.errors import SettingsError

# The settings that choose a file of conf/ by its name.
GROUPS = ("family", "design", "cluster", "experiment")

NameOf = Callable[[Callable[..., Any]], str]


def to_overrides(settings: Mapping[str, Any], name_of: NameOf) -> list[str]:
    """The overrides for these keywords. `name_of` gives the dotted name that stands for a function."""
    overrides = []
    for key, given in settings.items():
        value = _plain(key, given, name_of)
        if key in GROUPS:
            value = value if isinstance(value, dict) else {"name": value}
            overrides += _choice(key, value.pop("name", None))
        # With `++` Hydra takes any key, and an unknown one is then refused with a suggestion.
        overrides += [f"++{name}={_typed(leaf)}" for name, leaf in _leaves(key, value)]
    return overrides


def _choice(group: str, name: Any) -> list[str]:
    if name is None:
        return []
    names = name if isinstance(name, list) else [name]
    if not names or not all(isinstance(each, str) and re.fullmatch(r"[\w.-]+", each) for each in names):
        raise SettingsError(f"{group} must be a name, or a dict with a name and settings, not {name!r}.")
    if group == "family" and any("." in each for each in names):
        if len(names) > 1:
            raise SettingsError("family: a family of your own cannot be in a list. Sweep it by itself.")
        return [f"family.name={_typed(names[0])}"]
    return [f"{group}=[{','.join(names)}]" if len(names) > 1 else f"{group}={names[0]}"]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each dotted key with its value. A dict that is given to a family's setting is one value."""
    if isinstance(value, dict) and not key.startswith("family."):
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name}", inner)
    else:
        yield key, value


def _plain(key: str, value: Any, name_of: NameOf) -> Any:
    """A copy made of None, booleans, numbers, text, lists and dicts."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        if bad := [name for name in value if not (isinstance(name, str) and name.isidentifier())]:
            raise SettingsError(f"{key}: a setting's name must be one word, not {bad[0]!r}.")
        return {name: _plain(f"{key}.{name}", inner, name_of) for name, inner in value.items()}
    if isinstance(value, list | tuple | range | zip):
        return [_plain(key, item, name_of) for item in value]
    if hasattr(value, "tolist"):
        return _plain(key, value.tolist(), name_of)
    if callable(value) and key in ("measures", "measures.name", "family", "family.name", "estimators.names"):
        return name_of(value)
    raise SettingsError(f"{key} must be made of numbers, text, lists and dicts, not {value!r:.80}.")


def _typed(value: Any) -> str:
    """A plain value in the grammar of Hydra's overrides."""
    if isinstance(value, str):
        # Backslashes are doubled before a quote and at the end, and `${` would start an interpolation.
        literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
        return "'" + re.sub(r"(\\*)('|\Z)", r"\1\1\2", literal).replace("'", r"\'") + "'"
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_typed(inner)}" for name, inner in value.items()) + "}"
    return "null" if value is None else repr(value)
