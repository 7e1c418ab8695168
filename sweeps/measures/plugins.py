"""A user's function, from its dotted path."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

from sweeps.errors import SweepError
from sweeps.measures.inline import registered, unpickled


def load(setting: str, name: str, argument: str | None = None) -> Callable[..., Any]:
    """Load `module.function` or an inline function, or raise a SweepError that starts with `setting`.

    If `argument` describes its one argument, a function that cannot be called with just that is refused.
    """
    module, _, attribute = name.rpartition(".")
    try:
        inline = registered([name])
        function = unpickled(inline[0]) if inline else getattr(importlib.import_module(module), attribute)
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
