"""The files that a user's code rests on, found by reading its imports."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from glob import glob
from importlib.util import find_spec
from pathlib import Path

LIBRARIES = ("numba", "numpy", "scipy")


def dependencies(*functions: str) -> tuple[dict[str, dict[str, Path]], set[str]]:
    """The files of a user's module and of the local ones it reaches, and the installed ones they name."""
    local: dict[str, dict[str, Path]] = {}
    installed: set[str] = set()
    roots = [name.partition(".")[0] for name in functions if "." in name]
    seen, pending = {"permmix", "__main__", *LIBRARIES}, list(roots)
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if name not in roots and not any(map(is_local, locations(name))):
            installed |= {name} - sys.stdlib_module_names
            continue
        local[name] = sources(name)
        pending += [found for path in local[name].values() for found in _imports(path)]
    return local, installed


def locations(module: str) -> list[Path]:
    spec = find_spec(module)
    if spec is None:
        return []
    files = [spec.origin] if spec.has_location and spec.origin else []
    return [Path(place) for place in spec.submodule_search_locations or files]


def is_local(path: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not installed and not path.is_relative_to(sysconfig.get_path("stdlib"))


def sources(module: str) -> dict[str, Path]:
    """A module's file, or every importable file of a package, by relative path."""
    files = {}
    for place in reversed(locations(module)):  # so that the first of a namespace's folders wins
        if not place.is_dir():
            files[place.name] = place
            continue
        # Unlike Path.rglob, this follows links to folders, as imports do, and passes over hidden names.
        inside = glob("**", root_dir=place, recursive=True)
        files |= {name: place / name for name in inside if name.endswith((".py", ".so", ".pyd"))}
    return files


def _imports(path: Path) -> Iterator[str]:
    """Top-level names that a file imports anywhere, inside functions too."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # A compiled module, or a file that cannot run: its bytes still count.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(module=str(name), level=0):
                names = [name]
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                names = [name] if ast.unparse(function).endswith(("import_module", "__import__")) else []
            case _:
                names = []
        yield from filter(None, (name.partition(".")[0] for name in names))
