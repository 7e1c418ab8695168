"""An experiment's page. Its summary's table records the text, so the page can be written again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from sweeps.report.build import PAGE
from sweeps.report.text import cell, template
from sweeps.storage.files import read_table
from sweeps.storage.results import RESULTS
from sweeps.storage.s3 import AnyPath

SUMMARY = "summary.parquet"
PAGE_KEY = b"permmix.page"


@dataclass(frozen=True)
class TextTable:
    """A table on an experiment's page. `marked` holds the row and column of each cell to emphasise."""

    columns: dict[str, list[str]]
    heading: str = ""
    note: str = ""
    marked: list[list[int]] = field(default_factory=list)


@dataclass(frozen=True)
class ExperimentPage:
    """The text of an experiment's page."""

    title: str
    preface: str
    tables: list[TextTable]
    captions: dict[str, str]  # by the name of a figure's files
    sweeps: list[str]  # the names of their folders, which lie beside the experiment's
    failed: int = 0

    def render(self, files: Mapping[str, bytes], with_reports: bool = True) -> bytes:
        """The page, given the figures' files by name, and whether the sweeps have pages to link to."""
        page = template("experiment.html")
        return page.render(page=self, files=files, with_reports=with_reports).encode()


def render_folder(folder: AnyPath) -> bytes:
    """The page of the experiment in `folder`, from its summary and the figures that are there."""
    summary = read_table(folder / SUMMARY)
    files = {path.name: path.read_bytes() for path in folder.glob("*.png")}
    beside = folder.resolve().parent
    if PAGE_KEY in summary.schema.metadata:
        stored: dict[str, Any] = json.loads(summary.schema.metadata[PAGE_KEY])
        stored["tables"] = [TextTable(**table) for table in stored["tables"]]
        page = ExperimentPage(**stored)
    else:
        page = _without_record(folder.resolve(), summary)
    return page.render(files, all((beside / name / PAGE).is_file() for name in page.sweeps))


def _without_record(folder: AnyPath, summary: pa.Table) -> ExperimentPage:
    """The page for a summary of format version 1, which stores its table alone."""
    columns = {name: list(map(cell, values)) for name, values in summary.to_pydict().items()}
    figures = sorted(path.name.removesuffix(".pdf") for path in folder.glob("*.pdf"))
    others = [path for path in folder.parent.glob("*") if path.name.startswith(f"{folder.name}-")]
    sweeps = sorted(path.name for path in others if (path / RESULTS).is_file())
    return ExperimentPage(folder.name, "", [TextTable(columns)], dict.fromkeys(figures, ""), sweeps)
