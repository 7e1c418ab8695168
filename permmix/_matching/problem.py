"""Independent picks conditioned on their totals: the one problem under χ², permanents and the PI oracle."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from permmix._numerics.jit import as_c_array
from permmix._numerics.types import Floats, Ints
from permmix.results import Kind

EPS = float(np.finfo(float).eps)
TINY = 1e-50  # smaller probabilities are flushed to 0


@dataclass(frozen=True)
class Matching:
    """Row i, `repeats[i]` times over, picks column a with probability `probs[i, a]`; S counts the picks.

    The columns are balanced: E[S] = `totals`. Wanted are the *value*, log P(S = totals), and the
    *table*, P(row i picked a | S = totals).
    """

    probs: Floats
    repeats: NDArray[Any]  # whole numbers, but for the normal approximation, which takes any
    totals: Ints
    ordered: bool = True  # the columns lie on a line, along which rows confuse them
    overlap: bool = False  # rows and columns are both the atoms of an overlap matrix

    def __post_init__(self) -> None:
        for name in ("probs", "repeats", "totals"):
            object.__setattr__(self, name, as_c_array(getattr(self, name)))

    @cached_property
    def n(self) -> int:
        return int(self.totals.sum())

    @cached_property
    def anchors(self) -> Ints:
        """Each row's likeliest column. Sums taken relative to it do not cancel."""
        return self.probs.argmax(axis=1)

    @cached_property
    def leaving(self) -> Floats:
        """`probs` with each anchor's entry set to 0."""
        leaving = self.probs.copy()
        leaving[np.arange(len(leaving)), self.anchors] = 0
        return leaving

    @cached_property
    def coupling(self) -> Floats:
        """The graph whose Laplacian is the covariance of S."""
        return coupling(self.probs, self.repeats)


def beyond_anchors(features: Floats, anchors: Ints) -> Iterator[Floats]:
    """Each feature less its value at the row's anchor, rows by columns. That keeps close ones apart."""
    return (feature - feature[anchors, None] for feature in features.T)


def coupling(probs: Floats, repeats: Ints | Floats) -> Floats:
    """Σ_i repeats[i] · probs[i, a] · probs[i, b], with a zero diagonal."""
    rows, k = probs.shape
    links, step = np.zeros((k, k)), 256 if k > 128 else rows
    for start in range(0, rows, step):  # neighbouring rows of a large problem share few columns
        scaled = probs[start : start + step] * np.sqrt(repeats[start : start + step])[:, None]
        used = np.flatnonzero(scaled.any(axis=0)) if k > 128 else (0, k - 1)
        band = slice(used[0], used[-1] + 1)
        links[band, band] += scaled[:, band].T @ scaled[:, band]
    links.flat[:: k + 1] = 0
    return links


@dataclass(frozen=True)
class Marginals:
    """A method's answer for the table: `draw()` gives it, and `error` is each entry's systematic error.

    If `kind` is "sampled", `draw(sweeps)` gives a fresh, independent estimate at each call.
    """

    draw: Callable[[int], Floats]
    error: Floats | float
    method: str
    kind: Kind
    sweep_cost: float = 0.0
    finish: Callable[[Floats], Floats] = lambda table: table  # a costly small correction, for the mean draw


@dataclass(frozen=True)
class Effort:
    """How hard to work. Costs are counted operations, weighted to be about a nanosecond each."""

    rtol: float
    atol: float
    rng: np.random.Generator = field(repr=False)
    method: str | None = None
    exact_ops: float = 1e8  # an exact method this cheap is used whatever the tolerance
    sampling_ops: float = 2.5e9  # sampling stops here
    cutoff: float = 1e-18  # the share of the value that an exact method may drop at one step
    chains: int = 16
    sweeps: int = 90  # of each chain, in the first round
    length_only: bool = False  # only the length of a shift is wanted, so errors across it matter little
    coarsen: bool = True  # whether a table is worth coarsening before it is sampled


def combined(kinds: Iterable[Kind], methods: Iterable[str]) -> tuple[str, Kind]:
    """The method and kind of a result made of parts: the least certain kind, and every method."""
    order: list[Kind] = ["exact", "lower_bound", "asymptotic", "sampled"]
    return "+".join(sorted(set(methods))) or "blocks", max(kinds, key=order.index, default="exact")
