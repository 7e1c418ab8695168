"""A user's code is compiled from its source, which is what the cache's key covers.

Python trusts bytecode whose source has the same length and second. Numba trusts a kernel whose own file is
unchanged, whatever has become of the functions and constants that it took from others.
"""

from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from numba.core.caching import Cache

from sweeps.plan.import_graph import is_local


def _is_users(module: str, file: str) -> bool:
    return not module.startswith("permmix.") and is_local(Path(file))


def ignore_compiled_copies() -> None:
    get_code, load_overload = SourceFileLoader.get_code, Cache.load_overload

    def from_source(loader: SourceFileLoader, module: str) -> Any:
        if _is_users(module, loader.path):
            return loader.source_to_code(loader.get_data(loader.path), loader.path)
        return get_code(loader, module)

    def unless_users(cache: Any, *arguments: Any) -> Any:
        function = cache._py_func
        users = _is_users(str(function.__module__), function.__code__.co_filename)
        return None if users else load_overload(cache, *arguments)

    SourceFileLoader.get_code = from_source  # type: ignore[method-assign,assignment]
    Cache.load_overload = unless_users  # type: ignore[method-assign]
