"""Grouping many scalar atoms into few, and the error that this makes.

The atoms are cut into cells of one width on the natural scale. Each cell's items are replaced by as many
items on two atoms, with the same mean and variance, and as nearly the same skewness as whole counts allow.
That is Gauss's two-point rule, so the error falls like the fourth power of the width. It is measured by
splitting every cell at its mean, and seeing how far the overlap matrix's eigenvalues move.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import svdvals

from permmix._numerics.types import Floats, Ints
from permmix.families import Gaussian, ScalarFamily
from permmix.flows import centred_factor
from permmix.mixture import MAX_ATOMS, Mixture
from permmix.results import Estimate

# Cost model.
_MAX_UNGROUPED_ATOMS = 400  # so few are never grouped
_ENOUGH_ATOMS = 600  # no finer grouping is tried if it would have more
_RUN = 48  # cells whose eigenvalues are found together; runs overlap by half
# Search heuristics.
_WIDTHS = 2.0 ** (1 - np.arange(28) / 2)  # of a cell on the natural scale, in the order tried
_TOLERANCE_SHARE = 0.3  # of the caller's tolerance
# Error allowances, which benchmarks/calibration_distances.py tests.
_ERROR_FACTOR = 3.0  # the error as a multiple of the move; the regret gap needs the most
_LEAST_CROSSINGS = 0.01  # a spectral gap matters down to this over n, and changes no result below it
_LEAST_GAP = 1e-6  # the same at a huge n, where rounding would otherwise pass for a move
_LEAST_ERROR = 1e-9  # relative: a smaller move may be rounding


@dataclass(frozen=True)
class Grouping:
    """A mixture of few atoms that stands for one of many.

    Attributes
    ----------
    mixture, finer : Mixture
        The grouped mixture, and the one with every cell split. Both have the original n.
    error : float
        The relative error that grouping makes in χ², KL, TV or the regret gap.
    """

    mixture: Mixture
    finer: Mixture
    error: float

    def count_error(self, estimate: Estimate[float]) -> Estimate[float]:
        """Turn an estimate for the grouped mixture into one for the original."""
        own = self.error * abs(estimate.value)
        method = f"grouped {estimate.method}"
        if estimate.kind == "sampled":
            return replace(estimate, error=float(np.hypot(estimate.error, own)), method=method)
        return Estimate(estimate.value, estimate.error + own, method, "asymptotic")

    def remaining(self, rtol: float) -> float:
        """What grouping leaves of a relative tolerance."""
        return max(rtol - self.error, (1 - _TOLERANCE_SHARE) * rtol)


def group(mixture: Mixture, rtol: float, method: str | None = None) -> Grouping | None:
    """Find the coarsest grouping that fits within `rtol`, or None if the mixture is better left as it is.

    A mixture that can be solved ungrouped is left if the caller named a `method`, or if grouping would save
    under half of its atoms. A larger one gets the finest affordable grouping, whatever its error.
    """
    if mixture.atoms.shape[1:] == (1,) and isinstance(mixture.family, Gaussian):  # a table with one column
        mixture = Mixture(mixture.family, mixture.atoms[:, 0], mixture.counts)
    distinct, family = mixture.distinct, mixture.family
    k = len(distinct.atoms)
    optional = k <= MAX_ATOMS
    if k <= _MAX_UNGROUPED_ATOMS or not mixture.on_a_line or (optional and method):
        return None
    assert isinstance(family, ScalarFamily)
    positions = family.to_natural(distinct.atoms)
    best, cells = None, 0
    for width in _WIDTHS:
        starts = np.flatnonzero(np.diff(np.floor((positions - positions[0]) / width), prepend=-1))
        size = np.minimum(np.diff(starts, append=k), 2).sum()
        if (optional and size > k / 2) or (best and size > _ENOUGH_ATOMS):
            break
        if len(starts) > cells:
            best, cells = _grouping(distinct, starts), len(starts)
            if best.error <= max(_TOLERANCE_SHARE * rtol, 2 * _LEAST_ERROR):
                return best
    return None if optional else best


def _grouping(mixture: Mixture, starts: Ints) -> Grouping:
    """Group the cells that begin at `starts` among the sorted distinct atoms, and measure the error."""
    atoms, counts = mixture.atoms, mixture.counts
    coarse, coarse_cells, means = _two_point_rule(atoms, counts, starts)
    # A mean may round to its cell's first atom, and that atom must still be split off.
    halves = np.union1d(starts, np.searchsorted(atoms, means, side="right"))
    halves = halves[halves < len(atoms)]
    fine, fine_cells, _ = _two_point_rule(atoms, counts, halves)
    fine_cells = np.searchsorted(starts, halves[fine_cells], side="right") - 1

    # An eigenvalue's move is local, so short runs of cells show it at a cost in proportion to their number.
    moved = total = 0.0
    for first in range(0, max(len(starts) - _RUN // 2, 1), _RUN // 2):
        before, after = (
            _eigenvalues(Mixture(mixture.family, *rule[:, (cells >= first) & (cells < first + _RUN)]))
            for rule, cells in ((coarse, coarse_cells), (fine, fine_cells))
        )
        before = np.pad(before, (0, max(len(after) - len(before), 0)))[: len(after)]
        floor = max(_LEAST_CROSSINGS / mixture.n, _LEAST_GAP)
        moved += float(after @ np.abs(np.log1p((after - before) / (1 - after + floor))))
        total += float(after @ after)
    error = _ERROR_FACTOR * moved / max(total, 1e-300) + _LEAST_ERROR
    return Grouping(Mixture(mixture.family, *coarse), Mixture(mixture.family, *fine), error)


def _two_point_rule(atoms: Floats, counts: Ints, starts: Ints) -> tuple[Floats, Ints, Floats]:
    """Two rows, of new atoms and their counts; the cell of each; and each cell's mean.

    A cell of one or two atoms keeps them.
    """
    sizes = np.diff(starts, append=len(atoms))
    low, high, totals = atoms[starts], atoms[starts + sizes - 1], np.add.reduceat(counts, starts)
    lengths = np.where(sizes > 1, high - low, 1)
    offsets = (atoms - np.repeat(low, sizes)) / np.repeat(
        lengths, sizes
    )  # so that a large atom is not rounded
    mean = np.add.reduceat(counts * offsets, starts) / totals
    offsets -= np.repeat(mean, sizes)
    squares = counts * offsets * offsets
    variance, third = (np.add.reduceat(terms, starts) / totals for terms in (squares, squares * offsets))

    many = sizes > 2
    skewness = third / np.where(many, variance, 1) ** 1.5
    upper = np.clip(
        np.round(totals * (1 - skewness / np.hypot(skewness, 2)) / 2), 1, np.maximum(totals - 1, 1)
    )
    upper = np.where(many, upper, counts[starts + sizes - 1])
    odds = np.sqrt(upper / np.maximum(totals - upper, 1))
    # Rounding the counts can push an atom out of its cell, and perhaps out of the family. Drawing both in
    # keeps the mean.
    spread = np.minimum.reduce([np.sqrt(variance), mean / odds, (1 - mean) * odds])
    below = np.where(many, np.clip(low + lengths * (mean - spread * odds), low, high), low)
    above = np.where(many, np.clip(low + lengths * (mean + spread / odds), low, high), high)
    rule = np.array(
        [np.column_stack([below, above]).ravel(), np.column_stack([totals - upper, upper]).ravel()]
    )
    used = rule[1] > 0
    return rule[:, used], np.repeat(np.arange(len(starts)), 2)[used], low + lengths * mean


def _eigenvalues(mixture: Mixture) -> Floats:
    """λ₂, λ₃, …, and a 0."""
    return np.minimum(svdvals(centred_factor(mixture.channel())) ** 2, 1)
