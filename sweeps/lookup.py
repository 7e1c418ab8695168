"""From a measure's name to its function."""

import difflib
import importlib
import inspect
from collections.abc import Iterable
from functools import cache

from sweeps.errors import SweepError
from sweeps.measures import BUILT_IN, Measure


@cache
def find_measure(name: str) -> Measure:
    """A built-in measure, or a user's `module.function`."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    module, _, attribute = name.rpartition(".")
    if not module or not all(part.isidentifier() for part in name.split(".")):
        raise SweepError(f"measures: {unknown(name, BUILT_IN)} Name your own as module.function.")
    try:
        function = getattr(importlib.import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise SweepError(f"measures: cannot load {name}: {type(error).__name__}: {error}") from error
    try:
        inspect.signature(function).bind("point")
    except (TypeError, ValueError):
        raise SweepError(f"measures: {name} must be a function of one point.") from None
    return Measure(function)


def unknown(word: str, known: Iterable[str]) -> str:
    """A sentence that refuses `word` and offers the nearest of `known`, or else all of them."""
    options = sorted(known)
    near = difflib.get_close_matches(word, options, n=1, cutoff=0.8)
    return f"{word!r} is not known. " + (
        f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(options)}."
    )
