"""Settings as axes: a list or a range in place of a value gives the sweep one variant for each."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from sweeps.errors import SettingsError
from sweeps.plan.grid import axis, integer, real

MAX_VARIANTS = 10_000


def values(setting: str, spec: Any, kind: type) -> list[Any]:
    """A setting's distinct values. Numbers are normalised and sorted."""
    if kind not in (int, float):
        items = spec if isinstance(spec, list) else [spec]
        listed = [value for item in items for value in _written_out(setting, item)]
        if not listed:
            raise SettingsError(f"{setting} is empty; give it at least one value.")
        return [value for place, value in enumerate(listed) if value not in listed[:place]]
    given = axis(setting, spec, whole=kind is int)
    check_variants(len(given))
    return sorted({integer(setting, value) if kind is int else real(setting, value) for value in given})


def _written_out(setting: str, item: Any) -> list[Any]:
    """For a setting of unknown type, such as a family's: a range's numbers as they would be typed."""
    if not (isinstance(item, str) and item.startswith(("lin:", "log:"))):
        return [item]
    return [int(x) if x.is_integer() and abs(x) < 2**53 else x for x in values(setting, item, float)]


def combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    check_variants(math.prod(map(len, axes.values())))
    return (dict(zip(axes, chosen, strict=True)) for chosen in product(*axes.values()))


def summary(variants: list[dict[str, Any]]) -> dict[str, Any]:
    """Settings as on the command line: each one's value, or the list of its values."""
    seen: dict[str, dict[str, Any]] = {}
    for variant in variants:
        for key, value in variant.items():
            seen.setdefault(key, {})[repr(value)] = value
    return {
        key: list(found.values()) if len(found) > 1 else found.popitem()[1] for key, found in seen.items()
    }


def check_variants(count: int) -> None:
    if count > MAX_VARIANTS:
        raise SettingsError(
            f"The settings other than size and n have {count:,} combinations; the limit is {MAX_VARIANTS:,}."
        )
