"""Merge overrides with the YAML files of conf/ into plain dicts, through Hydra's Compose API."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from permmix.designs import DESIGNS
from sweeps.errors import SettingsError
from sweeps.measures.lookup import unknown
from sweeps.redaction import redact

# A wheel carries the top-level conf/ inside the package. In a checkout it is beside the package.
_PACKAGE = Path(__file__).parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
DEFAULT_CONFIG = "sweep"

# Settings whose value is taken as typed. Hydra would read 2027_01_02 as a number, and refuse résultats.
TEXT_KEYS = (
    "name",
    "output",
    "design.path",
    "design.column",
    "design.count_column",
    "tracking.uri",
    "cluster.address",
)
# The defaults under a design whose size is a scale, and whose tail leaves the class.
TAIL_DEFAULTS = {"grid": {"size": 1, "n": "log:10:1e5:9"}, "measures": ["spectrum", "regret"]}


def _measure_names(measures: Any) -> list[Any]:
    listed = measures if OmegaConf.is_list(measures) else [measures]
    return [item.get("name") if OmegaConf.is_dict(item) else item for item in listed]


OmegaConf.register_new_resolver(
    "default_n",
    lambda measures: "log:10:1e4:4" if "estimators" in _measure_names(measures) else "log:10:1e12:12",
    replace=True,
)
# A design's default for a setting. It is null unless that design alone is chosen, so no other inherits it.
OmegaConf.register_new_resolver(
    "design_default",
    lambda chosen, name, key: getattr(DESIGNS[name](), key) if chosen == name else None,
    replace=True,
)


def compose_configs(
    overrides: Sequence[str],
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = DEFAULT_CONFIG,
) -> list[dict[str, Any]]:
    """The unchecked settings of each sweep that is asked for. The arguments are `compose_settings`'s."""
    config_name = config_name.removesuffix(".yaml")
    if config_dir is not None:
        config_dir = config_dir.expanduser().absolute()
        if not config_dir.is_dir():
            raise SettingsError(f"--config-dir: {config_dir} is not a folder.")
    if not any((folder / f"{config_name}.yaml").is_file() for folder in (CONF, config_dir) if folder):
        place = f"in {config_dir}" if config_dir else "built in. Give its folder as --config-dir"
        raise SettingsError(f"--config-name: there is no {config_name}.yaml {place}.")
    try:
        with _own_hydra():
            for name in DESIGNS:
                _register_designs(name, [name])
            choices = [_alternatives(override, multirun) for override in overrides]
            # Of two overrides of one key, the later counts.
            by_key = {alternatives[0].partition("=")[0]: alternatives for alternatives in choices}
            return [_compose(chosen, config_dir, config_name) for chosen in product(*by_key.values())]
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeError) as error:
        # Hydra's own message may repeat an override, with a login in it.
        raise SettingsError(redact(_short_message(error))) from None


def group_choices(config_dir: Path | None) -> dict[str, list[str]]:
    """What can be chosen for each group of settings, such as family."""
    folders = [folder.expanduser() for folder in (CONF, config_dir) if folder]
    choices = {
        group.name: {file.stem for folder in folders for file in (folder / group.name).glob("*.yaml")}
        for group in sorted(CONF.iterdir())
        if group.is_dir()
    }
    choices["design"].update(DESIGNS)
    return {group: sorted(names) for group, names in choices.items()}


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Initialise Hydra on conf/. A process has one Hydra, so a caller's own is set aside meanwhile."""
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            yield
    finally:
        if callers is not None:
            GlobalHydra.instance().initialize(callers)


def _alternatives(override: str, multirun: bool) -> list[str]:
    """The overrides, one for each sweep, that this one stands for."""
    key, _, text = override.partition("=")
    if key in TEXT_KEYS and text != "null" and not text.startswith(("'", '"')):
        if not (multirun and "," in text):
            return [f"{key}={_quoted(text)}"]
        return [f"{key}={_quoted(part.strip())}" for part in text.split(",")]
    if families := _listed("family", override):  # Size means something else in each, so each has a sweep.
        return [f"family={name}" for name in families]
    if not multirun:
        return [override]
    (parsed,) = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides([override])
    if not parsed.is_sweep_override():
        return [override]
    values = list(parsed.sweep_string_iterator()) if parsed.is_discrete_sweep() else []
    if not values:
        raise SettingsError(f"{key}: --multirun needs a list of values, such as {key}=A,B.")
    return [f"{key}={value}" for value in values]


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _listed(group: str, override: str) -> list[str]:
    """The names in `group=[A,B]`, or none if the override has another form."""
    match = re.fullmatch(rf"{group}=\[([^][]*)\]", override)
    return [name.strip(" '\"") for name in match[1].split(",")] if match else []


