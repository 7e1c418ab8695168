"""Long mixtures as overlapping windows: what the oracles do at one place depends only on the atoms nearby."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.families import Gaussian, Poisson
from permmix.families.base import ScalarFamily
from permmix.mixture import Mixture

MAX_ATOMS = 20_000  # in all windows together
ERROR = 1e-5  # what cutting may do, relative to the gap or to an estimate's doubt; the tests measure it
_MOST_UNCUT = 96  # atoms
_CORE_ATOMS, _CORE_MARGINS = 40, 3  # a core has at least this many atoms, and is this many margins wide
_DEPTH = 10.0  # a margin is wide enough for exp(−depth) items to be confused across it
_LEAST_ODDS = 36.0  # log-odds against a swap across a margin, for a given sample
_MISFIT = 7.0  # on the natural scale: the most that an observation in a margin may be from its atom
_HORIZON = 40.0  # on the natural scale: no count is felt from farther than this


@dataclass(frozen=True)
class Window:
    """The distinct atoms `span`, which stand in for the whole mixture as far as those in `core` can tell."""

    span: slice
    core: slice

    def of(self, mixture: Mixture) -> Mixture:
        distinct = mixture.distinct
        if self.span == slice(0, len(distinct.atoms)):
            return mixture
        return Mixture(mixture.family, distinct.atoms[self.span], distinct.counts[self.span])

    @property
    def inner(self) -> slice:
        """The core's place in the span."""
        return slice(self.core.start - self.span.start, self.core.stop - self.span.start)


def whole(mixture: Mixture) -> Window:
    return Window(everything := slice(0, len(mixture.distinct.atoms)), everything)


def is_long(mixture: Mixture) -> bool:
    """Whether there are many atoms on a line. Only normal and Poisson tails are known to be light enough."""
    atoms = mixture.distinct.atoms
    return len(atoms) > _MOST_UNCUT and atoms.ndim == 1 and isinstance(mixture.family, Gaussian | Poisson)


def windows(mixture: Mixture) -> list[Window]:
    """Their cores partition the atoms."""
    if not is_long(mixture):
        return [whole(mixture)]
    counts, k = mixture.distinct.counts, len(mixture.distinct.atoms)
    if k > MAX_ATOMS:
        raise ValueError(f"{k} distinct atoms are past the limit of {MAX_ATOMS}: round them to a grid")
    places = _natural(mixture, mixture.distinct.atoms)

    def margin(cut: int) -> float:
        """Two atoms δ apart exchange about exp(−δ²/8) of their items. The nearest beyond always counts."""
        low, high = np.searchsorted(places, [places[cut - 1] - _HORIZON, places[cut] + _HORIZON])
        usual = np.sqrt(8 * (_DEPTH + np.log(counts[low : high + 1].max())))
        return float(np.hypot(usual, places[cut] - places[cut - 1]))

    found, first, start = [], 0, 0
    while start < k:
        stop = start + _CORE_ATOMS
        while stop < k and places[stop] - places[start] < _CORE_MARGINS * min(margin(stop), _HORIZON):
            stop += 4
        last = k if stop >= k else int(np.searchsorted(places, places[stop - 1] + margin(stop), "right"))
        stop = k if last == k else stop
        found.append(Window(slice(first, min(max(last, stop + 1), k)), slice(start, stop)))
        if (start := stop) < k:
            first = min(int(np.searchsorted(places, places[start] - margin(start))), start - 1)
    return found


def sample_windows(mixture: Mixture, values: Floats, repeats: Ints) -> Iterator[tuple[Window, Ints, slice]]:
    """Each window, how many of each sorted observation it gets, and the observations that it answers for.

    Observations go to atoms by rank. If they are too close together for that, or unlike a sample, there is
    one window.
    """
    found, ranks, ends = windows(mixture), np.append(0, mixture.distinct.counts.cumsum()), repeats.cumsum()
    edges = [(w.span.start - 1, w.core.start) for w in found if w.span.start]
    edges += [(w.core.stop - 1, w.span.stop) for w in found if w.span.stop < len(ranks) - 1]
    if edges:
        pairs = np.array(edges)
        seen = values[np.searchsorted(ends, ranks[pairs + np.array([1, 0])] - np.array([1, 0]), "right")]
        odds = np.diff(_natural(mixture, seen)) * np.diff(_natural(mixture, mixture.distinct.atoms[pairs]))
        shared = np.concatenate([np.arange(low, high + 1) for low, high in edges])
        extremes = values[np.searchsorted(ends, [ranks[shared], ranks[shared + 1] - 1], "right")]
        misfit = np.abs(_natural(mixture, extremes) - _natural(mixture, mixture.distinct.atoms[shared])).max()
        found = found if odds.min() >= _LEAST_ODDS and misfit <= _MISFIT else [whole(mixture)]
    for window in found:
        low, high = ranks[window.span.start], ranks[window.span.stop]
        answered = np.searchsorted(ends - repeats, ranks[[window.core.start, window.core.stop]])
        yield window, np.diff(np.clip(ends, low, high), prepend=low), slice(*answered)


def _natural(mixture: Mixture, values: Floats) -> Floats:
    return cast("ScalarFamily", mixture.family).to_natural(values)


def risk_bound(mixture: Mixture) -> float:
    """At least the separable oracle's total risk, since xy/(x + y) ≤ √(xy)/2. For scalar atoms."""
    atoms, roots = mixture.distinct.atoms, np.sqrt(mixture.distinct.counts)
    affinity: Floats = np.exp(-mixture.family.renyi(atoms[:, None], atoms) / 2)
    return float(roots @ (affinity * (atoms[:, None] - atoms) ** 2) @ roots / 4)
