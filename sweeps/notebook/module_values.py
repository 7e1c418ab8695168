"""Refuses a value in a module of the user's that is not what a fresh import gives.

Workers import the module's file, so they would not see `mine.SIGMA = 3` or `mine.WEIGHTS[0] = 0`. The caller
describes the values that it holds, and the driver compares them with those of its own import.
"""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sweeps.errors import SettingsError
from sweeps.notebook.local_modules import loaded_sources, reached_names
from sweeps.plan.modules import is_local

# An error allowance, relative to an array's largest entry. Linear algebra at import rounds differently in
# the caller, which may have several threads.
_ROUNDING = 1e-11
_MAX_DEPTH = 6  # a cost limit on values within values, which also ends a cycle
_METHODS_THAT_FILL = {"append", "add", "extend", "insert", "setdefault", "update"}
_EMPTY: tuple[object, ...] = (None, [], {}, set())


@dataclass(frozen=True)
class HeldValue:
    """One top-level name of a module, as the caller has it."""

    module: str
    name: str
    description: Any
    is_written: bool  # by the module's own functions, as a cache is


@dataclass(frozen=True)
class _Object:
    """A class or an instance, by its type's name and its public attributes."""

    type_name: str
    attributes: dict[str, Any]


def held_values(names: Iterable[str]) -> list[HeldValue]:
    """The values in the user's modules that these dotted names reach."""
    held = []
    for source in loaded_sources(names):
        module, written = source.module.name, set(_written_names(ast.parse(source.module.content())))
        loaded = vars(sys.modules[module])
        for name in sorted(reached_names(source) & loaded.keys()):
            held.append(HeldValue(module, name, _describe(loaded[name]), name in written))
    return held


def check_against_import(held: Iterable[HeldValue], forget_modules: Callable[[], None]) -> None:
    """Raise a SettingsError if a value differs from this process's import of its module."""
    for value in held:
        fresh = _imported(value)
        is_cache = value.is_written and any(_same(fresh, _describe(empty)) for empty in _EMPTY)
        if fresh is None or is_cache or _same(value.description, fresh):
            continue
        forget_modules()
        if _same(fresh, _imported(value)):  # Otherwise no two imports agree, as with `time.time()`.
            raise SettingsError(
                f"{value.module}.{value.name} is not what importing {value.module} gives, and the workers "
                f"import it. Save your change in its file and call importlib.reload({value.module}), "
                "or pass the value as a setting."
            )


def _imported(value: HeldValue) -> Any:
    """The description of the value in this process, or None if it cannot be imported."""
    try:
        return _describe(getattr(importlib.import_module(value.module), value.name))
    except Exception:  # An import may raise anything. The sweep reports that when it needs the module.
        return None


def _describe(value: Any, depth: int = 0) -> Any:
    """A value as text, arrays and plain containers. Code and unknown objects are known by name alone."""
    kind = value if isinstance(value, type) else type(value)
    type_name = f"{kind.__module__}.{kind.__qualname__}"
    if depth > _MAX_DEPTH:
        return type_name
    if value is None or isinstance(value, int | str | bytes | range):
        return repr(value)
    if isinstance(value, float | complex | np.generic | np.ndarray) or type_name.startswith("pandas."):
        array = np.asarray(value)
        if array.dtype != object or array.ndim:
            return _describe(array.tolist(), depth + 1) if array.dtype == object else array
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(item, depth + 1)) for item in value)
    if isinstance(value, list | tuple):
        if {type(item) for item in value} == {float}:  # much quicker than one array for each
            return np.array(value)
        return [_describe(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return [[_describe(key, depth + 1), _describe(item, depth + 1)] for key, item in value.items()]
    if inspect.isroutine(value) or isinstance(value, np.ufunc):
        return f"{getattr(value, '__module__', '')}.{getattr(value, '__name__', '')}"
    if kind is SimpleNamespace or _is_users_or_ours(kind):
        slots = {name: getattr(value, name, None) for name in getattr(kind, "__slots__", ())}
        attributes = slots | dict(getattr(value, "__dict__", {}))
        public = {name: item for name, item in attributes.items() if not name.startswith("_")}
        return _Object(type_name, {name: _describe(item, depth + 1) for name, item in public.items()})
    return type_name


def _is_users_or_ours(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__.startswith("permmix.") or (file is not None and is_local(Path(file)))


def _same(held: Any, fresh: Any) -> bool:
    if type(held) is not type(fresh):
        return False
    if isinstance(fresh, list):
        return len(held) == len(fresh) and all(map(_same, held, fresh))
    if isinstance(fresh, _Object):  # Use may add attributes, as `cached_property` does.
        pairs = ((held.attributes.get(name), item) for name, item in fresh.attributes.items())
        return held.type_name == fresh.type_name and all(_same(*pair) for pair in pairs)
    if not isinstance(fresh, np.ndarray):
        return bool(held == fresh)
    if (held.shape, held.dtype) != (fresh.shape, fresh.dtype):
        return False
    is_identical = held.tobytes() == fresh.tobytes()
    if is_identical or fresh.dtype.kind not in "fc":
        return is_identical
    largest = np.abs(fresh[np.isfinite(fresh)]).max(initial=0)
    return np.allclose(held, fresh, rtol=0, atol=_ROUNDING * largest, equal_nan=True)


def _written_names(tree: ast.Module) -> Iterator[str]:
    """The names that some function assigns as globals, or adds an entry to."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    for node in (node for function in functions for node in ast.walk(function)):
        match node:
            case ast.Global(names):
                yield from names
            case ast.Subscript(ast.Name(name), ctx=ast.Store()):
                yield name
            case ast.Attribute(ast.Name(name) | ast.Subscript(ast.Name(name)), method):
                if method in _METHODS_THAT_FILL:
                    yield name
