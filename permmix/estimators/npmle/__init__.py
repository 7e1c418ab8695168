"""The nonparametric maximum-likelihood prior of Kiefer and Wolfowitz, and its posterior means."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from permmix._numerics.checks import check_range, scalars
from permmix._numerics.stirling import log_poisson_peak
from permmix._numerics.types import Floats, Ints
from permmix.estimators._binning import cell_starts, condense
from permmix.estimators._likelihoods import Noise, log_kernel, neighbours, posterior_means, run_starts
from permmix.estimators.base import check_family, scalar_observations
from permmix.estimators.npmle.certificate import log_gains, log_supremum, majorant
from permmix.estimators.npmle.constrained_newton import maximise
from permmix.families import Gaussian, Poisson

MAX_GRID = 10**4
_CHUNK = 2**17


@dataclass(frozen=True, eq=False)
class FittedPrior:
    """A discrete prior and its log-likelihood, summed over the observations that it was fitted to.

    No prior has a log-likelihood above `log_likelihood + certificate`; with `grid=`, no prior on that grid.
    """

    family: Noise
    atoms: Floats
    weights: Floats
    log_likelihood: float
    certificate: float

    def posterior_mean(self, x: ArrayLike) -> Floats:
        """E[θ | x] under this prior, for any observations."""
        return _means(self.family, scalar_observations(self.family, x), self.atoms, self.weights)


@dataclass(frozen=True)
class NPMLE:
    """Posterior means under the prior that makes the data likeliest, for a Gaussian or Poisson family.

    Atoms may lie anywhere, unless `grid` lists their places or gives a number of evenly spaced ones from the
    least observation to the greatest.
    """

    family: Noise
    grid: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_family(self, self.family, Gaussian, Poisson)
        if self.grid is None:
            return
        if np.ndim(self.grid) == 0:
            check_range("grid, as a number of points,", self.grid, 2, MAX_GRID, whole=True)
        else:
            points = np.unique(self.family.check_atoms(scalars(self.grid, "grid")))
            check_range("the number of points in grid", len(points), 1, MAX_GRID, whole=True)
            object.__setattr__(self, "grid", tuple(points.tolist()))

    def __call__(self, x: ArrayLike) -> Floats:
        values = scalar_observations(self.family, x)
        return _means(self.family, values, *self._sample(values).likeliest_prior())

    def fit(self, x: ArrayLike) -> FittedPrior:
        sample = self._sample(scalar_observations(self.family, x))
        atoms, weights = sample.likeliest_prior()
        return FittedPrior(sample.family, atoms, weights, *sample.assess(atoms, weights))

    def _sample(self, x: Floats) -> "Sample":
        values, repeats = np.unique(x, return_counts=True)
        grid = None if self.grid is None else np.asarray(self.grid, dtype=float)
        if grid is not None and grid.ndim == 0:
            grid = np.unique(np.linspace(values[0], values[-1], int(grid)))
        return Sample(self.family, values, repeats, grid)


@dataclass(frozen=True, eq=False)
class Sample:
    """Sorted distinct observations, how often each was seen, and the sorted places allowed to atoms."""

    family: Noise
    values: Floats
    repeats: Ints
    grid: Floats | None

    def likeliest_prior(self) -> tuple[Floats, Floats]:
        n = self.repeats.sum()
        units = len(cell_starts(self.family, self.values, 1.0))
        width = min(0.5, (n / max(1, units / 20)) ** -0.25)
        parts = [condense(x, repeats, starts)[:2] for x, repeats, starts in self._cells(width)]
        nodes, counts = map(np.concatenate, zip(*parts, strict=True))
        homes = nodes
        if self.grid is not None:
            below, above = neighbours(nodes, self.grid)
            lower = log_kernel(self.family, nodes, below) > log_kernel(self.family, nodes, above)
            homes = np.where(lower, below, above)
        starts = cell_starts(self.family, homes, 1 / self._remoteness(nodes))
        first = homes[np.append(starts[1:], len(nodes)) - 1], np.add.reduceat(counts, starts)
        slack = max(1e-3 / n, 1e-9) if self.grid is None else 1e-10
        atoms, masses = maximise(self.family, nodes, counts, first, self.grid, slack)
        return atoms, masses / masses.sum()

    def assess(self, atoms: Floats, weights: Floats) -> tuple[float, float]:
        """Any prior's log-likelihood on the raw observations, and a bound on its distance from the best."""
        family, n = self.family, int(self.repeats.sum())
        width = min(0.25, n**-0.25)
        # Rounding grows with the log-densities, and far from 0 in the Poisson kernel and in the nodes.
        size = np.abs(family.to_natural(self.values[[0, -1]])).max() * (1 if family.discrete else width**2)
        log_likelihood, parts = 0.0, []
        for x, repeats, starts in self._cells(width):
            log_mixture = posterior_means(family, x, atoms, weights)[1]
            log_likelihood += float(repeats @ (log_mixture + _log_peaks(family, x)))
            size = max(size, np.abs(log_mixture).max())
            parts.append(majorant(family, x, np.log(repeats / n) - log_mixture, starts))
        nodes, log_weights = map(np.concatenate, zip(*parts, strict=True))
        if self.grid is None:
            log_gain = log_supremum(family, nodes, log_weights, max(1e-3 / n, 1e-9))
        else:
            log_gain = log_gains(family, nodes, log_weights, self.grid).max()
        return log_likelihood, n * float(max(log_gain, 0) + 2e-15 * (size + 10))

    def _cells(self, width: float) -> Iterator[tuple[Floats, Floats, Ints]]:
        """The values, their repeats and where their cells start, in chunks that bound the memory used."""
        for low in range(0, len(self.values), _CHUNK):
            x = self.values[low : low + _CHUNK]
            starts = cell_starts(self.family, x, width / self._remoteness(x))
            yield x, self.repeats[low : low + _CHUNK].astype(float), starts

    def _remoteness(self, x: Floats) -> Floats | float:
        """The natural distance to the grid, rounded up: likelihoods change that much faster with x."""
        if self.grid is None:
            return 1.0
        positions, grid = self.family.to_natural(x), self.family.to_natural(self.grid)
        if grid[0] - 1 <= positions[0] and positions[-1] <= grid[-1] + 1 and (np.diff(grid) <= 2).all():
            return 1.0
        below, above = neighbours(positions, grid)
        return np.floor(np.minimum(np.abs(positions - below), np.abs(above - positions))) + 1


def _log_peaks(family: Noise, x: Floats) -> Floats | float:
    """log p(x | x), which the kernel leaves out."""
    if isinstance(family, Gaussian):
        return -np.log(family.sigma * np.sqrt(2 * np.pi))
    return np.where(x > 0, log_poisson_peak(np.maximum(x, 1)), 0.0)


def _means(family: Noise, x: Floats, atoms: Floats, weights: Floats) -> Floats:
    """Posterior means in the order of x, which is overwritten."""
    order = np.argsort(x)
    ordered = x[order]
    starts = run_starts(ordered)
    ordered = ordered[starts]
    x[order] = np.repeat(posterior_means(family, ordered, atoms, weights)[0], np.diff(starts, append=len(x)))
    return x
