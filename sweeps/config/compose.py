"""The one function that turns overrides into checked settings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweeps.config.grids import refuse_points_with_axes
from sweeps.config.hydra_config import DEFAULT_CONFIG, compose_configs
from sweeps.config.schema import Experiment, Settings
from sweeps.config.sections import section
from sweeps.config.validate import SHARED_KEYS, folder_name, parse_settings
from sweeps.errors import SettingsError, SweepError


def compose_settings(
    overrides: Sequence[str],
    *,
    multirun: bool = False,
    config_dir: Path | None = None,
    config_name: str = DEFAULT_CONFIG,
) -> list[Settings | Experiment]:
    """Merge overrides with the defaults, and check every sweep that they ask for.

    Nothing is written, and `sys.argv`, the environment and standard output are left alone.

    Parameters
    ----------
    overrides : sequence of str
        Settings in Hydra's syntax, such as ``"grid.n=[10,100]"``.
    multirun : bool, default False
        Whether comma-separated values, as in ``"seed=0,1"``, each get a sweep.
    config_dir : Path, optional
        A folder of the user's own YAML files, searched after the built-in ones.
    config_name : str, default "sweep"
        The file of settings to start from.

    Returns
    -------
    list of Settings or Experiment
        One item, or one for each combination under `multirun` or a list of families.

    Raises
    ------
    SettingsError
        If a setting is refused. It is a ValueError, and its message names the setting.
    """
    try:
        configs = compose_configs(overrides, multirun, config_dir, config_name)
        for config in configs:
            refuse_points_with_axes(config, list(overrides))
        requested = [
            _experiment(config, overrides) if "experiment" in config else parse_settings(config)
            for config in configs
        ]
    except SettingsError:
        raise
    except SweepError as error:  # from another stage, as when a measure cannot be imported
        raise SettingsError(str(error)) from error
    return _with_distinct_names(requested)


def _experiment(config: dict[str, Any], overrides: Sequence[str]) -> Experiment:
    experiment = section("experiment.", config["experiment"], ["name", "sweeps"])
    kind, allowed = experiment["name"], ["name", *SHARED_KEYS]
    for override in overrides:
        key = re.split(r"[.=]", override.lstrip("+~"))[0]
        if key not in ("experiment", *allowed):
            raise SettingsError(f"experiment={kind} decides {key} itself. It takes {', '.join(allowed)}.")
    if isinstance(config["seed"], list | str):
        raise SettingsError("An experiment has one seed.")
    name = folder_name(config["name"]) or kind
    shared = {key: config[key] for key in SHARED_KEYS}
    sweeps = {}
    for part, line in experiment["sweeps"].items():
        own, *others = compose_configs(line.split())
        if others:
            raise SettingsError(f"experiment.sweeps.{part} must have one family.")
        sweeps[part] = parse_settings(own | shared | {"name": f"{name}-{part}"})
    return Experiment(kind, name, sweeps)


def _with_distinct_names(requested: list[Settings | Experiment]) -> list[Settings | Experiment]:
    """Append a digest of its settings to the name of each sweep that would share a folder."""
    uses = Counter(
        (sweep.output, sweep.name) for sweep in requested if isinstance(sweep, Settings) and sweep.given_name
    )
    return [
        replace(sweep, given_name=f"{sweep.name}-{sweep.suffix}")
        if isinstance(sweep, Settings) and uses[sweep.output, sweep.name] > 1
        else sweep
        for sweep in requested
    ]
