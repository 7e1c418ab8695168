"""Grouping many scalar atoms into few, and the error that this makes.

The atoms are cut into cells of one width on the natural scale. Each cell's items are replaced by as many
items on two atoms, with the same mean and variance, and as nearly the same skewness as whole counts allow.
That is Gauss's two-point rule, so the error falls like the fourth power of the width. It is measured by
splitting every cell, and seeing how far the overlap matrix's eigenvalues move. They do not determine the
regret gap, so for that its leading term is watched too.
"""

from dataclasses import dataclass, replace

import numpy as np

from permmix._eigenvalues import eigenvalues_and_log_gaps
from permmix._numerics.types import Floats, Ints
from permmix.channel import log_normaliser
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
_ERROR_FACTOR = 3.0  # the error as a multiple of the move
# A spectral gap matters down to this over n: a cut that is seldom crossed can make most of the regret gap.
_LEAST_CROSSINGS = 1e-8
_LOPSIDED = 0.25  # a cell is lopsided if its mean is further than this share of its length from its middle
_LARGEST_FALL = 16.0  # of the error, from one width to the next; a larger one may be moves that cancel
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


def group(
    mixture: Mixture, rtol: float, method: str | None = None, *, for_gap: bool = False, limit: int = MAX_ATOMS
) -> Grouping | None:
    """Find the coarsest grouping that fits within `rtol`, or None if the mixture is better left as it is.

    A mixture that can be solved ungrouped is left if the caller named a `method`, or if grouping would save
    under half of its atoms. A larger one gets the finest affordable grouping, whatever its error.
    The error covers the regret gap only if `for_gap` is true. No grouping has more atoms than `limit`, the
    most that the caller can solve.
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
    best: Grouping | None = None
    cells, target = 0, max(_TOLERANCE_SHARE * rtol, 2 * _LEAST_ERROR)
    for width in _WIDTHS:
        starts = np.flatnonzero(np.diff(np.floor((positions - positions[0]) / width), prepend=-1))
        size = np.minimum(np.diff(starts, append=k), 2).sum()
        if size > (k / 2 if optional else limit) or (best and size > _ENOUGH_ATOMS):
            break
        if len(starts) > cells:
            expected = best.error / _LARGEST_FALL if best else 0.0
            best, cells = _grouping(distinct, starts, for_gap), len(starts)
            if best.error <= target:
                return replace(best, error=max(best.error, min(expected, target)))
    return None if optional else best


def _grouping(mixture: Mixture, starts: Ints, for_gap: bool) -> Grouping:
    """Group the cells that begin at `starts` among the sorted distinct atoms, and measure the error."""
    atoms, counts = mixture.atoms, mixture.counts
    coarse, coarse_cells, means = _two_point_rule(atoms, counts, starts)
    pieces = _split(atoms, starts, means)
    fine, fine_cells, _ = _two_point_rule(atoms, counts, pieces)
    fine_cells = np.searchsorted(starts, pieces[fine_cells], side="right") - 1

    # An eigenvalue's move is local, so short runs of cells show it at a cost in proportion to their number.
    moved = total = gap_moved = gap_total = 0.0
    floor = np.log(_LEAST_CROSSINGS / mixture.n)
    for first in range(0, max(len(starts) - _RUN // 2, 1), _RUN // 2):
        before, after = (
            Mixture(mixture.family, *rule[:, (cells >= first) & (cells < first + _RUN)])
            for rule, cells in ((coarse, coarse_cells), (fine, fine_cells))
        )
        size = len(after.atoms)
        eigenvalues, log_gaps = eigenvalues_and_log_gaps(after, size, floor)
        old_log_gaps = eigenvalues_and_log_gaps(before, size, floor)[1]
        moved += float(eigenvalues @ np.abs(log_gaps - old_log_gaps))
        total += float(eigenvalues @ eigenvalues)
        if for_gap:
            term = _leading_gap_term(after)
            gap_moved += abs(term - _leading_gap_term(before))
            gap_total += term
    error = _ERROR_FACTOR * max(moved / max(total, 1e-300), gap_moved / max(gap_total, 1e-300)) + _LEAST_ERROR
    return Grouping(Mixture(mixture.family, *coarse), Mixture(mixture.family, *fine), error)


def _leading_gap_term(mixture: Mixture) -> float:
    """Σ_j λ_j E Cov(θ, f_j(θ) | X)², over the eigenfunctions f_j: the regret gap's limit for small λ."""
    channel = mixture.channel(rough=True)
    moments = np.zeros((len(channel.counts),) * 2)
    for patch in channel.patches:
        atoms, counts = mixture.distinct.atoms[patch.atoms], channel.counts[patch.atoms]
        joint = patch.ratios + np.log(counts)
        marginal = log_normaliser(joint)
        # The floor keeps the products clear of subnormal numbers, which are slow.
        posterior = np.exp(np.maximum(joint - marginal, -100))
        offsets = atoms - atoms[posterior.argmax(axis=1), None]
        covariances = posterior * (offsets - (posterior * offsets).sum(axis=1, keepdims=True))
        rows = np.exp((patch.base[:, None] + marginal) / 2) * covariances / np.sqrt(counts)
        moments[np.ix_(patch.atoms, patch.atoms)] += rows.T @ rows
    factor = centred_factor(channel)
    return float((factor @ moments * factor).sum())


def _split(atoms: Floats, starts: Ints, means: Floats) -> Ints:
    """Where the pieces begin, once each cell is split at its mean, and a lopsided one at its middle too.

    The mean alone would leave a thin tail with half of the bulk, where its error would not show.
    """
    low, high = atoms[starts], atoms[np.append(starts[1:], len(atoms)) - 1]
    middles = (low + high) / 2
    cuts = np.append(means, middles[np.abs(means - middles) > _LOPSIDED * (high - low)])
    # A mean may round to its cell's first atom, and that atom must still be split off.
    pieces = np.union1d(starts, np.searchsorted(atoms, cuts, side="right"))
    return pieces[pieces < len(atoms)]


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
