"""The phase map and the bracket against size."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from permmix.mixture import MAX_N
from permmix.results import Floats
from sweeps.report.surface import Surface

STYLE: dict[Any, Any] = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 11,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
}
VALUE = r"$\log(1 + \chi^2(\mathcal{P}, n))$"
MAX_CURVES = 4


class Labels(NamedTuple):
    title: str
    size: str = "size"
    elbows: tuple[str, str] = ("first elbow", "second elbow")


LABELS = {
    "gaussian": Labels(
        r"Gaussian, $|\theta| \leq \mu$", r"size $\mu$", (r"$\mu = 1$", r"$\mu = \sqrt{\log\,n}$")
    ),
    "poisson": Labels(r"Poisson, $0 \leq \theta \leq M$", r"size $M$", (r"$M = 1$", r"$M = \log\,n$")),
}


def phase_map(surface: Surface) -> Figure:
    """The lower end of the bracket over (size, n), beside how far above it the upper end lies."""
    labels = _labels(surface)
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True, width_ratios=(3, 2))
    x, y = _edges(surface.sizes), _edges(surface.ns)
    lower = np.ma.masked_where(~(surface.lower > 0), surface.lower)
    mesh = left.pcolormesh(x, y, lower, norm=LogNorm(), cmap="viridis", rasterized=True)
    figure.colorbar(mesh, pad=0.02)
    ratio = np.ma.masked_invalid(surface.upper / lower)
    figure.colorbar(right.pcolormesh(x, y, ratio, vmin=1, cmap="Oranges", rasterized=True), pad=0.03)
    if min(lower.shape) > 1 and lower.min() < lower.max():
        # Colour alone hides the growth past the first elbow, as the values below it span many decades.
        levels = [v for v in (1e-4, 1e-2, 1, 3, 10, 30, 100, 300, 1000) if lower.min() < v < lower.max()]
        contours = left.contour(surface.sizes, surface.ns, lower, levels, colors="black", linewidths=0.4)
    else:
        contours = None

    ns = np.unique(np.geomspace(max(2, y[0]), min(MAX_N, y[-1]), 200).round())
    outline = [patheffects.withStroke(linewidth=3, foreground="white")]
    for axes in (left, right):
        lines: list[Any] = [
            axes.plot(sizes, ns, style, color="black", lw=1.3, path_effects=outline, label=label)[0]
            for sizes, style, label in zip(surface.boundaries(ns), (":", "--"), labels.elbows, strict=True)
        ]
        axes.set(
            xscale="log", yscale="log", xlim=x[[0, -1]], ylim=y[[0, -1]], xlabel=labels.size, facecolor="0.8"
        )
    if contours is not None:
        left.clabel(contours, fmt="%g", fontsize=8)
    left.set(ylabel="$n$", title=f"{labels.title}: lower bound on {VALUE}")
    right.set(title="upper bound / lower bound")
    heading = Line2D([], [], linestyle="none", label="Predicted elbows (rates, up to constants):")
    gaps = [Patch(color="0.8", label="no value")] if np.ma.is_masked(lower) else []
    figure.legend(handles=[heading, *lines, *gaps], loc="outside lower center", ncols=4)
    return figure


def bracket(surface: Surface) -> Figure:
    """Both ends of the bracket against size, for a spread of n."""
    labels = _labels(surface)
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    rows = np.unique(np.geomspace(1, len(surface.ns), MAX_CURVES).round().astype(int)) - 1
    marker = "." if len(surface.sizes) <= 100 else ""
    for row, colour in zip(rows, colormaps["viridis"](np.linspace(0, 0.8, len(rows))), strict=True):
        lower, upper = surface.lower[row], surface.upper[row]
        axes.fill_between(surface.sizes, lower, upper, color=colour, alpha=0.15, linewidth=0)
        axes.plot(surface.sizes, lower, color=colour, lw=1.2, marker=marker, ms=3, label=_n(surface.ns[row]))
        axes.plot(surface.sizes, upper, "--", color=colour, lw=0.9, marker="_" if len(lower) == 1 else "")
    axes.plot([], [], "-", color="0.3", label="lower bound (a witness)")
    axes.plot([], [], "--", color="0.3", lw=0.9, label="upper bound")
    axes.set(xscale="log", yscale="log", xlabel=labels.size, ylabel=VALUE, title=labels.title)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.legend(loc="lower right")
    return figure


def _labels(surface: Surface) -> Labels:
    name = str(surface.family["name"])
    return LABELS.get(name, Labels(name))


def _edges(centres: Floats) -> Floats:
    """Cell edges halfway between the centres on a log axis."""
    logs = np.log(centres)
    first, last = np.diff(logs)[[0, -1]] if len(logs) > 1 else (1.0, 1.0)
    return np.exp([logs[0] - first / 2, *(logs[1:] + logs[:-1]) / 2, logs[-1] + last / 2])


def _n(n: float) -> str:
    power = round(np.log10(n))
    return f"$n = 10^{{{power}}}$" if power > 2 and n == 10**power else f"$n$ = {n:,.0f}"
