"""`python -m sweeps.report PATH`: draw a sweep's report again from its table."""

import argparse
import json
import sys
import tempfile

from sweeps.environment import keep_matplotlib_in
from sweeps.errors import SweepError
from sweeps.report import PAGE, build_report
from sweeps.storage.folder import publish
from sweeps.storage.results import RESULTS, SETTINGS_KEY, read_results
from sweeps.storage.s3 import AnyPath, display_path, parse_path


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """The command's arguments, without the program's name. Exits if they are wrong."""
    parser = argparse.ArgumentParser(
        prog="python -m sweeps.report", description="Draw a sweep's report again. Nothing is computed."
    )
    parser.add_argument("path", help=f"a sweep's folder, finished or not, or its {RESULTS}")
    return parser.parse_args(arguments)


def main() -> int:
    """Run the command and return its exit status."""
    arguments = parse_arguments(sys.argv[1:])
    try:
        print(f"Report: {display_path(_redraw(parse_path(arguments.path)))}")
    except (SweepError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _redraw(path: AnyPath) -> AnyPath:
    """Write the report of the table at `path`, and return the path of its page."""
    table = read_results(path)
    if SETTINGS_KEY not in (table.schema.metadata or {}):
        raise SweepError(f"{path} is not a sweep's table; give its {RESULTS}.")
    folder = path.parent if path.name == RESULTS else path
    finished = folder.is_file() or (folder / RESULTS).is_file()
    if folder.is_file():  # a renamed table, which may share its folder with others
        folder = path.parent / f"{path.name.removesuffix('.parquet')}-report"
    with tempfile.TemporaryDirectory() as scratch:
        keep_matplotlib_in(scratch)
        report = build_report(table, json.loads(table.schema.metadata[SETTINGS_KEY]), finished)
    publish(folder, report.files)
    return folder / PAGE


if __name__ == "__main__":
    sys.exit(main())
