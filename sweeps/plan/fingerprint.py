"""A digest of the code that a measure can reach, so that edited code never gets old numbers."""

import csv
import hashlib
import json
import platform
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from sweeps.errors import SweepError
from sweeps.measures.builtin import BUILT_IN
from sweeps.measures.inline import InlineFunction, registered
from sweeps.plan.modules import OWN_PACKAGES, checksum, find_module
from sweeps.plan.reach import Reach, Source

LIBRARIES = ("numba", "numpy", "scipy")
# What every result passes through: the point that a measure is given, and the rows that store its answer.
_SHARED_CODE = ("sweeps.measures.point.Point", "sweeps.measures.columns.Rows")
_UNLISTED = "unlisted"  # in place of a digest, for an installed package that has no list of its files


def _distributions() -> Mapping[str, list[str]]:
    """The installed packages that provide each module, listed again if a folder on `sys.path` has changed."""
    folders = [Path(entry) for entry in sys.path if Path(entry).is_dir()]
    return _list_distributions(tuple((folder, folder.stat().st_mtime_ns) for folder in folders))


@lru_cache(maxsize=1)
def _list_distributions(folders: tuple[tuple[Path, int], ...]) -> Mapping[str, list[str]]:
    """Listing them is slow. `folders` serves only as the key under which the list is kept."""
    return metadata.packages_distributions()


