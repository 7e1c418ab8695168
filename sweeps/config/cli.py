"""From the command line to settings, by way of Hydra."""

import io
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from permmix.designs import DESIGNS
from sweeps.config.schema import Experiment, Settings
from sweeps.config.sections import section
from sweeps.config.validate import SHARED_KEYS, folder_name, parse_settings
from sweeps.errors import SweepError
from sweeps.measures.lookup import unknown
from sweeps.redaction import redact

# A wheel carries the top-level conf/ inside the package. In a checkout it is beside the package.
_PACKAGE = Path(__file__).parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

# For designs whose size is a scale, and whose tail leaves the class.
TAIL_DEFAULTS = {"grid": {"size": 1, "n": "log:10:1e5:9"}, "measures": ["spectrum", "regret"]}

OmegaConf.register_new_resolver(
    "default_n",
    lambda measures: "log:10:1e4:4" if "estimators" in measures else "log:10:1e12:12",
    replace=True,
)
# Null unless it is the one design chosen, so that no other design inherits its defaults.
OmegaConf.register_new_resolver(
    "design_default",
    lambda chosen, name, key: getattr(DESIGNS[name](), key) if chosen == name else None,
    replace=True,
)


def requested_sweeps() -> list[Settings | Experiment]:
    """The sweeps that `sys.argv` asks for: one, or several under --multirun, all checked before any runs."""
    for name in DESIGNS:
        _store_design(name, [name])
    requested: list[Settings | Experiment] = []
    refusals: list[Exception] = []

    @hydra.main(config_path=str(CONF), config_name="sweep", version_base="1.3")
    def collect(config: DictConfig) -> None:
        raw, run = _plain(config), HydraConfig.get()
        try:
            _check_users_files(run)
            requested.append(
                _experiment(raw, run.overrides.task) if "experiment" in raw else parse_settings(raw)
            )
        except (SweepError, OSError) as refusal:  # Hydra would print the overrides beside it, logins and all.
            refusals.append(refusal)

    sys.argv[1:] = map(_as_text, sys.argv[1:])
    if showing := any(re.match(r"-[ch]$|--cfg|--help", word) for word in sys.argv):
        sys.argv.insert(1, "--resolve")
    if any(re.fullmatch(r"family=\[.*,.*\]", argument) for argument in sys.argv):
        sys.argv.insert(1, "--multirun")  # Each family has its own meaning of size, and so its own sweep.
    if {"-m", "--multirun"} & set(sys.argv) and any(re.match(r"-c$|--cfg", word) for word in sys.argv):
        raise SweepError("--cfg shows the settings of one sweep, so it cannot go with --multirun.")
    sys.argv[1:] = map(_as_axis, sys.argv[1:])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra is to raise, so that its errors can be shortened.
    with tempfile.TemporaryDirectory() as scratch:
        # Hydra saves the overrides, logins and all, wherever even a user's file of settings would have it.
        # Its parser wants all overrides side by side.
        at = next((i for i, word in enumerate(sys.argv) if i and re.match(r"[^-].*=", word)), len(sys.argv))
        sys.argv[at:at] = [f"hydra.{key}.dir='{scratch}'" for key in ("run", "sweep")]
        try:
            with _redacted_output() if showing else nullcontext():
                collect()
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeError) as error:
            raise SweepError(_shorten(error)) from error
    if refusals:
        raise refusals[0]
    sweeps = [one for one in requested if isinstance(one, Settings)]
    uses = Counter((sweep.output, sweep.name) for sweep in sweeps if sweep.given_name)
    return [
        replace(sweep, given_name=f"{sweep.name}-{sweep.suffix}")
        if isinstance(sweep, Settings) and uses[sweep.output, sweep.name] > 1
        else sweep
        for sweep in requested
    ]


@contextmanager
def _redacted_output() -> Iterator[None]:
    text = io.StringIO()
    try:
        with redirect_stdout(text):
            yield
    finally:
        print(redact(text.getvalue()), end="")


