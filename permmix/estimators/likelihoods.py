"""Tables of Gaussian or Poisson likelihoods, whose cost does not grow with the range of the data."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from permmix.checks import require
from permmix.families import Gaussian, Poisson
from permmix.results import Floats, Ints

Noise = Gaussian | Poisson

# On the natural scale, both log-likelihoods fall by at least d²/4 over a distance d away from their peak.
REACH = 12.0
NEGLECTED = float(np.exp(-(REACH**2) / 4))
_FLOOR = -100.0  # keeps products clear of subnormal numbers, which are slow
_PIECE = 2**16


def log_kernel(family: Noise, x: Floats, theta: Floats) -> Floats:
    """log p(x | θ) − log p(x | x), also for a fractional count."""
    apart = theta - x
    if isinstance(family, Gaussian):
        apart *= apart
        apart *= -0.5 / family.sigma**2
        return apart
    with np.errstate(divide="ignore"):
        return x * np.log1p(apart / np.where(x > 0, x, 1.0)) - apart


def neighbours(x: Floats, atoms: Floats) -> tuple[Floats, Floats]:
    """The sorted atoms on either side of each x. Past an end, both are the atom at that end."""
    places = np.searchsorted(atoms, x)
    return atoms[np.maximum(places - 1, 0)], atoms[np.minimum(places, len(atoms) - 1)]


class Likelihoods:
    """The kernel for sorted atoms (rows) and sorted observations (columns): `table` times exp(`log_scale`).

    Each column's largest entry is 1, and an entry under `NEGLECTED` may be left out.
    """

    def __init__(self, family: Noise, x: Floats, atoms: Floats) -> None:
        self.table: Floats | csc_array
        self.bands: tuple[Ints, Ints] | None = None
        if len(x) * len(atoms) > _PIECE // 4:
            first, stop = _bands(family, x, atoms)
            if 3 * (stop - first).sum() < len(x) * len(atoms):
                self.bands = first, stop
        if self.bands is None:
            logs = log_kernel(family, x, atoms[:, None])
            self.log_scale = _possible(logs.max(axis=0), x)
            logs -= self.log_scale
            self.table = np.exp(np.maximum(logs, _FLOOR, out=logs), out=logs)
        else:
            widths = stop - first
            starts = np.append(0, np.cumsum(widths))
            rows = np.arange(starts[-1]) - np.repeat(starts[:-1] - first, widths)
            logs = log_kernel(family, np.repeat(x, widths), atoms[rows])
            self.log_scale = _possible(np.maximum.reduceat(logs, starts[:-1]), x)
            logs -= np.repeat(self.log_scale, widths)
            entries = np.exp(np.maximum(logs, _FLOOR, out=logs), out=logs)
            self.table = csc_array((entries, rows, starts), shape=(len(atoms), len(x)))

    def block(self, rows: slice) -> tuple[Floats, slice]:
        """These atoms' part of the table as an array, and the observations that it spans."""
        if self.bands is None:
            return self.table[rows], slice(None)
        first, stop = self.bands
        columns = slice(np.searchsorted(stop, rows.start, side="right"), np.searchsorted(first, rows.stop))
        return csc_array.toarray(self.table[rows, columns]), columns


def pieces(family: Noise, x: Floats, atoms: Floats) -> Iterator[tuple[slice, slice, Likelihoods]]:
    """The table in pieces that fit the processor's cache: their atoms, observations and entries."""
    for start in range(0, len(x), _PIECE):
        part = x[start : start + _PIECE]
        first, stop = _bands(family, part, atoms)
        edges = np.append(run_starts(np.cumsum(stop - first) // _PIECE), len(part))
        for low, high in pairwise(edges):
            rows = slice(first[low], stop[high - 1])
            yield rows, slice(start + low, start + high), Likelihoods(family, part[low:high], atoms[rows])


def posterior_means(family: Noise, x: Floats, atoms: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """At each sorted x, the mean of θ and the log of the mixture of kernels."""
    means, log_mixture = np.empty(len(x)), np.empty(len(x))
    for rows, columns, piece in pieces(family, x, atoms):
        mixture = piece.table.T @ weights[rows]
        origin = np.clip(0, atoms[rows][0], atoms[rows][-1])  # so that a large common offset is not rounded
        means[columns] = origin + piece.table.T @ (weights[rows] * (atoms[rows] - origin)) / mixture
        log_mixture[columns] = piece.log_scale + np.log(mixture)
    return means, log_mixture


def run_starts(keys: Floats | Ints) -> Ints:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))


def _bands(family: Noise, x: Floats, atoms: Floats) -> tuple[Ints, Ints]:
    """For each sorted x, the range of atoms within `REACH` of the two that flank it."""
    positions = family.to_natural(atoms)
    repeats = np.diff(np.searchsorted(x, atoms), prepend=0, append=len(x))
    first = np.searchsorted(positions, positions - REACH)
    stop = np.searchsorted(positions, positions + REACH, side="right")
    return np.repeat(np.append(0, first), repeats), np.repeat(np.append(stop, len(atoms)), repeats)


def _possible(log_scale: Floats, x: Floats) -> Floats:
    if log_scale.min() == -np.inf:
        require(log_scale > -np.inf, x, "a positive count is impossible when every rate is 0")
    return log_scale