def digest(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return checksum(json.dumps(value, sort_keys=True).encode())


@dataclass(frozen=True)
class CodeFingerprint:
    """The code behind a measure, as the driver sees it. Every worker checks that it has the same.

    Code counts by content and not by place, so a moved or reinstalled copy keeps its results.
    """

    measure: str
    others: tuple[str, ...]  # the names of the family and of any estimators
    modules: tuple[tuple[str, str], ...]  # each module's name, and a digest of what is reached in it
    libraries: tuple[tuple[str, str], ...]  # name and version
    builds: tuple[tuple[str, str], ...]  # for each that the user's code brings in, a digest of its files
    # For those installed from a folder, a repository or a file, a digest of their Python files.
    direct_installs: tuple[tuple[str, str], ...] = field(compare=False)
    # The user's modules that are imported, and the strings in them that are reached.
    user_modules: frozenset[str] = field(compare=False)
    strings: frozenset[str] = field(compare=False)
    # The checksum of each imported module's file, which spares a worker the search if none differs.
    files: tuple[tuple[str, str], ...] = field(compare=False)
    inline: tuple[InlineFunction, ...] = ()  # those among the measure, the family and the estimators

    @classmethod
    def of(cls, measure: str, *others: str) -> "CodeFingerprint":
        """The fingerprint of a measure that runs with this family and these estimators."""
        reach, inline = _reach(measure, *others), registered([measure, *others])
        owners = _distributions() if reach.installed - set(LIBRARIES) else {}
        names = {*LIBRARIES, *(owner for module in reach.installed for owner in owners.get(module, []))}
        added = sorted(names - set(LIBRARIES))
        users = {name: source for name, source in reach.sources.items() if source.is_users}
        statements = [statement for source in users.values() for statement in source.reached_statements()]
        return cls(
            measure,
            others,
            modules=_module_digests(reach, inline),
            libraries=tuple((name, _version(name)) for name in sorted(names)),
            builds=tuple((name, _files_digest(name)) for name in added),
            direct_installs=tuple((name, _files_digest(name, ".py")) for name in added if _is_direct(name)),
            user_modules=frozenset(users).union(*(function.homes for function in inline)),
            strings=frozenset[str]().union(
                *(each.strings for each in statements), *(each.strings for each in inline)
            ),
            files=tuple((name, source.checksum) for name, source in reach.sources.items()),
            inline=inline,
        )

    @cached_property
    def digest(self) -> str:
        return digest([self.measure, self.modules, self.libraries, *self.builds])

    def check_libraries(self) -> None:
        """Raise a SweepError unless this process has the driver's versions of the libraries."""
        for name, version in self.libraries:
            if (installed := _version(name)) != version:
                raise SweepError(
                    f"Version mismatch: the driver has {name} {version}, but the worker on "
                    f"{platform.node()} has {installed}. Install the same version on every node."
                )
        # Compiled files are left out, since they differ between platforms.
        for name, expected in self.direct_installs:
            if _files_digest(name, ".py") not in (expected, _UNLISTED):
                raise SweepError(
                    f"The driver and the worker on {platform.node()} have different code under the same "
                    f"version of {name}. Install the same copy on every node."
                )

    def check_source(self) -> None:
        """Raise a SweepError unless the files that this process would import hold the driver's code."""
        if all(_file_checksum(name) == expected for name, expected in self.files):
            return
        if _module_digests(_reach(self.measure, *self.others), self.inline) != self.modules:
            raise SweepError(
                f"The code behind {self.measure} changed while the sweep ran. Run it again. "
                "(A measure that changes sys.path must do so at the top of its module.)"
            )


def code_to_ship(functions: list[str]) -> list[Path]:
    """The packages and modules that a worker on another machine needs."""
    imported = _reach_from(functions, own=[]).sources
    names = {*OWN_PACKAGES, *(name.partition(".")[0] for name in imported)}
    modules = filter(None, map(find_module, sorted(names)))
    return [place for module in modules for place in module.places()]


def package_digest(package: str) -> str:
    """A digest of every file of one of our packages, its templates too."""
    folder = Path(__file__).parents[2].joinpath(*package.split("."))
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return digest(
        {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    )


def _reach(measure: str, *others: str) -> Reach:
    own = list(_SHARED_CODE)
    if measure in BUILT_IN:
        function = BUILT_IN[measure].function
        own.append(f"{function.__module__}.{function.__name__}")
    return _reach_from([measure, *others], own)


def _reach_from(functions: list[str], own: list[str]) -> Reach:
    reach = Reach([name for name in functions if "." in name], own)
    for function in registered(functions):
        for name in function.uses:
            reach.follow(name, by_user=True)
    return reach


def _module_digests(reach: Reach, inline: tuple[InlineFunction, ...]) -> tuple[tuple[str, str], ...]:
    digests = {function.name: function.digest for function in inline}
    for name, source in reach.sources.items():
        if source.is_opaque or (source.is_users and reach.reads_source):
            digests[name] = source.checksum
        elif steps := _steps(source, reach):
            digests[name] = digest(steps)
    return tuple(sorted(digests.items()))


def _steps(source: Source, reach: Reach) -> list[str]:
    """A module's reached statements in order, among its imports of other modules that may have effects."""
    steps: list[str] = []
    for index, statement in enumerate(source.statements):
        for _, _, target in statement.imports if source.is_users and statement.kind == "import" else []:
            steps += [name for name in _imported_by(target, reach) if name not in steps]
        if index in source.reached:
            steps.append(statement.digest)
    return steps


def _imported_by(target: str, reach: Reach) -> list[str]:
    """The modules that importing a dotted name runs, if they are the user's or installed ones that count."""
    parts = target.split(".")
    names = [".".join(parts[: count + 1]) for count in range(len(parts))]
    users = [name for name in names if name in reach.sources and reach.sources[name].is_users]
    return [parts[0]] if parts[0] in reach.installed else users


def _file_checksum(name: str) -> str | None:
    module = find_module(name)
    return checksum(module.content()) if module else None


def _version(name: str) -> str:
    return next((distribution.version for distribution in metadata.distributions(name=name)), "none")


def _metadata_file(name: str, file: str) -> str | None:
    return next((distribution.read_text(file) for distribution in metadata.distributions(name=name)), None)


def _is_direct(name: str) -> bool:
    return _metadata_file(name, "direct_url.json") is not None


def _files_digest(name: str, suffix: str = "") -> str:
    """A digest of an installed package's files, from the hashes that its installer has listed.

    Scripts, bytecode and the installer's notes are left out, since they depend on where it is installed.
    """
    rows = filter(None, csv.reader((_metadata_file(name, "RECORD") or "").splitlines()))
    hashes = {
        path: file_hash
        for path, file_hash, _ in rows
        if path.endswith(suffix) and not re.search(r"^\.\./|^/|^bin/|\.dist-info/|\.pyc$", path)
    }
    return digest(hashes) if hashes else _UNLISTED
