"""Hides the markers that would print over others."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D

_MIN_DISTANCE = 1.5  # between two markers' centres, in marker sizes


class MarkerThinner(Artist):
    """Chooses which markers of some lines to show, each time that their axes are drawn.

    It goes from left to right, and shows a marker if it is clear of those already shown. Where series
    coincide they take turns. Zooming in brings hidden markers back.
    """

    zorder = -np.inf  # so that it acts before the lines are drawn

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line2D] = []
        self.set_in_layout(False)

    @classmethod
    def of(cls, ax: Axes) -> "MarkerThinner":
        """The one that these axes have, which is added if need be."""
        for artist in ax.artists:
            if isinstance(artist, cls):
                return artist
        thinner = cls()
        ax.add_artist(thinner)
        return thinner

    def draw(self, renderer: RendererBase) -> None:
        lines = [line for line in self.lines if line.axes is not None and line.get_visible()]
        if not lines:
            return
        points = [line.get_transform().transform(line.get_xydata()) for line in lines]
        size = np.max(renderer.points_to_pixels(max(line.get_markersize() for line in lines)))
        for line, shown in zip(lines, clear_points(points, _MIN_DISTANCE * size), strict=True):
            line.set_markevery(shown.tolist())


def clear_points(series: list[np.ndarray], distance: float) -> list[np.ndarray]:
    """For each series of points, a mask such that no two chosen points are closer than `distance`."""
    owners = np.repeat(np.arange(len(series)), [len(points) for points in series])
    points = np.concatenate(series)
    chosen = np.zeros(len(points), dtype=bool)
    free = np.isfinite(points).all(axis=1)
    last_turn = np.full(len(series), -1)
    for turn in range(len(points)):
        if not free.any():
            break
        leftmost = np.flatnonzero(free & (points[:, 0] <= points[free, 0].min() + 1e-6))
        pick = leftmost[last_turn[owners[leftmost]].argmin()]  # of the series that has waited longest
        chosen[pick], last_turn[owners[pick]] = True, turn
        free[free] = np.hypot(*(points[free] - points[pick]).T) >= distance
        free[pick] = False
    return [chosen[owners == index] for index in range(len(series))]
