"""A user's function, from its dotted path."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

from sweeps.errors import SweepError


def load(setting: str, name: str, argument: str | None = None) -> Callable[..., Any]:
    """If `argument` says what it is to be called with, it must take exactly that."""
    module, _, attribute = name.rpartition(".")
    try:
        function = getattr(importlib.import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise SweepError(f"{setting}: cannot load {name}: {type(error).__name__}: {error}") from error
    try:
        if argument:
            inspect.signature(function).bind(argument)
    except TypeError:
        raise SweepError(f"{setting}: {name} must be a function of {argument}.") from None
    except ValueError:  # compiled, and has no signature to check
        pass
    return function
