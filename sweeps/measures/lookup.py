"""From a measure's name to its function."""

import difflib
from collections.abc import Iterable
from functools import cache

from sweeps.errors import SweepError
from sweeps.measures.builtin import BUILT_IN, Measure
from sweeps.measures.plugins import load


@cache
def find_measure(name: str) -> Measure:
    """A built-in measure, or a user's `module.function`."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    check_dotted("measures", name, BUILT_IN)
    return Measure(load("measures", name))


def check_dotted(setting: str, name: str, built_in: Iterable[str]) -> None:
    """Refuse a name that is not of the form `module.function`, offering the built-in ones."""
    if "." not in name or not all(part.isidentifier() for part in name.split(".")):
        raise SweepError(f"{setting}: {unknown(name, built_in)} Name your own as module.function.")


def unknown(word: str, known: Iterable[str]) -> str:
    """A sentence that refuses `word` and offers the nearest of `known`, or else all of them."""
    options = sorted(known)
    near = difflib.get_close_matches(word, options, n=1, cutoff=0.8)
    return f"{word!r} is not known. " + (
        f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(options)}."
    )
