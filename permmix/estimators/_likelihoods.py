"""Tables of Gaussian or Poisson likelihoods, whose cost does not grow with the range of the data.

The *kernel* is the likelihood p(x | θ) divided by its maximum over θ. With x and θ both sorted, the entries
that are not negligible form a band, and only the band is computed.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from permmix._numerics.types import Floats, Ints
from permmix.families import Gaussian, Poisson

GaussianOrPoisson = Gaussian | Poisson

# Error allowance: a log-likelihood this far below an observation's best is lost in rounding, as e⁻³⁶ ≈ ε.
_NEGLIGIBLE_LOG = 36.0
NEGLECTED = float(np.exp(-_NEGLIGIBLE_LOG))
# Cost model.
_MAX_BANDED_ENTRIES = 15 * 10**7  # the limit set by memory
LOG_FLOOR = -100.0  # keeps products clear of subnormal numbers, which are slow
_FEW_ATOMS = 48  # atoms, for which a full table is quicker than finding its bands
_PIECE_ENTRIES = 2**16  # what fits the processor's cache


def log_kernel(family: GaussianOrPoisson, x: Floats, theta: Floats) -> Floats:
    """log p(x | θ) − log p(x | x), also for a fractional count."""
    difference = theta - x
    if isinstance(family, Gaussian):
        difference *= difference
        difference *= -0.5 / family.sigma**2
        return difference
    with np.errstate(divide="ignore"):
        logs = np.log1p(difference / np.where(x > 0, x, 1.0))
        if (low := theta < 1e-3 * x).any():  # where θ − x has rounded θ away
            np.log(theta / np.maximum(x, 1), out=logs, where=low)
    return x * logs - difference


def neighbours(x: Floats, atoms: Floats) -> tuple[Floats, Floats]:
    """The sorted atoms on either side of each x. Past an end, both are the atom at that end."""
    places = np.searchsorted(atoms, x)
    return atoms[np.maximum(places - 1, 0)], atoms[np.minimum(places, len(atoms) - 1)]


class Likelihoods:
    """The kernel for sorted atoms (rows) and sorted observations (columns): `table` times exp(`log_scale`).

    Each column's largest entry is 1, and an entry under `NEGLECTED` may be left out.
    """

    def __init__(self, family: GaussianOrPoisson, x: Floats, atoms: Floats) -> None:
        self.table: Floats | csc_array
        self.bands: tuple[Ints, Ints] | None = None
        if len(atoms) > _FEW_ATOMS and len(x) * len(atoms) > _PIECE_ENTRIES // 4:
            first, stop = _bands(family, x, atoms)
            if (entries := (stop - first).sum()) > _MAX_BANDED_ENTRIES:
                raise ValueError(
                    f"data this many and this widely spread need {entries:.2g} likelihoods, "
                    f"past the limit of {_MAX_BANDED_ENTRIES:g}: fit parts of their range separately"
                )
            if 2 * entries < len(x) * len(atoms):
                self.bands = first, stop
                self.table, self.log_scale = _banded(family, x, atoms, first, stop)
                return
        logs = log_kernel(family, x, atoms[:, None])
        self.log_scale = logs.max(axis=0)
        self.table = _scaled(logs, self.log_scale)

    def block(self, rows: slice) -> tuple[Floats, slice]:
        """These atoms' part of the table as an array, and the observations that it spans."""
        if self.bands is None:
            return self.table[rows], slice(None)
        first, stop = self.bands
        columns = slice(np.searchsorted(stop, rows.start, side="right"), np.searchsorted(first, rows.stop))
        return csc_array.toarray(self.table[rows, columns]), columns


def pieces(family: GaussianOrPoisson, x: Floats, atoms: Floats) -> Iterator[tuple[slice, slice, Likelihoods]]:
    """The table in pieces that fit the processor's cache: their atoms, observations and entries."""
    for start in range(0, len(x), _PIECE_ENTRIES):
        part = x[start : start + _PIECE_ENTRIES]
        if len(part) * len(atoms) <= _PIECE_ENTRIES:
            yield slice(None), slice(start, start + len(part)), Likelihoods(family, part, atoms)
            continue
        first, stop = _bands(family, part, atoms)
        for low, high in _spans(np.cumsum(stop - first)):
            rows = slice(first[low], stop[high - 1])
            yield rows, slice(start + low, start + high), Likelihoods(family, part[low:high], atoms[rows])


def posterior_means(
    family: GaussianOrPoisson, x: Floats, atoms: Floats, weights: Floats
) -> tuple[Floats, Floats]:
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


def _bands(family: GaussianOrPoisson, x: Floats, atoms: Floats) -> tuple[Ints, Ints]:
    """For each sorted x, the range of atoms outside which its likelihood is negligible.

    Moving away from x past one of the two atoms that flank it, the likelihood falls at least as fast as it
    would if x were at that atom. For a Poisson, u − log(1 + u) is at least c at u = −√(2c) and √(2c) + c.
    """
    variances, skew = (family.sigma**2, 0.0) if isinstance(family, Gaussian) else (atoms, _NEGLIGIBLE_LOG)
    reach = np.sqrt(2 * _NEGLIGIBLE_LOG * variances)
    first = np.searchsorted(atoms, atoms - reach)
    stop = np.searchsorted(atoms, atoms + reach + skew, side="right")
    edges = np.concatenate([[0], np.searchsorted(x, atoms), [len(x)]])
    repeats = edges[1:] - edges[:-1]
    return np.repeat(np.append(0, first), repeats), np.repeat(np.append(stop, len(atoms)), repeats)


def _banded(
    family: GaussianOrPoisson, x: Floats, atoms: Floats, first: Ints, stop: Ints
) -> tuple[csc_array, Floats]:
    starts = np.append(0, np.cumsum(stop - first)).astype(np.int32)
    entries, rows, log_scale = np.empty(starts[-1]), np.empty(starts[-1], np.int32), np.empty(len(x))
    for low, high in _spans(starts[1:]):
        own, widths = starts[low:high], stop[low:high] - first[low:high]
        places = np.arange(starts[low], starts[high]) - np.repeat(own - first[low:high], widths)
        logs = log_kernel(family, np.repeat(x[low:high], widths), atoms[places])
        log_scale[low:high] = np.maximum.reduceat(logs, own - own[0])
        entries[starts[low] : starts[high]] = _scaled(logs, np.repeat(log_scale[low:high], widths))
        rows[starts[low] : starts[high]] = places
    return csc_array((entries, rows, starts), shape=(len(atoms), len(x))), log_scale


def _spans(totals: np.ndarray) -> Iterator[tuple[int, int]]:
    """Ranges of observations with about a piece of entries each, from the running total of their entries."""
    cuts = np.searchsorted(totals, np.arange(0, totals[-1], _PIECE_ENTRIES))
    return pairwise(np.unique(np.append(cuts, len(totals))).tolist())


def _scaled(logs: Floats, log_scale: Floats) -> Floats:
    """exp(logs − log_scale), computed in place."""
    if log_scale.min() == -np.inf:
        raise ValueError("a positive count is impossible when the only rate is 0")
    logs -= log_scale
    return np.exp(np.maximum(logs, LOG_FLOOR, out=logs), out=logs)
