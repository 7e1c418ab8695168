"""Reading the settings that are stored with a table."""

from collections.abc import Iterator
from typing import Any


def by_override_key(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each of the nested settings under the key that sets it on the command line, such as `grid.n`."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from by_override_key(value, f"{prefix}{key}.")
        else:
            yield (prefix + key).removesuffix(".name"), value
