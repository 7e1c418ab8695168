"""The constrained Newton method for a mixing distribution, after Wang (2007).

It maximises Σ cᵢ log f(xᵢ) − Σ mⱼ over masses m ≥ 0, where f = Σ mⱼ p(· | θⱼ); the best masses sum to Σ cᵢ.
They are optimal when the gain D(θ) = Σ cᵢ p(xᵢ | θ) / f(xᵢ) is 1 at each atom and nowhere above 1. A round
adds the peaks of D as atoms, takes a Newton step in the masses and drops the atoms left with none.
"""

import numpy as np
import scipy
from scipy.linalg.lapack import dpotrf, dtrtrs

from permmix._numerics.types import Floats
from permmix.estimators._binning import lattice_near
from permmix.estimators._likelihoods import Likelihoods, Noise

_ROUNDS = 200
_SCAN = 8  # points to a natural unit, at which peaks are looked for
_WINDOW, _OVERLAP = 64, 16  # atoms that move together, since far ones hardly interact
_STENCIL = np.arange(-2, 3)
_QUARTIC = np.linalg.inv(np.vander(_STENCIL, increasing=True))


def maximise(
    family: Noise, x: Floats, counts: Floats, start: tuple[Floats, Floats], grid: Floats | None, slack: float
) -> tuple[Floats, Floats]:
    """Atoms, on the grid if there is one, and masses whose gain is at most 1 + `slack`."""
    atoms, masses = start
    scanned = family.from_natural(lattice_near(family, x, _SCAN)) if grid is None else grid
    scan = Likelihoods(family, x, scanned)
    kernels = Likelihoods(family, x, atoms)
    mixture = kernels.table.T @ masses
    for _ in range(_ROUNDS):
        gains = scan.table @ (counts / mixture * np.exp(scan.log_scale - kernels.log_scale))
        padded = np.concatenate([[0], gains, [0]])
        peaks = np.flatnonzero((gains >= padded[:-2]) & (gains > padded[2:]) & (gains > 0.9))
        found = scanned[peaks]
        if grid is None:
            shifts = _summits(np.log(gains[np.minimum(np.abs(peaks + _STENCIL[:, None]), len(gains) - 1)]))
            found = np.clip(family.from_natural(family.to_natural(found) + shifts / _SCAN), x[0], x[-1])
        atoms, places = np.unique(np.concatenate([atoms, found]), return_inverse=True)
        masses = np.bincount(places[: len(masses)], masses, len(atoms)).astype(float)
        kernels = Likelihoods(family, x, atoms)
        mixture = kernels.table.T @ masses
        excess = kernels.table @ (counts / mixture) - 1
        unsettled = np.where(masses > 0, np.abs(excess), excess) > slack
        moved = False
        for low in range(0, max(len(atoms) - _OVERLAP, 1), _WINDOW - _OVERLAP):
            if unsettled[rows := slice(low, low + _WINDOW)].any():
                table, columns = kernels.block(rows)
                free = np.flatnonzero((masses[rows] > 0) | unsettled[rows])
                step, change = _step(table[free], counts[columns], mixture[columns], masses[low + free])
                masses[low + free] += step
                mixture[columns] *= 1 + change
                moved |= bool(step.any())
        atoms, masses = atoms[masses > 0], masses[masses > 0]
        if not moved:
            break
    if excess.max() > max(1 / counts.sum(), 1e-6):
        raise RuntimeError(f"the NPMLE did not converge: an atom's gain is still 1 + {excess.max():.2g}")
    return atoms, masses


def _summits(values: Floats) -> Floats:
    """Where the quartic through each column of five values peaks, within one step of the middle."""
    _, a, b, c, d = _QUARTIC @ values
    t = np.zeros_like(a)
    for _ in range(3):
        slope = a + t * (2 * b + t * (3 * c + 4 * d * t))
        bend = 2 * b + t * (6 * c + 12 * d * t)
        t = np.minimum(np.maximum(t - slope / np.minimum(bend, -1e-300), -1), 1)
    return t


def _step(table: Floats, counts: Floats, mixture: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """A damped Newton step in these masses, and the relative change that it makes to the mixture."""
    ratios = table / mixture
    weighted = ratios * counts
    gradient, hessian = weighted.sum(axis=1) - 1, weighted @ ratios.T
    scale = np.sqrt(np.maximum(hessian.diagonal(), 1e-3 / counts.sum()))
    # Close atoms make the Hessian singular. The ridge shortens the step and leaves the optimum where it is.
    root = dpotrf(hessian / scale / scale[:, None] + 1e-12 * np.eye(len(scale)))[0]
    target = root @ (masses * scale) + dtrtrs(root, gradient / scale, trans=1)[0]
    step = scipy.optimize.nnls(root, target, maxiter=50 * len(scale))[0] / scale - masses
    change = step @ ratios
    # A density that falls far takes many rounds to come back, since Newton's method can only double it.
    length = min(1.0, 0.9 / max(-change.min(), 0.9))
    promised = gradient @ step
    while length > 1e-6 and promised > 0:
        if counts @ (np.log1p(length * change) - length * change) >= -0.8 * length * promised:
            return length * step, length * change
        length /= 2
    return 0 * step, 0 * change
