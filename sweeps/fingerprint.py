"""A digest of the code behind a measure, so that edited code never gets old numbers."""

import ast
import hashlib
import json
import platform
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sweeps.errors import SweepError

LIBRARIES = ("numba", "numpy", "scipy")
# The modules of this package that can change a stored value.
OWN_MODULES = ("sweeps.estimators", "sweeps.families", "sweeps.measures", "sweeps.point", "sweeps.values")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Code:
    """What a measure's numbers rest on, as the driver sees it. Every worker checks that it has the same."""

    measure: str
    others: tuple[str, ...]  # the names of the family and of any estimators
    source: str
    libraries: tuple[tuple[str, str], ...]  # name and version

    @classmethod
    def of(cls, measure: str, *others: str) -> "Code":
        installed = _dependencies(measure, *others)[1]
        owners = metadata.packages_distributions() if installed else {}
        names = {*LIBRARIES, *(owner for module in installed for owner in owners.get(module, []))}
        libraries = tuple((name, _version(name)) for name in sorted(names))
        return cls(measure, others, source_digest(measure, *others), libraries)

    @property
    def digest(self) -> str:
        return digest([self.measure, self.source, self.libraries])

    def check_libraries(self) -> None:
        for name, version in self.libraries:
            if (found := _version(name)) != version:
                raise SweepError(
                    f"Version mismatch: the driver has {name} {version}, but the worker on "
                    f"{platform.node()} has {found}. Install the same version on every node."
                )

    def check_source(self) -> None:
        if source_digest(self.measure, *self.others) != self.source:
            raise SweepError(
                f"The code behind {self.measure} changed while the sweep ran. Run it again. "
                "(A measure that changes sys.path must do so at the top of its module.)"
            )


def code_to_ship(functions: list[str]) -> list[Path]:
    """The packages and modules that a worker on another machine needs."""
    modules = {"permmix", "sweeps", *_dependencies(*functions)[0]}
    return [place for module in sorted(modules) for place in _locations(module)]


def _version(name: str) -> str:
    return next((found.version for found in metadata.distributions(name=name)), "none")


def source_digest(*functions: str) -> str:
    """Covers permmix, the built-in measures and, for each `module.function`, the local code that it imports.

    Files count by content and not by place, so a moved or reinstalled copy keeps its results.
    """
    return _digest_files(
        {name: _sources(name) for name in ("permmix", *OWN_MODULES)} | _dependencies(*functions)[0]
    )


def package_digest(package: str) -> str:
    """Covers every file of a package, its templates too."""
    (folder,) = _locations(package)
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return _digest_files({package: {path.relative_to(folder).as_posix(): path for path in files}})


def _digest_files(sources: dict[str, dict[str, Path]]) -> str:
    return digest(
        {
            f"{name}/{label}": hashlib.sha256(path.read_bytes()).hexdigest()
            for name, files in sources.items()
            for label, path in files.items()
        }
    )


def _dependencies(*functions: str) -> tuple[dict[str, dict[str, Path]], set[str]]:
    """The files of a user's module and of the local ones it reaches, and the installed ones they name."""
    local: dict[str, dict[str, Path]] = {}
    installed: set[str] = set()
    roots = [name.partition(".")[0] for name in functions if "." in name]
    seen, pending = {"permmix", "sweeps", "__main__", *LIBRARIES}, list(roots)
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if name not in roots and not any(map(_is_local, _locations(name))):
            installed |= {name} - sys.stdlib_module_names
            continue
        local[name] = _sources(name)
        pending += [found for path in local[name].values() for found in _imports(path)]
    return local, installed


def _locations(module: str) -> list[Path]:
    spec = find_spec(module)
    if spec is None:
        return []
    files = [spec.origin] if spec.has_location and spec.origin else []
    return [Path(place) for place in spec.submodule_search_locations or files]


def _is_local(path: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not installed and not path.is_relative_to(sysconfig.get_path("stdlib"))


def _sources(module: str) -> dict[str, Path]:
    """A module's file, or every importable file of a package, by relative path."""
    files = {}
    for place in reversed(_locations(module)):  # so that the first of a namespace's folders wins
        if not place.is_dir():
            files[place.name] = place
            continue
        for path in place.rglob("*"):
            inner = path.relative_to(place)
            if path.suffix in (".py", ".so", ".pyd") and not any(part[0] == "." for part in inner.parts):
                files[inner.as_posix()] = path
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
