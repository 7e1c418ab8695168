"""Check that a group of settings has no key missing and none unknown."""

from collections.abc import Iterable
from typing import Any

from sweeps.errors import SettingsError
from sweeps.measures.lookup import unknown
from sweeps.plan.axes import values


def section(prefix: str, raw: Any, keys: list[str]) -> dict[str, Any]:
    """`raw`, if it is a dict with exactly these keys. `prefix`, such as "grid.", is for messages."""
    if not isinstance(raw, dict):
        raise SettingsError(
            f"{prefix[:-1]} is a group of settings: set {' or '.join(prefix + k for k in keys)}."
        )
    if extra := [key for key in raw if key not in keys]:
        raise SettingsError(f"The setting {unknown(f'{prefix}{extra[0]}', [prefix + key for key in keys])}")
    if missing := [key for key in keys if key not in raw]:
        hint = "" if prefix else " A file of settings starts with `defaults: [sweep, _self_]`."
        raise SettingsError(f"The setting {prefix}{missing[0]} is missing.{hint}")
    return raw


def chosen(group: str, raw: dict[str, Any], known: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """The members of a group that were chosen, and the settings given to them."""
    settings = dict(raw[group]) if isinstance(raw[group], dict) else {"name": raw[group]}
    names = [str(name) for name in values(group, settings.pop("name", None), str)]
    for name in names:
        if name not in known and not (group == "family" and "." in name):  # a user's module.function
            raise SettingsError(f"{group}: {unknown(name, known)}")
    if len(names) > 1 and group != "design":
        raise SettingsError(
            f"A sweep has one {group}. For one sweep each: --multirun {group}={','.join(names)}"
        )
    return names, settings
