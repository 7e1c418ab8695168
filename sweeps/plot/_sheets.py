"""The report's image files: rows of panels at fixed places, saved as PNG and PDF."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from sweeps.plot._plot import legend_entries
from sweeps.plot._selection import NothingToDrawError
from sweeps.plot._style import STYLE

MAX_ROWS = 4
_DPI = 200

# Draws one panel when called with `ax=` and `legend=`, or raises NothingToDrawError before it draws.
DrawPanel = Callable[..., Any]


class _Layout(NamedTuple):
    """One row of a sheet, in inches. It is fixed, because finding a layout costs as much as drawing."""

    width: float
    panels: tuple[tuple[float, float], ...]  # each one's left edge and width
    above: float  # the room for titles
    below: float  # the room for the x axis, and for a map's legend
    height: float = 2.9  # of the panels


# By whether the panels are maps, and by their number.
_LAYOUTS = {
    (False, 1): _Layout(7.4, ((0.75, 4.5),), above=0.45, below=0.5),
    (False, 2): _Layout(8.4, ((0.75, 2.8), (4.2, 2.8)), above=0.45, below=0.5),
    (True, 1): _Layout(6.2, ((0.65, 4.9),), above=0.45, below=0.8),
    (True, 2): _Layout(8.6, ((0.65, 4.2), (5.85, 2.3)), above=0.75, below=0.8),
}


def draw_sheet(rows: Sequence[Sequence[DrawPanel]], maps: bool) -> tuple[dict[str, bytes], int]:
    """The images of the first rows that have something to draw, by suffix, and the number of rows not tried.

    There are no images if no row has anything to draw.
    """
    with report_style():
        layout = _LAYOUTS[maps, len(rows[0])]
        row_height = layout.above + layout.height + layout.below
        full_height = row_height * min(MAX_ROWS, len(rows))
        figure = Figure(figsize=(layout.width, full_height))
        drawn = tried = 0
        while tried < len(rows) and drawn < MAX_ROWS:
            drawn += _draw_row(figure, layout, full_height - (drawn + 1) * row_height, rows[tried], maps)
            tried += 1
        if not drawn:
            return {}, 0
        used = Bbox.from_extents(0, full_height - drawn * row_height, layout.width, full_height)
        return save(figure, used), len(rows) - tried


@contextmanager
def report_style() -> Iterator[None]:
    """Matplotlib's defaults with the report's style, so that equal tables give equal images for everyone."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # from a user's name for a column
        yield


def save(figure: Figure, region: Bbox | None = None) -> dict[str, bytes]:
    """A figure, or a region of it in inches, as PNG and PDF."""
    images = {}
    for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        image = io.BytesIO()
        figure.savefig(image, format=suffix, metadata=metadata, dpi=_DPI, bbox_inches=region)
        images[suffix] = image.getvalue()
    return images


def _draw_row(figure: Figure, layout: _Layout, foot: float, panels: Sequence[DrawPanel], maps: bool) -> bool:
    """Draw a row that starts `foot` inches up, and say whether its first panel had anything to draw.

    If only a later panel has nothing, the first takes its room.
    """
    to_figure = figure.dpi_scale_trans + figure.transFigure.inverted()

    def place(left: float, width: float) -> Bbox:
        return Bbox.from_bounds(left, foot + layout.below, width, layout.height).transformed(to_figure)

    axes: list[Axes] = []
    for draw, (left, width) in zip(panels, layout.panels, strict=True):
        ax = figure.add_axes(place(left, width).bounds)
        try:
            draw(ax=ax, legend=False)
        except NothingToDrawError:
            ax.remove()
            if not axes:
                return False
            if not maps:
                axes[0].set_position(place(layout.panels[0][0], left + width - layout.panels[0][0]))
            break
        axes.append(ax)
    if maps and len(axes) > 1:  # they have the same title and the same n
        axes[1].title.set_text("")
        axes[1].set_ylabel("")
    if entries := legend_entries(axes):
        placement: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": axes[-1].get_position().max}
        if maps:
            bottom_centre = to_figure.transform((layout.width / 2, foot))
            placement = {"loc": "lower center", "bbox_to_anchor": bottom_centre, "ncols": len(entries)}
        figure.legend(entries.values(), entries, frameon=False, fontsize=9, handlelength=1.7, **placement)
    return True
