"""What the families of counts share: their cells are not congruent, so each is measured by itself."""

from abc import abstractmethod

import numpy as np

from permmix._numerics.types import Floats
from permmix.bounds.geometries.interval.family_bounds.base import IntervalBounds

# Search heuristics.
_MIN_LENGTH = 1.0  # pieces shorter than this have about the same gap wherever they lie
_MIN_SHARE = 0.7  # a piece that ends at a point mass has the gap of one √2 times as long elsewhere


class CountBounds(IntervalBounds):
    """Coordinates are the parameter itself."""

    @property
    def ends(self) -> tuple[Floats, Floats]:
        return np.array([self.space.low]), np.array([self.space.high])

    @abstractmethod
    def at_fractions(self, lows: Floats, highs: Floats, fractions: Floats) -> Floats:
        """The members these fractions of the natural length along each cell; the cells are a column."""

    def split(self, lows: Floats, highs: Floats, k: int) -> tuple[Floats, Floats]:
        """Pieces of equal natural length, but a single cell's outer two shrink to even out the gaps."""
        shares = np.ones(k)
        edges = self._cut(lows, highs, shares)
        if len(lows) == 1 and k > 1 and self.lengths(lows, highs)[0] > _MIN_LENGTH * k:
            pieces = np.array([0, k - 1, k // 2])
            log_gaps = self.log_gaps(edges[0, pieces], edges[0, pieces + 1]) - 1e-300
            shares[[0, -1]] = np.maximum(np.sqrt(log_gaps.max() / log_gaps[:2]), _MIN_SHARE)
            edges = self._cut(lows, highs, shares)
        return edges[:, :-1], edges[:, 1:]

    def edges(self, k: int) -> Floats:
        return np.append(self.split(*self.ends, k)[0], self.space.high)

    def _cut(self, lows: Floats, highs: Floats, shares: Floats) -> Floats:
        lows, highs = lows[:, None], highs[:, None]
        inner = self.at_fractions(lows, highs, np.cumsum(shares[:-1]) / shares.sum())
        return np.hstack([lows, np.clip(inner, lows, highs), highs])
