"""A large sample of normal observations as a smaller one, in which close neighbours are made equal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from permmix._numerics.types import Floats, Ints

_SHARE = 0.3  # of the tolerance
_WIDEST = 1 / 16  # in noise widths


@dataclass(frozen=True)
class Groups:
    """Sorted distinct observations, each standing for `repeats` of the sample's."""

    values: Floats
    repeats: Ints
    firsts: Ints  # each group's first place among the sample's distinct observations


def group(values: Floats, repeats: Ints, width: float) -> Groups:
    """Each cell's observations moved to their mean. Thinly filled cells, and a cluster's ends, stay apart."""
    cells, firsts, sizes = np.unique(np.floor(values / width), return_index=True, return_counts=True)
    touching = np.diff(cells) == 1
    joined = (sizes >= 3) & np.append(False, touching) & np.append(touching, False)
    leads = np.repeat(~joined, sizes)
    leads[firsts] = True
    firsts = np.flatnonzero(leads)
    totals = np.add.reduceat(repeats, firsts)
    beyond = values - values[firsts][np.cumsum(leads) - 1]
    return Groups(values[firsts] + np.add.reduceat(repeats * beyond, firsts) / totals, totals, firsts)


def coarsest(
    values: Floats,
    repeats: Ints,
    focus: Floats,
    sigma: float,
    rough: Callable[[Groups], tuple[Floats, float]],
) -> tuple[Groups, Floats] | None:
    """Groups that serve, with the error of interpolating between their answers. None if they save little.

    `rough` gives a cheap estimate for each group, and the error allowed in the Euclidean norm. What
    doubling the cells does to that estimate is taken as the error, which it exceeds about threefold.
    """
    width, last = _WIDEST * sigma, None
    while len((groups := group(values, repeats, width)).values) < len(values) / 2:
        estimate, allowed = rough(groups)
        spread = np.interp(values, groups.values, estimate)
        missed = 1.0
        if last is not None:
            # Neighbours share their errors, since a difference can vanish by accident.
            error = scipy.ndimage.maximum_filter1d(
                np.maximum.reduceat(np.abs(spread - last), groups.firsts), 5
            )
            # The order within a group is lost too, which matters as the log-odds of a swap there do.
            lengths = np.maximum.reduceat(values, groups.firsts) - values[groups.firsts]
            error += lengths * (np.gradient(estimate) / sigma) ** 2
            missed = np.sqrt((groups.repeats * focus[groups.firsts]) @ error**2) / max(
                _SHARE * allowed, 1e-300
            )
            if missed <= 1:
                return groups, np.interp(values, groups.values, error)
        width, last = (width / 2, spread) if missed < 16 else (width / min(missed**0.5 / 2, 1e3), None)
        if width < 1e-6 * sigma:
            break
    return None
