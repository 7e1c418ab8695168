"""From Hydra's values to settings: everything that can be refused is refused here, before any work."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from permmix.designs import DESIGNS
from sweeps.axes import check_variants, combinations, values
from sweeps.bucket import Place, parse_place
from sweeps.errors import SweepError
from sweeps.execution import BACKENDS
from sweeps.execution.supervisor import Limits
from sweeps.families import SPACES, find_family
from sweeps.fingerprint import Code
from sweeps.grid import Grid, check_count, integer, real
from sweeps.job import Job
from sweeps.lookup import find_measure, unknown
from sweeps.measures import BUILT_IN
from sweeps.point import Case, Choice
from sweeps.settings import Refine, Settings, Tracking

KEYS = "family design cluster grid measures regret seed refine limits dry_run output name report tracking"
CLUSTER_KEYS = {"local": ["workers"], "remote": ["address"], "serial": []}
# What else lives in an output folder.
RESERVED_NAMES = re.compile(r"cache|mlartifacts|mlflow\.db.*", re.IGNORECASE)

_loaded_code = cache(Code.of)


def parse_settings(raw: dict[str, Any]) -> Settings:
    """Check and normalise a composed Hydra configuration."""
    _section("", raw, KEYS.split())
    axes = _section("grid.", raw["grid"], ["size", "n"])
    grid = Grid.parse(axes["size"], axes["n"])
    return Settings(
        jobs=_jobs(raw, grid),
        grid=grid,
        axes=axes,
        refine=_refine(raw),
        cluster=_cluster(raw),
        limits=_limits(raw),
        dry_run=_flag("dry_run", raw["dry_run"]),
        given_name=_name(raw["name"]),
        report=_flag("report.enabled", _section("report.", raw["report"], ["enabled"])["enabled"]),
        tracking=_tracking(raw),
        output=output_folder(raw["output"]),
    )


def output_folder(text: Any) -> Place:
    if not isinstance(text, str) or not text or ("://" in text and not text.startswith("s3://")):
        raise SweepError(f"output must be the path of a folder, or s3://BUCKET/FOLDER, not {text!r}.")
    folder = parse_place(text).resolve()
    if isinstance(folder, Path) and folder.exists() and not folder.is_dir():
        raise SweepError(f"output must be a folder, but {folder} is a file.")
    if "/runtime_resources/working_dir_files/" in str(folder):
        raise SweepError(
            "output is in the job's working folder, which Ray deletes. Give an absolute path or S3."
        )
    return folder


def _section(prefix: str, raw: Any, keys: list[str]) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise SweepError(
            f"{prefix[:-1]} is a group of settings: set {' or '.join(prefix + k for k in keys)}."
        )
    for key in sorted(raw.keys() ^ set(keys), key=str):
        if key in keys:
            hint = "" if prefix else " A file of settings starts with `defaults: [sweep, _self_]`."
            raise SweepError(f"The setting {prefix}{key} is missing.{hint}")
        raise SweepError(f"The setting {unknown(f'{prefix}{key}', [prefix + k for k in keys])}")
    return raw


def _group(group: str, raw: dict[str, Any], known: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """The members of a group that were chosen, and the settings given to them."""
    settings = dict(raw[group]) if isinstance(raw[group], dict) else {"name": raw[group]}
    names = [str(name) for name in values(group, settings.pop("name", None), str)]
    for name in names:
        if name not in known and not (group == "family" and "." in name):  # a user's module.function
            raise SweepError(f"{group}: {unknown(name, known)}")
    if len(names) > 1 and group != "design":
        raise SweepError(f"A sweep has one {group}. For one sweep each: --multirun {group}={','.join(names)}")
    return names, settings


def _jobs(raw: dict[str, Any], grid: Grid) -> tuple[Job, ...]:
    families, designs, measures = _families(raw), _designs(raw), _measures(raw)
    seeds = values("seed", raw["seed"], int)
    if seeds[0] < 0 or seeds[-1] >= 2**63:
        raise SweepError(f"seed must be from 0 to 2**63 - 1, not {seeds[0 if seeds[0] < 0 else -1]}.")
    count = len(families) * len(designs) * len(seeds) * len(measures)
    check_variants(count)
    check_count(count * len(grid))
    for family, size in product(families, grid.sizes[[0, -1]].tolist()):
        try:
            Case(family, designs[0], 0).space(size)
        except Exception as error:  # A user's family may raise anything.
            raise SweepError(f"family={family.name} at grid.size={size:g}: {error}") from error
    code = tuple(_loaded_code(measure.name, families[0].name) for measure in measures[0])
    return tuple(
        Job(Case(*case), chosen, code) for case in product(families, designs, seeds) for chosen in measures
    )


def _families(raw: dict[str, Any]) -> list[Choice]:
    (name,), given = _group("family", raw, SPACES)
    find_family(name)
    axes = {key: values(f"family.{key}", spec, object) for key, spec in given.items()}
    return [Choice(name, settings) for settings in combinations(axes)]


def _designs(raw: dict[str, Any]) -> list[Choice]:
    """A setting goes to each chosen design that has it. A null one is left at that design's default."""
    names, given = _group("design", raw, DESIGNS)
    defaults = {name: asdict(DESIGNS[name]()) for name in names}
    unset = dict.fromkeys(key for name in names for key in defaults[name])
    given = _section("design.", unset | given, list(unset))
    designs = []
    for name in names:
        axes = {
            key: [default] if given[key] is None else values(f"design.{key}", given[key], type(default))
            for key, default in defaults[name].items()
        }
        for settings in combinations(axes):
            try:
                DESIGNS[name](**settings)
            except (TypeError, ValueError) as error:
                raise SweepError(f"design={name}: {error}") from error
            designs.append(Choice(name, settings))
    return designs


