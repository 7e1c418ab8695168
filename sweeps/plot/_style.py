"""The report's fonts and colours."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import matplotlib

STYLE: dict[str, Any] = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 10,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "savefig.dpi": 300,
    # TrueType, since many journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
}
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999933")
MARKERS = "osD^vP*<>pXhd8"
ELBOW_COLOUR = "#D55E00"
NEUTRAL = "0.25"  # for a legend entry that holds for every colour
GRID_COLOUR = "0.9"
FAILED: dict[str, Any] = {"marker": "x", "color": "black", "linestyle": "none", "markeredgewidth": 0.8}


def paper_style() -> AbstractContextManager[None]:
    """Use the report's Matplotlib settings within a `with` block: Times-like fonts, embedded as TrueType.

    Make and save the figure inside the block. The settings are restored when it ends.

    Returns
    -------
    context manager

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> table = {"size": [1, 2], "n": [10, 10], "worst_lower": [0.3, 1.1], "worst_upper": [0.8, 3.1]}
    >>> with sweeps.plot.paper_style():
    ...     figure = Figure(figsize=(3.4, 2.4), layout="constrained")
    ...     ax = sweeps.plot.bracket(table, ax=figure.subplots())
    >>> ax.xaxis.label.get_fontfamily()
    ['STIXGeneral']
    """
    return settings(STYLE)


@contextmanager
def settings(values: dict[Any, Any]) -> Iterator[None]:
    """Change some of Matplotlib's settings for a while.

    `matplotlib.rc_context` would restore all the others too. That undoes what Jupyter sets up at its first
    figure, after which no figure shows.
    """
    before = {key: matplotlib.rcParams[key] for key in values}
    matplotlib.rcParams.update(values)
    try:
        yield
    finally:
        matplotlib.rcParams.update(before)
