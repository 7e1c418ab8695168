"""The command line of `python -m sweeps.run`: its flags, its help, and the sweeps that it asks for."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import yaml

from sweeps.config.compose import compose_settings
from sweeps.config.hydra_config import DEFAULT_CONFIG, compose_configs, group_choices
from sweeps.config.schema import Experiment, Settings
from sweeps.errors import SettingsError
from sweeps.redaction import redact

DESCRIPTION = """\
Sweep a family of permutation mixtures over (size, n). The same command resumes and widens.

  python -m sweeps.run family=poisson
  python -m sweeps.run design=two_point 'grid.size=[1,2,4]' grid.n=log:1e2:1e6:5 name=small
  python -m sweeps.run 'measures=[spectrum,my_module.my_measure]' cluster=serial
  python -m sweeps.run 'design=[two_point,random]' seed=lin:0:9:10 dry_run=true
  python -m sweeps.run cluster=remote cluster.address=HOST:6379 output=s3://bucket/dir
  python -m sweeps.run family=poisson design=file design.path=rates.csv 'measures=[estimators]'
  python -m sweeps.run experiment=paper
  python -m sweeps.run --multirun family=gaussian,poisson
"""


def requested_sweeps(arguments: Sequence[str] | None = None) -> list[Settings | Experiment]:
    """The checked sweeps that a command asks for. Under --help or --cfg, it prints and returns none.

    `arguments` are the words after `python -m sweeps.run`, by default those of this process.
    """
    parser = _parser()
    command = parser.parse_intermixed_args(arguments)
    options = {key: getattr(command, key) for key in ("multirun", "config_dir", "config_name")}
    if not (command.help or command.cfg):
        return compose_settings(command.overrides, **options)
    configs = compose_configs(command.overrides, **options)
    if command.help:
        print(parser.format_help())
        print("Choices (GROUP=CHOICE):\n")
        for group, choices in group_choices(command.config_dir).items():
            print(f"{group}: {', '.join(choices)}")
        print("\nSettings (KEY=VALUE):\n")
    print(redact(yaml.safe_dump_all(configs, sort_keys=False, allow_unicode=True)), end="")
    return []


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise, where argparse would print its usage and exit."""
        raise SettingsError(f"{message}. Add --help to list the flags and settings.")


def _parser() -> argparse.ArgumentParser:
    """The flags are spelled as in any Hydra application."""
    parser = _Parser(
        prog="python -m sweeps.run",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    add = parser.add_argument
    add("overrides", nargs="*", default=[], metavar="KEY=VALUE", help="a setting from the lists below")
    add("-h", "--help", action="store_true", help="show this help, with the command's settings")
    add("-c", "--cfg", choices=["job"], help="show the command's settings as YAML, and run nothing")
    add("-m", "--multirun", action="store_true", help="run a sweep for each value in KEY=A,B")
    add("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder of your own YAML files")
    add("-cn", "--config-name", default=DEFAULT_CONFIG, metavar="NAME", help="start from DIR/NAME.yaml")
    return parser
