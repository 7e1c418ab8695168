"""Axes: the values of a setting that is given as a number, a range such as lin:1:4:7, or a list of these."""

import math
from collections.abc import Iterator
from decimal import Decimal
from itertools import product
from typing import Any

import numpy as np

from sweeps.errors import SettingsError

# Stated limits of a sweep: its rows, and its combinations of the settings other than size and n.
MAX_POINTS = 2_000_000
MAX_VARIANTS = 10_000
# Real settings keep this many significant digits. It is part of the cache's keys, so is not free to change.
DIGITS = 12


def real(setting: str, value: Any) -> float:
    """A finite float, rounded, so that 0.1 + 0.2 and 0.3 are one point."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise SettingsError(f"{setting} must be a finite number, not {value!r}.")
    return float(f"{number:.{DIGITS}g}")


def integer(setting: str, value: Any) -> int:
    """An exact integer, which may be written as 1e6."""
    real(setting, value)
    number = Decimal(str(value))
    if number != int(number):
        raise SettingsError(f"{setting} must be a whole number, not {value!r}.")
    return int(number)


def axis(setting: str, spec: Any, whole: bool) -> list[Any]:
    """The values of a number, a range or a list of these."""
    values: list[Any] = []
    for item in spec if isinstance(spec, list) else [spec]:
        values += _range(setting, item, whole) if isinstance(item, str) and ":" in item else [item]
        if len(values) > MAX_POINTS:
            raise SettingsError(f"{setting} has over {MAX_POINTS:,} values, which is the limit for a sweep.")
    if not values:
        raise SettingsError(f"{setting} is empty; give it at least one value.")
    return values


def _range(setting: str, spec: str, whole: bool) -> list[Any]:
    """The values of lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT, with both ends exactly as typed."""
    scale, *parts = spec.split(":")
    if scale not in ("lin", "log") or len(parts) != 3:
        raise SettingsError(
            f"{setting}: write a range as lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT, not {spec!r}."
        )
    number = integer if whole else real
    first, last = number(setting, parts[0]), number(setting, parts[1])
    count = integer(f"the count in {setting}", parts[2])
    fewest = 1 if first == last else 2
    if not fewest <= count <= MAX_POINTS:
        raise SettingsError(f"{setting}: the count in {spec!r} must be from {fewest} to {MAX_POINTS:,}.")
    if scale == "log" and min(first, last) <= 0:
        raise SettingsError(f"{setting}: both ends of {spec!r} must be positive.")
    spaced = np.linspace if scale == "lin" else np.geomspace
    inner = spaced(float(first), float(last), count)[1:-1].tolist()
    return [first, *(map(round, inner) if whole else inner), last]


def values(setting: str, spec: Any, kind: type) -> list[Any]:
    """A setting's distinct values. If `kind` is int or float they are converted to it, and sorted."""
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
    """Every way to choose one value on each axis."""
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
    """Refuse a sweep with too many combinations of the settings other than size and n."""
    if count > MAX_VARIANTS:
        raise SettingsError(
            f"The settings other than size and n have {count:,} combinations; the limit is {MAX_VARIANTS:,}."
        )
