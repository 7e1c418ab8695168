"""Figures, drawn from a sweep's table alone."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from sweeps.store import write_file

FORMATS = ("png", "pdf")
# Each is a function of the same name in `figures`.
DRAWINGS = ("phase_map", "bracket")
FIGURES = tuple(f"{name}.{suffix}" for name in DRAWINGS for suffix in FORMATS)
FILES = FIGURES


@dataclass(frozen=True)
class Report:
    files: dict[str, bytes]  # by name, each one of FILES
    metrics: list[tuple[str, float, int]]  # key, value, step


def build_report(table: pa.Table, settings_record: dict[str, Any]) -> Report:
    """Draw whatever the table has the columns for."""
    from sweeps.report.surface import Surface

    surface = Surface.of(table)
    if surface is None:
        return Report({}, [])
    import matplotlib.style

    from sweeps.report import figures

    files = {}
    with matplotlib.style.context(["default", figures.STYLE]):
        for name in DRAWINGS:
            figure = getattr(figures, name)(surface)
            for suffix in FORMATS:
                image = io.BytesIO()
                figure.savefig(image, format=suffix)
                files[f"{name}.{suffix}"] = image.getvalue()
                figure.set_layout_engine("none")  # Laying out takes half the time; once is enough.
    return Report(files, [])


def write_figures(table: pa.Table, folder: Path) -> list[Path]:
    files = build_report(table, {}).files
    for name, content in files.items():
        write_file(folder / name, content)
    return [folder / name for name in files]
