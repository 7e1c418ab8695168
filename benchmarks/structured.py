"""Structured matrices and mixtures with n = 50 to 1,000, whose answers are known in closed form.

Random inputs have no symmetry, so they miss faults that need many equal entries or equal eigenvalues.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import gammaln, logsumexp

import permmix as pm
from benchmarks.inputs import log_uniform

Generator = np.random.Generator


class KnownPermanent(NamedTuple):
    matrix: np.ndarray
    log_permanent: float


def size(rng: Generator, largest: int) -> int:
    return int(log_uniform(rng, 50, largest + 1))


def log_rook_numbers(sides: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For each j, log Σ over j non-attacking rooks of their entries' product, on constant square blocks."""
    logs = np.zeros(1)
    for side, height in zip(sides, heights, strict=True):
        j = np.arange(side + 1)
        block = 2 * (gammaln(side + 1) - gammaln(side - j + 1)) - gammaln(j + 1) + j * np.log(height)
        logs = _log_convolve(logs, block)
    return logs


def _log_convolve(long: np.ndarray, short: np.ndarray) -> np.ndarray:
    result = np.full(len(long) + len(short) - 1, -np.inf)
    for shift, term in enumerate(short):
        result[shift : shift + len(long)] = np.logaddexp(result[shift : shift + len(long)], long + term)
    return result


def log_permanent_plus_ones(log_rooks: np.ndarray, n: int) -> float:
    """Perm(B + J) = Σ_j r_j (n − j)!, where r_j are B's rook numbers and J is all ones."""
    return float(logsumexp(log_rooks + gammaln(n - np.arange(len(log_rooks)) + 1)))


def blocks_plus_constant(sides: np.ndarray, heights: np.ndarray) -> KnownPermanent:
    blocks = [np.full((side, side), height) for side, height in zip(sides, heights, strict=True)]
    truth = log_permanent_plus_ones(log_rook_numbers(sides, heights), sides.sum())
    return KnownPermanent(block_diag(*blocks) + 1, truth)


def _strength(rng: Generator) -> float:
    """A block's row sum over n. At 1, long cycles give way to fixed points, and sampling is hardest."""
    return float(log_uniform(rng, 0.7, 1.5) if rng.random() < 0.4 else log_uniform(rng, 0.02, 50))


def diagonal(rng: Generator, largest: int = 1000) -> KnownPermanent:
    """A diagonal, even or uneven, plus a constant."""
    n = size(rng, largest)
    heights = n * _strength(rng) * np.exp(rng.choice([0, 0, 0.3, 2]) * rng.normal(size=n))
    return blocks_plus_constant(np.ones(n, int), heights)


