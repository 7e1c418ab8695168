"""The facts about an interval of a scalar family from which every bound is built."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from permmix._numerics.types import Floats
from permmix.spaces import Interval


@dataclass(frozen=True)
class IntervalBounds(ABC):
    """Closed-form bounds for cells of `space`. A cell is a pair of ends, in the subclass's own coordinates.

    Override `lengths` and `split` unless those are the natural scale, and cells of one length are congruent.
    """

    space: Interval
    quadratic: ClassVar[bool] = True  # whether every diameter is exactly length²/4

    @property
    @abstractmethod
    def ends(self) -> tuple[Floats, Floats]:
        """The space as a list of one cell."""

    @property
    def length(self) -> float:
        return float(self.lengths(*self.ends)[0])

    def lengths(self, lows: Floats, highs: Floats) -> Floats:
        """On the natural scale, to relative accuracy."""
        return highs - lows

    def split(self, lows: Floats, highs: Floats, k: int) -> tuple[Floats, Floats]:
        """A row of k pieces for each cell, or of one piece if they are all congruent."""
        return np.zeros((len(lows), 1)), (highs - lows)[:, None] / k

    def can_split(self, k: int) -> bool:
        """Whether k cells can be measured one by one in reasonable time."""
        return True

    @abstractmethod
    def pair_log_gaps(self, lows: Floats, highs: Floats) -> Floats:
        """Step 3: lower bounds on log(1 − λ₂) for each cell's two ends, under any weights; −inf for none."""

    @abstractmethod
    def envelope(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """An upper bound on ∫(u − m) and a lower bound on ∫√l (√u − √m), for each cell.

        u is the largest density in the cell; m and l are the larger and the smaller of its ends'.
        """

    @abstractmethod
    def flows(self, lefts: Floats, rights: Floats, left_counts: Floats, right_counts: Floats) -> Floats:
        """Rough flows F within pairs of atoms, placed by their natural distance from the low end.

        The rows are log F and its derivatives in the log of the left count, the left position and the
        right position. They steer searches, and no bound rests on them. Each family has its own kernel for
        them, because a cached kernel can call only kernels in its own file.
        """

    def diameters(self, lengths: Floats) -> Floats:
        """The Rényi diameters of cells this long, which must be at most length²/4."""
        return lengths**2 / 4

    def log_gaps(self, lows: Floats, highs: Floats) -> Floats:
        """Step 2: lower bounds on log(1 − λ₂) over every mixture within each cell."""
        return np.maximum(-self.diameters(self.lengths(lows, highs)), self.pair_log_gaps(lows, highs))

    def capacities(self, lows: Floats, highs: Floats) -> Floats:
        """Step 5: upper bounds on each cell's χ² capacity."""
        lengths = self.lengths(lows, highs)
        diameters = self.diameters(lengths)
        excess, gain = self.envelope(lows, highs)
        enveloped = excess - np.expm1(-diameters) - gain * (2 * np.exp(-diameters / 2) + gain)
        return np.minimum(enveloped, np.pi**2 / 24 * lengths**2)
