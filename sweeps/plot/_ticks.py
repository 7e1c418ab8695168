"""Log axes with a few round ticks, as many as their length has room for."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib import ticker
from matplotlib.axis import Axis

from sweeps.plot._labels import number

_MAX_TICKS = 7
_FONT_SIZES_PER_TICK = {"x": 3.0, "y": 2.0}  # the room that a label needs along its axis


def round_log_ticks(axis: Axis) -> None:
    """Give a log axis round ticks and no minor ones, which would take most of the time to draw."""
    axis.set_major_locator(_RoundLogLocator(axis))
    axis.set_major_formatter(_RoundLogFormatter())
    axis.set_minor_locator(ticker.NullLocator())


class _RoundLogLocator(ticker.Locator):
    def __init__(self, axis: Axis) -> None:
        self._owner = axis

    def __call__(self) -> Sequence[float]:
        return self.tick_values(*self._owner.get_view_interval())

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        low, high = sorted((vmin, vmax))
        if low <= 0:
            return []
        low, high, most = low * (1 - 1e-9), high * (1 + 1e-9), self._room()
        first, last = math.ceil(math.log10(low)), math.floor(math.log10(high))
        if last - first >= 2:
            for stride in range(1, last - first + 1):
                powers = [power for power in range(first, last + 1) if power % stride == 0]
                if len(powers) <= most:
                    break
            return [10.0**power for power in powers]
        for multiples in ((1, 2, 5), (1, 3), (1,)):
            ticks = [m * 10.0**power for power in range(first - 1, last + 1) for m in multiples]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) <= most:
                break
        if len(ticks) < 3 and high < 10 * low:
            ticks = list(ticker.MaxNLocator(min(most, 4)).tick_values(low, high))
        return [tick for tick in ticks if low <= tick <= high]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        """Limits for a single value, or none."""
        standard = ticker.LogLocator()
        standard.set_axis(self._owner)
        return standard.nonsingular(v0, v1)

    def _room(self) -> int:
        ax: Any = self._owner.axes
        name, pixels = ("x", ax.bbox.width) if self._owner is ax.xaxis else ("y", ax.bbox.height)
        points_per_tick = _FONT_SIZES_PER_TICK[name] * float(self._owner.label.get_fontsize())
        return max(3, min(_MAX_TICKS, int(pixels / ax.figure.dpi * 72 / points_per_tick) + 1))


class _RoundLogFormatter(ticker.Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        if all(0.01 <= value <= 1000 for value in values) or min(values) <= 0:
            return [self(value) for value in values]
        powers = [math.log10(value) for value in values]
        if all(abs(power - round(power)) < 1e-9 for power in powers):
            return [f"$10^{{{round(power)}}}$" for power in powers]
        return [f"${number(value)}$" for value in values]
