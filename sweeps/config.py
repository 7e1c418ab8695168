"""Typed settings: everything that can be refused is refused here, before any work starts."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from permmix.designs import DESIGNS
from sweeps.errors import SweepError
from sweeps.execution import BACKENDS
from sweeps.fingerprint import code_digest, digest
from sweeps.grid import Grid, integer, real
from sweeps.lookup import find_measure, unknown
from sweeps.measures import BUILT_IN
from sweeps.point import SPACES, Case, Choice

# What else lives in an output folder.
RESERVED_NAMES = re.compile(r"cache|mlartifacts|mlflow\.db.*", re.IGNORECASE)

_loaded_code = cache(code_digest)


@dataclass(frozen=True)
class Settings:
    case: Case
    grid: Grid
    measures: tuple[Choice, ...]
    # Each measure's digest, taken as its code is loaded: the files may change before the sweep's turn comes.
    code: tuple[str, ...]
    cluster: Choice
    output: Path
    given_name: str | None
    tracking: bool
    # The axes as they were typed, which is shorter to show than their values.
    axes: dict[str, Any]

    def record(self) -> dict[str, Any]:
        """The settings that decide the table, laid out as on the command line."""
        own = {measure.name: measure.settings for measure in self.measures if measure.settings}
        return {**self.case.as_dict(), "grid": self.axes, "measures": [m.name for m in self.measures], **own}

    @property
    def suffix(self) -> str:
        """Differs between settings whose tables differ."""
        return digest(self.record() | {"grid": [self.grid.sizes.tolist(), self.grid.ns.tolist()]})[:8]

    @property
    def name(self) -> str:
        return self.given_name or f"{self.case.family.name}-{self.case.design.name}-{self.suffix}"


def parse_settings(raw: dict[str, Any]) -> Settings:
    """Check and normalise a composed Hydra configuration."""
    _section(
        "",
        raw,
        ["family", "design", "cluster", "grid", "measures", "regret", "seed", "output", "name", "tracking"],
    )
    axes = _section("grid.", raw["grid"], ["size", "n"])
    grid = Grid.parse(axes["size"], axes["n"])
    case = Case(_choice("family", raw, SPACES), _design(raw), integer("seed", raw["seed"]))
    if not 0 <= case.seed < 2**63:
        raise SweepError(f"seed must be from 0 to 2**63 - 1, not {case.seed}.")
    for size in (grid.sizes[0], grid.sizes[-1]):
        try:
            case.space(float(size))
        except (TypeError, ValueError) as error:
            raise SweepError(f"family={case.family.name} at grid.size={size:g}: {error}") from error
    tracking = _section("tracking.", raw["tracking"], ["enabled"])["enabled"]
    if not isinstance(tracking, bool):
        raise SweepError(f"tracking.enabled must be true or false, not {tracking!r}.")
    output, name = output_folder(raw["output"]), _name(raw["name"])
    cluster, measures = _cluster(raw), _measures(raw)
    code = tuple(_loaded_code(measure.name) for measure in measures)
    return Settings(case, grid, measures, code, cluster, output, name, tracking, axes)


def output_folder(text: Any) -> Path:
    if not isinstance(text, str) or not text or "://" in text:
        raise SweepError(f"output must be the path of a local folder, not {text!r}.")
    folder = Path(text).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise SweepError(f"output must be a folder, but {folder} is a file.")
    return folder


def _section(prefix: str, raw: Any, keys: list[str]) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise SweepError(
            f"{prefix[:-1]} is a group of settings: set {' or '.join(prefix + k for k in keys)}."
        )
    for key in sorted(raw.keys() ^ set(keys), key=str):
        if key in keys:
            raise SweepError(f"The setting {prefix}{key} is missing.")
        raise SweepError(f"The setting {unknown(f'{prefix}{key}', [prefix + k for k in keys])}")
    return raw


def _choice(group: str, raw: dict[str, Any], known: Iterable[str]) -> Choice:
    settings = dict(raw[group]) if isinstance(raw[group], dict) else {"name": raw[group]}
    name = str(settings.pop("name", None))
    if name not in known:
        raise SweepError(f"{group}: {unknown(name, known)}")
    return Choice(name, settings)


def _design(raw: dict[str, Any]) -> Choice:
    choice = _choice("design", raw, DESIGNS)
    defaults = asdict(DESIGNS[choice.name]())
    settings = {}
    for key, value in _section("design.", choice.settings, list(defaults)).items():
        normalise = {int: integer, float: real}.get(type(defaults[key]))
        settings[key] = normalise(f"design.{key}", value) if normalise else value
    try:
        DESIGNS[choice.name](**settings)
    except (TypeError, ValueError) as error:
        raise SweepError(f"design={choice.name}: {error}") from error
    return Choice(choice.name, settings)


def _cluster(raw: dict[str, Any]) -> Choice:
    choice = _choice("cluster", raw, BACKENDS)
    settings = _section("cluster.", choice.settings, ["workers"] if choice.name == "local" else [])
    if settings.get("workers") is not None:
        settings["workers"] = integer("cluster.workers", settings["workers"])
        if not 1 <= settings["workers"] <= 1024:
            raise SweepError(f"cluster.workers must be from 1 to 1024, not {settings['workers']}.")
    return choice


def _measures(raw: dict[str, Any]) -> tuple[Choice, ...]:
    listed = raw["measures"] if isinstance(raw["measures"], list) else [raw["measures"]]
    names = list(dict.fromkeys(map(str, listed)))
    if not names:
        raise SweepError(f"measures is empty; choose from {', '.join(BUILT_IN)} or module.function.")
    for name in names:
        find_measure(name)
    given = _section("regret.", raw["regret"], ["rtol", "atol"])
    tolerances = {key: real(f"regret.{key}", value) for key, value in given.items()}
    if min(tolerances.values()) < 0 or max(tolerances.values()) == 0:
        raise SweepError("regret.rtol and regret.atol cannot be negative, nor both 0.")
    # Built-in measures come first, so that they keep their columns if a user's measure repeats one.
    ordered = [name for name in BUILT_IN if name in names] + [name for name in names if name not in BUILT_IN]
    return tuple(Choice(name, tolerances if name == "regret" else {}) for name in ordered)


def _name(name: Any) -> str | None:
    if name is None:
        return None
    if not isinstance(name, str) or not re.fullmatch(r"\w([\w .,=+-]*\w)?", name) or len(name.encode()) > 200:
        raise SweepError(
            f"name must be one folder name of up to 200 bytes, not {name!r}: "
            "letters and digits, with spaces or _ . , = + - between them."
        )
    if RESERVED_NAMES.fullmatch(name):
        raise SweepError(f"name cannot be {name!r}: the output folder keeps its own files there.")
    return name
