"""A sweep's transitions, figures and page, from its table alone."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sweeps.analysis.curves import classes, numbers
from sweeps.analysis.total_regret import total_regrets
from sweeps.analysis.transitions import TABLES, Transitions, metrics
from sweeps.report.page import CAPTIONS, render
from sweeps.storage.files import to_parquet

PAGE, TOTALS = "report.html", "total_regret.parquet"
FILES = (
    PAGE,
    TOTALS,
    *(f"{name}.{suffix}" for name in CAPTIONS for suffix in ("png", "pdf")),
    *(f"{name}.parquet" for name in TABLES),
)


@dataclass(frozen=True)
class Report:
    files: dict[str, bytes]  # by name, each one of FILES
    metrics: list[tuple[str, float, int]]  # key, value, step


def build_report(table: pa.Table, settings_record: dict[str, Any], finished: bool = True) -> Report:
    """The page, and the figures and tables that there are values for. Equal tables give equal bytes."""
    # Late, so that refining and checking settings do not wait for Matplotlib.
    from sweeps.plot.report_figures import draw

    # A user's column of the same name is no bound on the class.
    groups = classes(table) if "bounds" in settings_record["measures"] else []
    found = [Transitions.of(group) for group in groups if (numbers(group.table, "worst_lower") > 0).any()]
    drawn, totals = list(draw(table, found)), total_regrets(table)
    files = {PAGE: render(table, settings_record, found, totals, drawn, finished).encode()}
    files |= {f"{one.name}.{suffix}": image for one in drawn for suffix, image in one.images.items()}
    if len(totals):
        files[TOTALS] = to_parquet(totals).to_pybytes()
    if tables := [one.tables() for one in found]:
        for name in TABLES:
            files[f"{name}.parquet"] = to_parquet(
                pa.concat_tables(each[name] for each in tables)
            ).to_pybytes()
    return Report(files, list(metrics(found)))
