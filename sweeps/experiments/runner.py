"""An experiment from end to end: its sweeps, and then its summary."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict

import pyarrow as pa
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sweeps.analysis.columns import count_failures
from sweeps.config.schema import Experiment
from sweeps.errors import SweepError
from sweeps.experiments import paper, sparse_means
from sweeps.experiments.summary import Summary
from sweeps.pipeline.sweep import run_sweep
from sweeps.plan.fingerprint import digest
from sweeps.report import PAGE
from sweeps.report.experiment import PAGE_KEY, SUMMARY, ExperimentPage, TextTable
from sweeps.storage.files import to_parquet
from sweeps.storage.folder import lock_folder, publish
from sweeps.storage.results import read_results
from sweeps.storage.s3 import display_path
from sweeps.tracking.folders import EXPERIMENT_KEY
from sweeps.tracking.tracker import track

# An experiment is a line here and a file in conf/experiment.
SUMMARIES: dict[str, Callable[[dict[str, pa.Table]], Summary]] = {
    "paper": paper.summarise,
    "sparse_means": sparse_means.summarise,
}


def run_experiment(experiment: Experiment) -> int:
    """Run an experiment's sweeps, then print, store and track its summary. Returns the exit status."""
    if experiment.kind not in SUMMARIES:
        raise SweepError(f"experiment.name must be one of {', '.join(SUMMARIES)}, not {experiment.kind!r}.")
    sweeps = experiment.sweeps
    status = max([run_sweep(sweep) for sweep in sweeps.values()])
    settings = next(iter(sweeps.values()))  # they all have the same output, report and tracking
    if settings.dry_run:
        return status
    tables = {key: read_results(sweep.output / sweep.name) for key, sweep in sweeps.items()}
    failed = sum(map(count_failures, tables.values()))
    summary = SUMMARIES[experiment.kind](tables)
    _print(summary)

    folder = settings.output / experiment.name
    # With this record, the MLflow run can be rebuilt from the folder.
    record = {
        "name": experiment.kind,
        "seed": settings.jobs[0].case.seed,
        "failed": failed,
        "metrics": {key: float(value) for key, value in summary.metrics.items()},
        "figures": list(summary.figures),
    }
    page = ExperimentPage(
        summary.title,
        summary.preface,
        summary.page_tables or [TextTable(summary.shown.to_pydict())],
        {name: caption for name, (caption, _) in summary.figures.items()},
        [sweep.name for sweep in sweeps.values()],
        failed,
    )
    metadata = {EXPERIMENT_KEY: json.dumps(record), PAGE_KEY: json.dumps(asdict(page))}
    stored = summary.table.replace_schema_metadata(metadata)
    files = {SUMMARY: to_parquet(stored).to_pybytes()}
    if settings.report:
        files |= _report(summary, page)
    report_files = (PAGE, *(f"{name}.{suffix}" for name in summary.figures for suffix in ("png", "pdf")))
    with lock_folder(folder, SUMMARY, report_files):
        publish(folder, files, replaces=report_files)
    print(f"Summary: {display_path(folder / SUMMARY)}")
    if settings.report:
        print(f"Report:  {display_path(folder / PAGE)}")
    code = digest([code.digest for sweep in sweeps.values() for code in sweep.jobs[0].code])
    if link := track(settings, folder, code=code):
        print(f"Browse:  {link}")
    return status


def _print(summary: Summary) -> None:
    """Print the summary's table, transposed if it has more columns than rows."""
    columns = summary.shown.to_pydict()
    if len(columns) > summary.shown.num_rows:
        first, *others = columns
        columns = {"": others} | {
            name: [columns[key][i] for key in others] for i, name in enumerate(columns[first])
        }
    table = Table(*columns, title=summary.title, show_lines=len(columns) <= 4)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 140).print(table)


def _report(summary: Summary, page: ExperimentPage) -> dict[str, bytes]:
    """The summary's page and figures, by file name."""
    from sweeps.experiments.figures import draw  # late, as Matplotlib is slow to load

    files = {
        f"{name}.{suffix}": image
        for name, (_, panels) in summary.figures.items()
        for suffix, image in draw(panels).items()
    }
    return files | {PAGE: page.render(files)}