def _plain(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


def _experiment(raw: dict[str, Any], overrides: list[str]) -> Experiment:
    experiment = section("experiment.", raw["experiment"], ["name", "sweeps"])
    kind, allowed = experiment["name"], ["experiment", "name", *SHARED_KEYS]
    for override in overrides:
        if (key := re.split(r"[.=]", override.lstrip("+~"))[0]) not in allowed:
            raise SweepError(f"experiment={kind} decides {key} itself. It takes {', '.join(allowed[1:])}.")
    if isinstance(raw["seed"], list | str):
        raise SweepError("An experiment has one seed.")
    name, shared = folder_name(raw["name"]) or kind, {key: raw[key] for key in SHARED_KEYS}
    sweeps = {}
    for part, line in experiment["sweeps"].items():
        own = _plain(hydra.compose("sweep", [_as_axis(word) for word in line.split()]))
        sweeps[part] = parse_settings(own | shared | {"name": f"{name}-{part}"})
    return Experiment(kind, name, sweeps)


def _store_design(choice: str, names: list[str]) -> None:
    settings = {
        key: f"${{design_default:${{design.name}},{name},{key}}}"
        for name in names
        if name in DESIGNS
        for key in asdict(DESIGNS[name]())
    }
    node: dict[str, Any] = {"design": {"name": names if len(names) > 1 else names[0], **settings}}
    if not all(DESIGNS[name].within for name in names if name in DESIGNS):
        node |= TAIL_DEFAULTS
    ConfigStore.instance().store(group="design", name=choice, node=node, package="_global_")


def _as_axis(argument: str) -> str:
    """Hydra would merge `design=[A,B]` into one design, so it is given a choice that stands for the list."""
    if not (listed := re.fullmatch(r"(design|family)=\[([^][]*)\]", argument)):
        return argument
    group, names = listed[1], [name.strip(" '\"") for name in listed[2].split(",")]
    if len(names) == 1 or group == "family":
        return f"{group}={','.join(names)}"
    _store_design("several", names)
    return "design=several"


def _as_text(argument: str) -> str:
    """Quote a name, a path or a URL. Hydra would read 2027_01_02 as a number, and refuse résultats."""
    key, _, text = argument.partition("=")
    several = "," in text and not {"-m", "--multirun"}.isdisjoint(sys.argv)
    if (
        key not in ("name", "output", "design.path", "tracking.uri", "cluster.address")
        or several
        or text.startswith(("'", '"'))
        or text == "null"
    ):
        return argument
    return f"{key}={QuotedString(text, Quote.single).with_quotes()}"


def _check_users_files(run: Any) -> None:
    """Refuse what in --config-dir Hydra would silently get wrong."""
    used = [run.job.config_name, *(f"{group}/{choice}" for group, choice in run.runtime.choices.items())]
    folders = [
        Path(source.path) for source in run.runtime.config_sources if source.provider == "command-line"
    ]
    for folder, name in product(folders, used):
        file = name.removesuffix(".yaml") + ".yaml"
        if not (path := folder / file).exists():
            continue
        if (CONF / file).exists():
            raise SweepError(f"{path} has the name of a built-in file, which hides it. Rename it.")
        for token in yaml.scan(path.read_bytes()):
            if getattr(token, "plain", False) and re.fullmatch(r"\d+(:\d+)+(\.\d*)?", token.value):
                raise SweepError(
                    f"{path}, line {token.start_mark.line + 1}: YAML reads {token.value} in base 60. "
                    "Write a range as lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT."
                )
            if getattr(token, "plain", False) and re.fullmatch(r"[-+]?0+[1-7][0-7]+", token.value):
                raise SweepError(
                    f"{path}, line {token.start_mark.line + 1}: YAML reads {token.value} in base 8. "
                    "Leave out the leading zero, or quote it."
                )


def _shorten(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, choice = error.missing_cfg_file.partition("/")
        return f"{group}: {unknown(choice, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}: {lines[0]}. Write KEY=VALUE, and a list as 'KEY=[A,B]'."
    if ambiguous := re.match(r"Ambiguous value for argument '(.*?)=(.*)'", lines[0]):
        key, values = ambiguous.groups()
        return f"{key}: write a list as '{key}=[{values}]', or add --multirun for one sweep per value."
    if isinstance(error.__cause__, ConfigAttributeError | ConfigKeyError):
        return f"{lines[0]} There is no such setting; add --help to the command to list them."
    return " ".join(lines if isinstance(error, yaml.YAMLError) else lines[:2])
