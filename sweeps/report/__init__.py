"""Figures, drawn from a sweep's table alone."""

import io
from pathlib import Path

import pyarrow as pa

from sweeps.store import write_file

FORMATS = ("png", "pdf")
# Each is a function of the same name in `figures`.
DRAWINGS = ("phase_map", "bracket")
FIGURES = tuple(f"{name}.{suffix}" for name in DRAWINGS for suffix in FORMATS)


def write_figures(table: pa.Table, folder: Path) -> list[Path]:
    """Draw whatever the table has the columns for."""
    from sweeps.report.surface import Surface

    surface = Surface.of(table)
    if surface is None:
        return []
    import matplotlib.style

    from sweeps.report import figures

    with matplotlib.style.context(["default", figures.STYLE]):
        for name in DRAWINGS:
            figure = getattr(figures, name)(surface)
            for suffix in FORMATS:
                image = io.BytesIO()
                figure.savefig(image, format=suffix)
                write_file(folder / f"{name}.{suffix}", image.getvalue())
                figure.set_layout_engine("none")  # Laying out takes half the time; once is enough.
    return [folder / name for name in FIGURES]
