"""Quantities of normal means in any dimension, from channels whose nodes are drawn at random."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy.special import ndtri

from permmix._numerics.checks import check_range
from permmix._numerics.types import Floats, Seed
from permmix.channel import Channel, Patch, log_normaliser
from permmix.families._quadrature.trapezoid_lattice import bottlenecks, pair_flows
from permmix.families._quadrature.vector_means import in_span
from permmix.families.gaussian import Gaussian
from permmix.mixture import Mixture
from permmix.results import Estimate

MAX_ENTRIES = 10**8  # nodes times the places around which they are drawn, in one replicate
_REPLICATES = 8


def sampled(
    quantity: Callable[[Mixture], Any], mixture: Mixture, *, nodes: int = 16384, rng: Seed = None
) -> Estimate[Any]:
    """`quantity(mixture)` for normal means past the limits of exact quadrature, with its standard error.

    `quantity` returns an Estimate, a number or an array: `log1p_chi2`, say, or
    `lambda m: spectrum(m).log_gaps`. It is called on about `nodes` nodes, and on each eighth of them.
    """
    if not isinstance(mixture.family, Gaussian):
        raise ValueError(f"only normal means can be sampled, not {mixture.family!r}")
    check_range("nodes", nodes, 1024, 10**7, whole=True)
    mixture.check_size()
    atoms, generator = mixture.distinct.atoms, np.random.default_rng(rng)
    points = in_span((atoms - atoms[0]).reshape(len(atoms), -1) / mixture.family.sigma)
    centres, axes = _proposals(points, np.log(mixture.distinct.counts))
    tables = [_draw(points, centres, axes, int(nodes) // _REPLICATES, generator) for _ in range(_REPLICATES)]
    whole, *parts = (quantity(_Tabulated(mixture, table)) for table in [np.vstack(tables), *tables])
    value, error = (whole.value, whole.error) if isinstance(whole, Estimate) else (whole, 0.0)
    values = np.array([part.value if isinstance(part, Estimate) else part for part in parts])
    # The bias usually falls like 1/nodes, but only like its root where noise splits a repeated eigenvalue.
    bias = (values.mean(axis=0) - value) / (np.sqrt(_REPLICATES) - 1)
    # So few replicates leave the error itself uncertain, and it is widened by the variance of Student's t.
    spread = values.var(axis=0, ddof=1) / _REPLICATES * (_REPLICATES - 1) / (_REPLICATES - 3)
    return Estimate(value, np.sqrt(spread + bias**2 + error**2), "sampled nodes", "sampled")


class _Tabulated(Mixture):
    """The mixture as if its observations were these nodes: a finite model in its own right."""

    def __init__(self, mixture: Mixture, log_masses: Floats) -> None:
        super().__init__(mixture.family, mixture.atoms, mixture.counts)
        self._logs = log_masses - log_normaliser(log_masses.T).T

    def channel(self, rough: bool = False) -> Channel:
        base, counts = self._logs.max(axis=1), self.distinct.counts
        return Channel((Patch(np.arange(len(counts)), base, self._logs - base[:, None]),), counts)


def _proposals(points: Floats, log_counts: Floats) -> tuple[Floats, Floats]:
    """Each atom, and each place where two are confused too rarely for their own draws to find it.

    A proposal is normal with precision I + vvᵀ: thin across the wall between two far atoms.
    """
    links, meetings = pair_flows(points, log_counts)
    rare = links < np.minimum.outer(log_counts, log_counts) - 2
    first, second = np.nonzero(np.triu(rare & (links > bottlenecks(links) - 4), 1))
    moves = points[second] - points[first]
    walls = points[first] + moves * (meetings[first, second] / np.linalg.norm(moves, axis=1))[:, None]
    return np.vstack([points, walls]), np.vstack([np.zeros_like(points), moves / 4])


def _draw(points: Floats, centres: Floats, axes: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Log-masses, nodes by atoms, up to a constant for each atom."""
    from scipy.stats import qmc  # slow to import

    k, dim = points.shape
    # Half of the nodes go to the atoms if there are walls; each proposal gets a Sobol block of its own.
    shares = np.where(np.arange(len(centres)) < k, 1 / k, 1 / max(len(centres) - k, 1))
    sizes = 2 ** np.round(np.log2(np.maximum(size * shares / shares.sum(), 2))).astype(int)
    if sizes.sum() * len(centres) > MAX_ENTRIES:
        raise ValueError(
            f"{sizes.sum()} nodes around {len(centres)} means and walls between them are past the limit of "
            f"{MAX_ENTRIES:g} for their product: use fewer means or nodes"
        )
    total = int(sizes.sum())
    noise = ndtri(qmc.Sobol(dim, rng=rng).random_base2((total - 1).bit_length())[:total] + 2.0**-31)
    order = np.argsort(-sizes, kind="stable")
    owners, stretch = np.repeat(order, sizes[order]), np.sqrt(1 + (axes**2).sum(axis=1))
    noise -= axes[owners] * ((noise * axes[owners]).sum(axis=1) / (stretch * (1 + stretch))[owners])[:, None]
    x = centres[owners] + noise
    heights, offsets = np.log(sizes * stretch), (centres * axes).sum(axis=1)
    density = [
        log_normaliser(
            heights
            - (scipy.spatial.distance.cdist(rows, centres, "sqeuclidean") + (rows @ axes.T - offsets) ** 2)
            / 2
        )
        for rows in np.array_split(x, 1 + total // 512)
    ]
    return -scipy.spatial.distance.cdist(x, points, "sqeuclidean") / 2 - np.vstack(density)
