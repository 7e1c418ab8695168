"""What every figure shares: fonts, colours, the paper's symbols and log axes."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from permmix.designs import DESIGNS, Design
from sweeps.analysis.groups import Group

STYLE: dict[Any, Any] = {
    "font.family": "STIXGeneral",
    "mathtext.fontset": "stix",
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.titley": 1.0,  # finding a place for a title would measure every tick
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "legend.fontsize": 10,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
}
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")
MEASURED, KEY = "#D55E00", "0.25"
SERIES = tuple(
    zip((*COLOURS, MEASURED, "#56B4E9", "black") * 2, "osD^vP*<>pXhd8", strict=True)
)  # colour and marker
FAILED: dict[str, Any] = {"marker": "x", "color": "black", "linestyle": "none", "markeredgewidth": 0.8}
VALUE = r"\log(1 + \chi^2(\mathcal{P}, n))"


class Symbols(NamedTuple):
    title: str
    size: str = r"\mathrm{size}"
    second_elbow: str = ""


SYMBOLS = {
    "gaussian": Symbols(r"Gaussian, $|\theta| \leq \mu$", r"\mu", r"\sqrt{\log\,n}"),
    "poisson": Symbols(r"Poisson, $0 \leq \theta \leq M$", "M", r"\log\,n"),
    "poisson_range": Symbols(r"Poisson, $0 \leq \theta - \mathrm{low} \leq \mathrm{size}$"),
    "gaussian_scale": Symbols(r"Gaussian scale, $|\log\,\sigma| \leq M$", "M"),
    "gaussian_ball": Symbols(r"Gaussian, $\Vert\theta\Vert \leq \mu$", r"\mu"),
    "categorical": Symbols(r"Categorical, $p_1 \geq \varepsilon$", r"\log(1/\varepsilon)"),
}


def symbols(group: Group) -> Symbols:
    name = group.settings["family"]
    return SYMBOLS.get(name) or Symbols(plain(name))


def title(group: Group) -> str:
    """The class with its settings, the design if the group has one, and what tells it from other groups."""
    own = {key: x for key, x in group.settings.items() if key.startswith("family_") and x is not None}
    settings = ", ".join(f"{key.removeprefix('family_')} = {x}" for key, x in own.items())
    told = [key for key in group.varied if key not in own and group.settings[key] is not None]
    if group.settings.get("design") and "design" not in told:
        told.insert(0, "design")
    rest = ", ".join(f"{key} = {group.settings[key]}" for key in told)
    caveat = "" if group.proven() else "bounds unproven"
    heading, size = symbols(group)[:2]
    if not DESIGNS.get(group.settings.get("design", ""), Design).within:
        heading = f"{heading.partition(',')[0]}, scale ${size}$"
    return "; ".join(filter(None, [heading, plain(settings), plain(rest), caveat]))


def plain(text: str) -> str:
    """A user's words, cut to fit, which Matplotlib is not to read as mathematics."""
    return (text if len(text) <= 60 else text[:59] + "…").replace("$", r"\$")


def number(value: float) -> str:
    """For use between dollar signs."""
    power = math.log10(value)
    if abs(power - round(power)) < 1e-12 and not -3 < round(power) < 3:
        return f"10^{{{round(power)}}}"
    mantissa, _, exponent = f"{value:.6g}".partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def log_axes(axes: Axes, xlabel: str, ylabel: str, log_y: bool = True) -> None:
    """Call this last: the ticks are chosen for what has been drawn."""
    axes.set(xscale="log", yscale="log" if log_y else "linear", xlabel=xlabel, ylabel=ylabel)
    log_ticks(axes.xaxis, *axes.get_xlim())
    if log_y:
        log_ticks(axes.yaxis, *axes.get_ylim())


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """A few round ticks and no minor ones, which would take most of the time to draw."""
    first, last = math.ceil(math.log10(low)), math.floor(math.log10(high))
    if last - first >= 2:
        stride = math.ceil((last - first + 1) / 7)
        ticks = [10.0**power for power in range(first, last + 1) if power % stride == 0]
    else:
        ticks = np.outer(10.0 ** np.arange(first - 1, last + 1), [1, 2, 5]).ravel().tolist()
        if (count := sum(low <= tick <= high for tick in ticks)) > 6:
            ticks = np.outer(10.0 ** np.arange(first - 1, last + 1), [1, 3]).ravel().tolist()
        elif count < 3:
            ticks = list(ticker.MaxNLocator(4).tick_values(low, high))
    ticks = [tick for tick in ticks if low <= tick <= high]
    if all(0.01 <= tick <= 1000 for tick in ticks):
        labels = [f"{tick:.6g}" for tick in ticks]
    elif last - first >= 2:
        labels = [f"$10^{{{round(math.log10(tick))}}}$" for tick in ticks]
    else:
        labels = [f"${number(tick)}$" for tick in ticks]
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_ticks(ticks, labels)
