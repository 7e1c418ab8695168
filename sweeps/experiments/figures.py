"""A summary's panels, side by side in one figure."""

import math
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweeps.experiments.summary import Panel
from sweeps.plot.report_figures import images
from sweeps.plot.style import KEY, SERIES, log_axes

_COLUMNS = 3


def draw(panels: list[Panel]) -> dict[str, bytes]:
    def figure() -> Figure:
        rows = math.ceil(len(panels) / _COLUMNS)
        whole = Figure(figsize=(3.1 * _COLUMNS, 2.7 * rows), layout="constrained")
        for place, panel in enumerate(panels, start=1):
            _panel(whole.add_subplot(rows, _COLUMNS, place), panel)
        return whole

    return images(figure)


def _panel(axes: Axes, panel: Panel) -> None:
    styles = cycle(SERIES)
    for series in panel.series:
        shown = series.y > 0
        x, y = series.x[shown], series.y[shown]
        if series.is_prediction:
            axes.plot(x, y, "--", color=KEY, lw=0.8, label=series.label, zorder=3)
        elif series.label:
            colour, marker = next(styles)
            errors = None if series.errors is None else series.errors[shown]
            axes.errorbar(x, y, errors, color=colour, marker=marker, ms=3, lw=1, label=series.label)
        else:
            axes.plot(x, y, color=SERIES[0][0], lw=0.4, alpha=0.5)
    if not any(np.any(series.y > 0) for series in panel.series):
        axes.set(xlim=(1, 10), ylim=(1, 10))
    log_axes(axes, panel.xlabel, panel.ylabel)
    axes.set_title(panel.title)
    axes.grid()
    keys = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    axes.legend(keys.values(), keys, fontsize=8, handlelength=1.5, labelspacing=0.2)
