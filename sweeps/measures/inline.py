"""Inline functions: those that no module holds, such as a notebook's, and that travel to workers pickled."""

import io
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

# An inline function is named as if it were in this module: `__main__.f`.
INLINE_MODULE = "__main__"


@dataclass(frozen=True)
class InlineFunction:
    """A function with all the values and helpers that it uses, as they stood when its sweep was asked for."""

    name: str
    digest: str
    pickled: bytes = field(compare=False, repr=False)
    uses: frozenset[str] = field(compare=False)  # the modules and dotted names that it imports
    homes: frozenset[str] = field(compare=False)  # the modules in which its pickled code was written
    strings: frozenset[str] = field(compare=False)  # those that may name a file


_registered: dict[str, InlineFunction] = {}


def register(functions: Iterable[InlineFunction]) -> None:
    """Make these functions known to this process by their names."""
    _registered.update({function.name: function for function in functions})


def registered(names: Iterable[str]) -> tuple[InlineFunction, ...]:
    """The inline functions among these names."""
    return tuple(_registered[name] for name in names if name in _registered)


@cache
def unpickled(function: InlineFunction) -> Callable[..., Any]:
    """The function itself, with the variables that it or a helper names only inside a string."""
    pickles = pickle.Unpickler(io.BytesIO(function.pickled))
    loaded = pickles.load()
    for user, name, value in iter(pickles.load, None):
        user.__globals__[name] = value
    return loaded


def forget_all() -> None:
    """Undo every `register`."""
    _registered.clear()
    unpickled.cache_clear()
