"""Groups of settings, with no key missing and none unknown."""

from collections.abc import Iterable
from typing import Any

from sweeps.errors import SettingsError
from sweeps.measures.lookup import unknown
from sweeps.plan.axes import values


def section(prefix: str, raw: Any, keys: list[str]) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise SettingsError(
            f"{prefix[:-1]} is a group of settings: set {' or '.join(prefix + k for k in keys)}."
        )
    for key in sorted(raw.keys() ^ set(keys), key=str):
        if key in keys:
            hint = "" if prefix else " A file of settings starts with `defaults: [sweep, _self_]`."
            raise SettingsError(f"The setting {prefix}{key} is missing.{hint}")
        raise SettingsError(f"The setting {unknown(f'{prefix}{key}', [prefix + k for k in keys])}")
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
