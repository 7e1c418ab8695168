"""The figures that a table has the values for, as PNG and PDF."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweeps.analysis.columns import numbers
from sweeps.analysis.elbows import local_exponents
from sweeps.analysis.groups import Group, by_variant
from sweeps.analysis.total_regret import ORACLES, estimator_names
from sweeps.analysis.transitions import Transitions
from sweeps.plot import growth, maps, mixtures, regrets
from sweeps.plot.style import STYLE, symbols

MAX_ROWS = 4
_DRAWN_ELSEWHERE = ("worst_", "any_n_", "capacity_", "log1p_chi2", "regret_gap")
# What the built-in measures add to these, by a column of the same measure. It would crowd out a user's own.
_DETAILS = {
    "log1p_chi2": "kl_bound tv_bound limiting_log1p_chi2 log_conjectured_scale",
    "regret_gap": "regret_rate",
    "pi_mse": "separable_mse pi_mse draws",
    "worst_lower": "bound_spectral bound_series bound_diameter bound_truncated bound_permutations "
    "bound_covering covering_cells rate_partition rate_from_below rate_from_above rate_finite",
}


class Drawn(NamedTuple):
    name: str
    images: dict[str, bytes]  # by suffix
    left_out: int  # rows past MAX_ROWS


class Layout(NamedTuple):
    """One row of a figure, in inches. Fixed, because finding a layout costs as much as drawing."""

    width: float
    height: float
    panels: tuple[tuple[float, float], ...]  # each one's left edge and width
    foot: float = 0.55
    legend_rows: int = 0  # of a legend at the foot; without them it is at the side


PLOT = Layout(7.2, 3.9, ((0.9, 4.5),))
TWO_PLOTS = Layout(8.4, 3.6, ((0.8, 2.8), (4.15, 2.8)))
MAP = Layout(6.2, 4.2, ((0.75, 4.7),), foot=0.9, legend_rows=1)
TWO_MAPS = Layout(8.4, 4.4, ((0.75, 4.1), (5.65, 2.15)), foot=1.15, legend_rows=2)


def draw(table: pa.Table, found: list[Transitions]) -> Iterator[Drawn]:
    for name, (function, layout, subjects) in _plans(table, found).items():
        if subjects:
            drawn = images(partial(_figure, function, layout, subjects[:MAX_ROWS]))
            yield Drawn(name, drawn, len(subjects[MAX_ROWS:]))


def images(make: Callable[[], Figure]) -> dict[str, bytes]:
    """A figure in the report's style, by suffix."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # from a user's name for a column
        figure = make()
        return {"png": _image(figure, "png"), "pdf": _image(figure, "pdf", CreationDate=None)}


def _plans(
    table: pa.Table, found: list[Transitions]
) -> dict[str, tuple[Callable[..., None], Layout, list[Any]]]:
    """For each figure: what draws a row of it, its layout, and the subject of each row."""
    groups = by_variant(table)

    def having(column: str) -> list[Group]:
        return [group for group in groups if np.isfinite(numbers(group.table, column)).any()]

    def collapses(one: Transitions) -> bool:
        rate = symbols(one.group).second_elbow
        return sum((p.curve.lower > 0).sum() > 1 and bool(rate or p.second.size > 0) for p in one.regimes) > 1

    wide = any(len(growth.top_decades(one.group.table)) < len(one.group.table) / 1.5 for one in found)
    sloped = [one for one in found if any(len(local_exponents(curve)[0]) for curve in one.curves)]
    bent = [one for one in found if sum(phases.second.size > 0 for phases in one.regimes) > 1]
    witnessed = [one for one in found if _atoms_vary(one)]
    with_spectra = [group for group in groups if (mixtures.entry(group.table, "log_gaps", 0) < 0).any()]
    others = [(group, column) for column in _other_columns(table) for group in having(column)]
    return {
        "phase_map": (maps.phase_map, TWO_MAPS, found),
        "bracket": (growth.enlarged_bracket, TWO_PLOTS, found) if wide else (growth.bracket, PLOT, found),
        "exponents": (growth.exponents, PLOT, sloped),
        "second_elbow": (growth.second_elbow, PLOT, bent),
        "collapse": (growth.collapse, PLOT, list(filter(collapses, found))),
        "witness": (maps.witness, MAP, witnessed),
        "spectra": (mixtures.spectra, PLOT, with_spectra),
        "divergence": (mixtures.divergence, PLOT, having("log1p_chi2")),
        "regret": (mixtures.regret, PLOT, having("regret_gap")),
        "estimators": (regrets.estimators, PLOT, having("pi_mse") if estimator_names(table) else []),
        "measures": (mixtures.measure, PLOT, others),
    }


def _atoms_vary(found: Transitions) -> bool:
    atoms = np.concatenate([curve.atoms for curve in found.curves])
    return bool(np.fmax.reduce(atoms) > max(2, np.fmin.reduce(atoms)))


def _other_columns(table: pa.Table) -> list[str]:
    names = table.column_names
    measured = names[names.index("failure") + 1 :]
    passed = {f"{name}_error" for name in measured}
    passed |= {name for main, details in _DETAILS.items() if main in names for name in details.split()}
    passed |= {f"{name}_{score}" for name in estimator_names(table) for score in ("mse", *ORACLES)}
    return [name for name in measured if name not in passed and not name.startswith(_DRAWN_ELSEWHERE)]


def _figure(function: Callable[..., None], layout: Layout, subjects: list[Any]) -> Figure:
    width, height = layout.width, layout.height * len(subjects)
    figure = Figure(figsize=(width, height))
    for row, subject in enumerate(subjects, start=1):
        base, tall = height - row * layout.height, layout.height - layout.foot - 0.35
        bottom = (base + layout.foot) / height
        panels = [
            figure.add_axes((x / width, bottom, wide / width, tall / height)) for x, wide in layout.panels
        ]
        function(*panels, subject)
        _fit_title(panels[0], layout)
        keys = {
            label: handle
            for axes in panels
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if layout.legend_rows:
            place: dict[str, Any] = {
                "loc": "lower center",
                "bbox_to_anchor": (0.5, base / height),
                "ncols": math.ceil(len(keys) / layout.legend_rows),
            }
        else:
            place = {"loc": "upper left", "bbox_to_anchor": panels[-1].get_position().max}
        if keys:
            figure.legend(
                keys.values(), keys, **place, handlelength=1.7, handletextpad=0.5, columnspacing=1.2
            )
    return figure


def _fit_title(axes: Axes, layout: Layout) -> None:
    """A title is centred on its panel, and must not pass the figure's left edge or reach the next panel."""
    left, wide = layout.panels[0]
    margin = min([left, *(x - left - wide + 0.2 for x, _ in layout.panels[1:])]) - 0.1
    excess = axes.title.get_window_extent().width / axes.figure.dpi / (wide + 2 * margin)
    if excess > 1:
        axes.title.set_fontsize(STYLE["axes.titlesize"] / excess)


def _image(figure: Figure, suffix: str, **metadata: Any) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=suffix, metadata=metadata)
    return image.getvalue()
