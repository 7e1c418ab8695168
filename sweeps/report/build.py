"""Builds every file of a report from a sweep's table alone."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sweeps.analysis.columns import numbers
from sweeps.analysis.groups import by_family
from sweeps.analysis.total_regret import total_regrets
from sweeps.analysis.transitions import Transitions
from sweeps.report.catalogue import FIGURES
from sweeps.report.figures import draw_figures
from sweeps.report.page import render
from sweeps.report.tables import TABLES, transition_tables
from sweeps.storage.files import to_parquet

PAGE, TOTALS = "report.html", "total_regret.parquet"
# Every file that a report can have.
FILES = (
    PAGE,
    TOTALS,
    *(f"{name}.{suffix}" for name in FIGURES for suffix in ("png", "pdf")),
    *(f"{name}.parquet" for name in TABLES),
)


@dataclass(frozen=True)
class Report:
    """A report's contents, not yet written."""

    files: dict[str, bytes]  # by name, each one of FILES


def build_report(table: pa.Table, settings_record: dict[str, Any], finished: bool = True) -> Report:
    """The page, and the figures and tables that there are values for. Equal tables give equal bytes."""
    # Without the measure `bounds`, a column `worst_lower` is a user's own and bounds nothing.
    groups = by_family(table) if "bounds" in settings_record["measures"] else []
    families = [Transitions.of(group) for group in groups if (numbers(group.table, "worst_lower") > 0).any()]
    figures, totals = list(draw_figures(table, settings_record["measures"])), total_regrets(table)

    files = {PAGE: render(table, settings_record, families, totals, figures, finished).encode()}
    for figure in figures:
        files |= {f"{figure.name}.{suffix}": image for suffix, image in figure.images.items()}
    tables = {TOTALS: totals} if len(totals) else {}
    if parts := [transition_tables(transitions) for transitions in families]:
        tables |= {f"{name}.parquet": pa.concat_tables(part[name] for part in parts) for name in TABLES}
    files |= {name: to_parquet(content).to_pybytes() for name, content in tables.items()}
    return Report(files)