def _compose(overrides: Sequence[str], config_dir: Path | None, config_name: str) -> dict[str, Any]:
    overrides = [_with_one_design_choice(override) for override in overrides]
    primary = config_name
    if config_dir is not None:
        overrides.append(f"hydra.searchpath=[{_quoted(f'file://{config_dir}')}]")
        # Hydra does not look along that path for the file that it starts from, only for those it includes.
        primary = "permmix_primary"
        ConfigStore.instance().store(primary, {"defaults": [f"{config_name}@_global_", "_self_"]})
    config = hydra.compose(primary, overrides, return_hydra_config=True)
    if config.hydra.mode == RunMode.MULTIRUN or config.hydra.sweeper.get("params"):
        raise SettingsError("hydra.mode and hydra.sweeper are not used. Write --multirun KEY=A,B instead.")
    if config_dir is not None:
        chosen = [f"{group}/{choice}" for group, choice in config.hydra.runtime.choices.items()]
        for name in (config_name, *chosen):
            _check_users_file(config_dir, name.removesuffix(".yaml") + ".yaml")
    OmegaConf.set_struct(config, False)
    del config["hydra"]
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return plain


def _with_one_design_choice(override: str) -> str:
    """Replace `design=[A,B]` by one choice that stands for the list. Hydra would merge A and B."""
    names = _listed("design", override)
    if len(names) > 1:
        _register_designs("several", names)
        return "design=several"
    return f"design={names[0]}" if names else override


def _register_designs(choice: str, names: list[str]) -> None:
    """Define `design=<choice>` with these designs' settings, as a file in conf/design would."""
    known = [name for name in names if name in DESIGNS]  # The others are refused later, with a suggestion.
    settings = {
        key: f"${{design_default:${{design.name}},{name},{key}}}"
        for name in known
        for key in asdict(DESIGNS[name]())
    }
    node: dict[str, Any] = {"design": {"name": names if len(names) > 1 else names[0], **settings}}
    if not all(DESIGNS[name].within for name in known):
        node |= TAIL_DEFAULTS
    ConfigStore.instance().store(group="design", name=choice, node=node, package="_global_")


def _check_users_file(config_dir: Path, file: str) -> None:
    """Refuse a user's file that Hydra would silently pass over, or YAML silently misread."""
    path = config_dir / file
    if not path.exists():
        return
    if (CONF / file).exists():
        raise SettingsError(f"{path} has the name of a built-in file, which hides it. Rename it.")
    for token in yaml.scan(path.read_bytes()):
        if not (isinstance(token, yaml.ScalarToken) and token.plain):
            continue
        start = f"{path}, line {token.start_mark.line + 1}: YAML reads {token.value}"
        if re.fullmatch(r"\d+(:\d+)+(\.\d*)?", token.value):
            raise SettingsError(
                f"{start} in base 60. Write a range as lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT."
            )
        if re.fullmatch(r"[-+]?0+[1-7][0-7]+", token.value):
            raise SettingsError(f"{start} in base 8. Leave out the leading zero, or quote it.")


def _short_message(error: Exception) -> str:
    """One line for an error from Hydra, OmegaConf or YAML."""
    if not str(error) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, choice = error.missing_cfg_file.partition("/")
        return f"{group}: {unknown(choice, set(error.options) - {'several'})}"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override!r}: {lines[0]}. Write KEY=VALUE, and a list as 'KEY=[A,B]'."
    if ambiguous := re.match(r"Ambiguous value for argument '(.*?)=(.*)'", lines[0]):
        key, values = ambiguous.groups()
        return f"{key}: write a list as '{key}=[{values}]', or add --multirun for one sweep per value."
    if isinstance(error.__cause__, ConfigAttributeError | ConfigKeyError):
        return f"{lines[0]} There is no such setting; add --help to the command to list them."
    return " ".join(lines if isinstance(error, yaml.YAMLError) else lines[:2])