def blocks(rng: Generator, largest: int = 1000) -> KnownPermanent:
    """Constant blocks, equal or unequal, plus a constant."""
    n = size(rng, largest)
    side = int(log_uniform(rng, 2, n / 5))
    sides = np.full(n // side + 1, side) if rng.random() < 0.6 else rng.integers(1, 2 * side, n // side + 1)
    return blocks_plus_constant(sides, n * _strength(rng) / sides)


def band_plus_constant(rng: Generator, largest: int = 1000) -> KnownPermanent:
    """Two diagonals plus a constant. Their 2n − 1 entries attack each other like the edges of a path."""
    n = size(rng, largest)
    height, j = n * _strength(rng) / 2, np.arange(n + 1)
    log_rooks = gammaln(2 * n - j + 1) - gammaln(j + 1) - gammaln(2 * n - 2 * j + 1) + j * np.log(height)
    return KnownPermanent(height * (np.eye(n) + np.eye(n, k=1)) + 1, log_permanent_plus_ones(log_rooks, n))


def log_band_permanent(diagonals: np.ndarray, cyclic: bool) -> float | complex:
    """By transfer matrices, where row i has `diagonals[i]` in the columns i − w … i + w.

    A state is the set of columns i − w … i + w − 1 that the earlier rows have used, as bits.
    """
    width = diagonals.shape[1]
    states = np.arange(2 ** (width - 1))
    starts = states if cyclic else np.array([2 ** (width // 2) - 1])
    paths, log_scale = (states[:, None] == starts).astype(diagonals.dtype), 0.0
    for entries in diagonals:
        grown = np.zeros_like(paths)
        for offset, entry in enumerate(entries):
            used = states | 1 << offset
            allowed = (used != states) & (used % 2 == 1)
            grown[used[allowed] // 2] += entry * paths[allowed]
        largest = np.abs(grown).max()
        paths, log_scale = grown / largest, log_scale + np.log(largest)
    return log_scale + np.log(paths[starts, np.arange(len(starts))].sum())


def band_matrix(diagonals: np.ndarray, cyclic: bool) -> np.ndarray:
    n, width = diagonals.shape
    rows, offsets = np.indices(diagonals.shape)
    columns = rows + offsets - width // 2
    inside = cyclic | ((columns >= 0) & (columns < n))
    matrix = np.zeros((n, n))
    matrix[rows[inside], columns[inside] % n] = diagonals[inside]
    return matrix


def band(rng: Generator, largest: int = 1000) -> KnownPermanent:
    """A band of equal or random entries, open or closed into a ring."""
    n, cyclic = size(rng, largest), rng.random() < 0.5
    width = 2 * rng.integers(1, 5 if cyclic else 8) + 1
    diagonals = np.exp(rng.choice([0, 0.3, 1]) * rng.normal(size=(n, width)))
    return KnownPermanent(band_matrix(diagonals, cyclic), log_band_permanent(diagonals, cyclic))


def staircase(rng: Generator, largest: int = 1000) -> KnownPermanent:
    """Ones up to the w-th diagonal above the main one. Each row in turn has at most w + 1 choices."""
    n = size(rng, largest)
    above = int(log_uniform(rng, 1, n / 2))
    return KnownPermanent(np.tri(n, k=above), float(np.log(np.minimum(above + 1, n - np.arange(n))).sum()))


def _ring_of_blocks(rng: Generator, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """k kinds of row with h copies each, which take their own kind of column or the next around a ring.

    The same number x of rows must move on from every kind. Returns the k × k weights, and for each x the log
    of the total weight of those assignments.
    """
    n = size(rng, largest)
    k = int(log_uniform(rng, 3, n / 2))
    count, moving = n // k, rng.uniform(0.1, 0.5)
    weights = (1 - moving) * np.eye(k) + moving * np.roll(np.eye(k), 1, axis=1)
    return weights, k * (stats.binom.logpmf(np.arange(count + 1), count, moving) + gammaln(count + 1))


def block_ring(rng: Generator, largest: int = 1000) -> KnownPermanent:
    """Constant blocks on two diagonals, closed into a ring."""
    weights, terms = _ring_of_blocks(rng, largest)
    return KnownPermanent(np.kron(weights, np.ones((len(terms) - 1,) * 2)), float(logsumexp(terms)))


def rings_through_a_hub(rings: int, k: int, count: int) -> KnownPermanent:
    """Rings of k blocks, as in `block_ring`, that all pass through one more block with rings · count rows.

    If x_r rows move on around ring r, the hub's rows and columns are shared out in a multinomial number of
    ways. Given the sum of the x_r, the rings then contribute a convolution.
    """
    hub, x = rings * count, np.arange(count + 1)
    weights = block_diag(1.0, *[np.eye(k) + np.eye(k, k=1)] * rings)
    weights[0, 1::k] = weights[k::k, 0] = 1 / rings
    one_ring = k * (2 * gammaln(count + 1) - gammaln(x + 1) - gammaln(count - x + 1))
    one_ring += -gammaln(x + 1) - 2 * x * np.log(rings)
    all_rings = np.zeros(1)
    for _ in range(rings):
        all_rings = _log_convolve(all_rings, one_ring)
    truth = logsumexp(all_rings - gammaln(hub - np.arange(hub + 1) + 1)) + 2 * gammaln(hub + 1)
    kinds = np.repeat(np.arange(len(weights)), [hub] + [count] * (rings * k))
    return KnownPermanent(weights[np.ix_(kinds, kinds)], float(truth))


def several_rings(rng: Generator, largest: int = 1000) -> KnownPermanent:
    n, rings = size(rng, largest), rng.integers(2, 7)
    k = int(log_uniform(rng, 2, n / rings / 2))
    return rings_through_a_hub(rings, k, n // rings // (k + 1))


PERMANENTS = [diagonal, blocks, band_plus_constant, band, staircase, block_ring, several_rings]


class KnownMixture(NamedTuple):
    mixture: pm.Mixture
    log1p_chi2: float
    regret_gap: float


def erasure(k: int, count: int, shown: float) -> KnownMixture:
    """Atom a shows its own category with probability `shown`, and otherwise the common category 0.

    Its overlap matrix has k − 1 equal eigenvalues. Given an observation of 0, the PI oracle draws from the u
    items that did not show, which are a uniform sample of all n.
    """
    n, atoms = k * count, np.column_stack([np.full(k, 1 - shown), shown * np.eye(k)])
    log_rooks = log_rook_numbers(np.full(k, count), np.full(k, k * shown / (1 - shown)))
    log_permanent = log_permanent_plus_ones(log_rooks, n) + n * np.log((1 - shown) / n)
    hidden = np.arange(1, n + 1)
    gap = shown**2 * (1 - 1 / k) * stats.binom.pmf(hidden, n, 1 - shown) @ (n - hidden) / (n - 1)
    mixture = pm.Mixture(pm.Categorical(), atoms, np.full(k, count))
    return KnownMixture(mixture, log_permanent + n * np.log(n) - gammaln(n + 1), gap)


def any_erasure(rng: Generator, largest: int = 1000, most_atoms: int = 1000) -> KnownMixture:
    n = size(rng, largest)
    count = max(1 if rng.random() < 0.5 else int(log_uniform(rng, 2, n / 5)), ceil(n / most_atoms))
    strength = _strength(rng)
    return erasure(n // count, count, strength / (1 + strength))


def ring(rng: Generator, largest: int = 1000, most_atoms: int = 1000) -> KnownMixture:
    """Atom a shows category a or a + 1, evenly, around a ring: the overlap matrix is a cyclic band.

    Unless every item goes the same way, the counts tell which did. Then the PI oracle knows the atom behind
    each category that was seen once, which half of the items are on average.
    """
    n = size(rng, min(largest, most_atoms))
    atoms = (np.eye(n) + np.roll(np.eye(n), 1, axis=1)) / 2
    log_permanent = log_band_permanent(np.tile([0.25, 0.5, 0.25], (n, 1)), cyclic=True)
    mixture = pm.Mixture(pm.Categorical(), atoms)
    return KnownMixture(
        mixture, log_permanent + n * np.log(n) - gammaln(n + 1), n / 8 * (0.5 - 2.0 ** (1 - n))
    )


MIXTURES = [any_erasure, ring]


class KnownOracle(NamedTuple):
    mixture: pm.Mixture
    observations: np.ndarray
    estimates: np.ndarray


def randomised_response(rng: Generator, largest: int = 1000) -> KnownOracle:
    """Each of k answers is kept or replaced at random, and every category is seen equally often.

    The likelihood matrix is then constant blocks plus a constant. Differentiating its log-permanent by the
    log of the blocks' height gives the expected number of rooks, which are the answers that were kept.
    """
    n = size(rng, largest)
    count = 1 if rng.random() < 0.5 else int(log_uniform(rng, 2, n / 5))
    k = n // count
    n, height = k * count, k * _strength(rng)
    terms = log_rook_numbers(np.full(k, count), np.full(k, height)) + gammaln(n - np.arange(n + 1) + 1)
    rooks = np.exp(terms - logsumexp(terms)) @ np.arange(n + 1)
    own = rooks / n * (1 + height) / height
    posterior = own * np.eye(k) + (1 - own) / (k - 1) * (1 - np.eye(k))
    atoms = (1 + height * np.eye(k)) / (k + height)
    observations = np.repeat(np.arange(k), count)
    mixture = pm.Mixture(pm.Categorical(), atoms, np.full(k, count))
    return KnownOracle(mixture, observations, (posterior @ atoms)[observations])


def neighbours(rng: Generator, largest: int = 1000) -> KnownOracle:
    """Atom a shows one of the categories a − w … a + w around a ring, and every category is seen once.

    The likelihood matrix is a cyclic band. Its posterior is the gradient of the log-permanent, which a
    complex step gives to full precision.
    """
    n, half = size(rng, largest), rng.integers(1, 4)
    weights = np.exp(rng.choice([0, 0.5]) * rng.normal(size=2 * half + 1))
    diagonals, step = np.tile(weights / weights.sum(), (n, 1)), 1e-20
    nudged = [diagonals * np.exp(1j * step * direction) for direction in np.eye(2 * half + 1)]
    slopes = np.imag([log_band_permanent(entries, cyclic=True) for entries in nudged]) / step
    posterior = band_matrix(np.tile(slopes / n, (n, 1)), cyclic=True).T
    atoms = band_matrix(diagonals, cyclic=True)
    return KnownOracle(pm.Mixture(pm.Categorical(), atoms), np.arange(n), posterior @ atoms)


def next_category(rng: Generator, largest: int = 1000) -> KnownOracle:
    """Atom a shows category a or a + 1 around a ring, and every category is seen equally often."""
    atoms, terms = _ring_of_blocks(rng, largest)
    k, count = len(atoms), len(terms) - 1
    moved = np.exp(terms - logsumexp(terms)) @ np.arange(count + 1) / count
    observations = np.repeat(np.arange(k), count)
    estimates = (1 - moved) * atoms + moved * np.roll(atoms, 1, axis=0)
    mixture = pm.Mixture(pm.Categorical(), atoms, np.full(k, count))
    return KnownOracle(mixture, observations, estimates[observations])


ORACLES = [randomised_response, neighbours, next_category]
