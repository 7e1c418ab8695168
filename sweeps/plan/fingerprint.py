"""A digest of the code behind a measure, so that edited code never gets old numbers."""

import hashlib
import json
import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from sweeps.errors import SweepError
from sweeps.plan.import_graph import LIBRARIES, dependencies, locations, sources


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class CodeFingerprint:
    """What a measure's numbers rest on, as the driver sees it. Every worker checks that it has the same."""

    measure: str
    others: tuple[str, ...]  # the names of the family and of any estimators
    source: str
    libraries: tuple[tuple[str, str], ...]  # name and version

    @classmethod
    def of(cls, measure: str, *others: str) -> "CodeFingerprint":
        installed = dependencies(measure, *others)[1]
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
    modules = {"permmix", "sweeps", *dependencies(*functions)[0]}
    return [place for module in sorted(modules) for place in locations(module)]


def _version(name: str) -> str:
    return next((found.version for found in metadata.distributions(name=name)), "none")


def source_digest(*functions: str) -> str:
    """Covers permmix, the built-in measures and, for each `module.function`, the local code that it imports.

    Files count by content and not by place, so a moved or reinstalled copy keeps its results.
    """
    return _digest_files(
        {name: sources(name) for name in ("permmix", "sweeps.measures")} | dependencies(*functions)[0]
    )


def package_digest(package: str) -> str:
    """Covers every file of a package, its templates too."""
    (folder,) = locations(package)
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return _digest_files({package: {path.relative_to(folder).as_posix(): path for path in files}})


def _digest_files(modules: dict[str, dict[str, Path]]) -> str:
    return digest(
        {
            f"{name}/{label}": hashlib.sha256(path.read_bytes()).hexdigest()
            for name, files in modules.items()
            for label, path in files.items()
        }
    )
