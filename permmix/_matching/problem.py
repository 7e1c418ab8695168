"""The matching problem: independent categorical draws, conditioned on how many land in each category.

Each row of a matrix of probabilities draws a column, and one such draw is called a *pick*. S counts the
picks in each column. Two things are wanted:

- the log-probability log P(S = totals), which is a log-permanent up to known factors;
- the marginals P(row i picked column a | S = totals).
"""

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
TINY = 1e-50  # error allowance: smaller probabilities are set to 0

# Cost model: with more columns than this, it pays to skip the zeros of each group of rows.
_MAX_DENSE_COLUMNS, _ROWS_PER_GROUP = 128, 256


@dataclass(frozen=True)
class Matching:
    """Row i makes `repeats[i]` picks, each of which is column a with probability `probs[i, a]`.

    The columns are balanced, which means that E[S] = `totals`. `scaling.balance` brings that about.
    """

    probs: Floats
    repeats: NDArray[Any]  # whole numbers, except for the normal approximation, which takes any
    totals: Ints
    ordered: bool = True  # whether the columns lie in order on a line, with a monotone likelihood ratio
    overlap: bool = False  # whether the rows and the columns are both the atoms of an overlap matrix

    def __post_init__(self) -> None:
        for name in ("probs", "repeats", "totals"):
            object.__setattr__(self, name, as_c_array(getattr(self, name)))

    @cached_property
    def n(self) -> int:
        """The number of picks."""
        return int(self.totals.sum())

    @cached_property
    def anchors(self) -> Ints:
        """Each row's likeliest column. Sums are taken relative to it, so that they do not cancel."""
        return self.probs.argmax(axis=1)

    @cached_property
    def leaving(self) -> Floats:
        """The probabilities of picking a column other than the anchor: `probs` with 0 at each anchor."""
        leaving = self.probs.copy()
        leaving[np.arange(len(leaving)), self.anchors] = 0
        return leaving

    @cached_property
    def coupling(self) -> Floats:
        """The weighted graph on the columns whose Laplacian is the covariance of S."""
        return coupling(self.probs, self.repeats)

    @cached_property
    def laplacian_modes(self) -> Floats:
        """The eigenvectors of the coupling's Laplacian, as columns in ascending order of eigenvalue."""
        return np.linalg.eigh(np.diag(self.coupling.sum(axis=1)) - self.coupling)[1]

    @cached_property
    def band_order(self) -> tuple[Ints, Ints]:
        """Orders of the rows and of the columns that bring the large entries near the diagonal.

        The columns keep their order, unless sorting by the coupling's Fiedler vector gives a narrower band.
        """
        columns = np.arange(len(self.totals))
        if not self.ordered and len(columns) > 2:
            links = self.coupling
            spectral = np.argsort(self.laplacian_modes[:, 1])
            squared_lengths = (columns[:, None] - columns) ** 2
            if (links[np.ix_(spectral, spectral)] * squared_lengths).sum() < (links * squared_lengths).sum():
                columns = spectral
        return np.argsort(self.probs @ np.argsort(columns), kind="stable"), columns


def beyond_anchors(features: Floats, anchors: Ints) -> Iterator[Floats]:
    """For each feature of the columns, yield its values less that of each row's anchor, rows by columns."""
    return (feature - feature[anchors, None] for feature in features.T)


def coupling(probs: Floats, repeats: Ints | Floats) -> Floats:
    """Compute Σ_i repeats[i] · probs[i, a] · probs[i, b] for a ≠ b, with 0 on the diagonal."""
    rows, k = probs.shape
    wide = k > _MAX_DENSE_COLUMNS
    links, step = np.zeros((k, k)), _ROWS_PER_GROUP if wide else rows
    for start in range(0, rows, step):
        scaled = probs[start : start + step] * np.sqrt(repeats[start : start + step])[:, None]
        used = np.flatnonzero(scaled.any(axis=0)) if wide else (0, k - 1)
        band = slice(used[0], used[-1] + 1)
        links[band, band] += scaled[:, band].T @ scaled[:, band]
    np.fill_diagonal(links, 0)
    return links


@dataclass(frozen=True)
class Marginals:
    """A method's answer for the marginals, rows by columns.

    `finish(draw(0))` gives them, and `error` is each entry's systematic error. If `kind` is "sampled", each
    call of `draw(sweeps)` runs a new Markov chain, and `finish` is applied to the mean of those runs.
    """

    draw: Callable[[int], Floats]
    error: Floats | float
    method: str
    kind: Kind
    sweep_cost: float = 0.0
    finish: Callable[[Floats], Floats] = lambda marginals: marginals


@dataclass(frozen=True)
class Effort:
    """The accuracy that is wanted, and the work that may be spent on it.

    Work is counted in operations, weighted to take about a nanosecond each, so that no result depends on
    the clock.
    """

    rtol: float
    atol: float
    rng: np.random.Generator = field(repr=False)
    method: str | None = None
    exact_ops: float = 1e8  # an exact method this cheap is used whatever the tolerance
    sampling_ops: float = 2.5e9  # sampling stops here
    glynn_ops: float = np.inf  # for Glynn's formula, where sampling cannot meet the tolerance
    cutoff: float = 1e-18  # the share of the probability that an exact method may drop at one step
    chains: int = 16
    sweeps: int = 90  # of each chain, in the first round
    length_only: bool = False  # whether only the shift's length is wanted, and not its direction
    exact_only: bool = False  # whether to refuse a log-probability that cannot be summed cheaply
    coarsen: bool = True  # whether to coarsen a problem before sampling its marginals


def combined(kinds: Iterable[Kind], methods: Iterable[str]) -> tuple[str, Kind]:
    """Name the method and kind of a result made of parts: every method, and the least certain kind."""
    order: list[Kind] = ["exact", "lower_bound", "asymptotic", "sampled"]
    return "+".join(sorted(set(methods))) or "blocks", max(kinds, key=order.index, default="exact")