def _measure_names(raw: dict[str, Any]) -> list[str]:
    names = [str(name) for name in values("measures", raw["measures"], str)]
    for name in names:
        find_measure(name)
    # Built-in measures come first, so that they keep their columns if a user's measure repeats one.
    return [name for name in BUILT_IN if name in names] + [name for name in names if name not in BUILT_IN]


def _measures(raw: dict[str, Any]) -> list[tuple[Choice, ...]]:
    given = _section("regret.", raw["regret"], ["rtol", "atol"])
    own = {"regret": list(combinations({k: values(f"regret.{k}", spec, float) for k, spec in given.items()}))}
    if any(min(each.values()) < 0 or max(each.values()) == 0 for each in own["regret"]):
        raise SweepError("regret.rtol and regret.atol cannot be negative, nor both 0.")
    choices = [[Choice(name, each) for each in own.get(name, [{}])] for name in _measure_names(raw)]
    return list(product(*choices))


def _refine(raw: dict[str, Any]) -> Refine:
    given = _section("refine.", raw["refine"], ["rounds", "tolerance"])
    refine = Refine(integer("refine.rounds", given["rounds"]), real("refine.tolerance", given["tolerance"]))
    if refine.rounds < 0 or not 0 < refine.tolerance < 1:
        raise SweepError("refine.rounds cannot be negative, and refine.tolerance must be between 0 and 1.")
    if refine.rounds and "bounds" not in _measure_names(raw):
        raise SweepError("refine.rounds follows the phase map, so measures must include bounds.")
    return refine


def _cluster(raw: dict[str, Any]) -> Choice:
    (name,), settings = _group("cluster", raw, BACKENDS)
    _section("cluster.", settings, CLUSTER_KEYS[name])
    if settings.get("workers") is not None:
        settings["workers"] = integer("cluster.workers", settings["workers"])
        if not 1 <= settings["workers"] <= 1024:
            raise SweepError(f"cluster.workers must be from 1 to 1024, not {settings['workers']}.")
    if name == "local" and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        name, settings = "remote", {"address": None}  # A submitted job is meant for its cluster.
    if name == "remote":
        address = settings["address"] = settings["address"] or os.environ.get("RAY_ADDRESS")
        parts = re.fullmatch(r"([\w.-]+|\[[\da-f:]+\]):(\d+)", str(address))
        if not parts or int(parts[2]) > 65535:
            raise SweepError(
                f"cluster.address must be the head's HOST:PORT, such as head:6379, not {address!r}."
            )
    return Choice(name, settings)


def _limits(raw: dict[str, Any]) -> Limits:
    given = _section("limits.", raw["limits"], ["seconds", "memory_gb"])
    limits = {key: real(f"limits.{key}", value) for key, value in given.items()}
    for key, limit in limits.items():
        if limit <= 0:
            raise SweepError(f"limits.{key} must be positive, not {limit:g}.")
    return Limits(**limits)


def _tracking(raw: dict[str, Any]) -> Tracking:
    given = _section("tracking.", raw["tracking"], ["enabled", "uri"])
    if given["uri"] is not None and not re.match(r"https?://[^/]", str(given["uri"])):
        raise SweepError(f"tracking.uri must be an MLflow server's http(s):// URL, not {given['uri']!r}.")
    return Tracking(_flag("tracking.enabled", given["enabled"]), given["uri"])


def _flag(setting: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise SweepError(f"{setting} must be true or false, not {value!r}.")
    return value


def _name(name: Any) -> str | None:
    if name is None:
        return None
    if isinstance(name, str):
        name = unicodedata.normalize("NFC", name)  # macOS writes an accent apart from its letter.
    if not isinstance(name, str) or not re.fullmatch(r"\w([\w .,=+-]*\w)?", name) or len(name.encode()) > 200:
        raise SweepError(
            f"name must be one folder name of up to 200 bytes, not {name!r}: "
            "letters and digits, with spaces or _ . , = + - between them."
        )
    if RESERVED_NAMES.fullmatch(name):
        raise SweepError(f"name cannot be {name!r}: the output folder keeps its own files there.")
    return name
