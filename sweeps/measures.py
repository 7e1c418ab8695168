"""What is computed at a point, as calls into permmix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import permmix as pm
from sweeps.point import Point

PARTITION_CELLS = range(1, 9)


def spectrum(point: Point) -> dict[str, Any]:
    found = pm.spectrum(point.mixture)
    return {
        "eigenvalues": found.eigenvalues,
        "log_gaps": found.log_gaps,
        "log1p_chi2": pm.log1p_chi2(point.mixture, rng=point.rng),
    }


def bounds(point: Point) -> dict[str, Any]:
    worst = pm.worst_case(point.space, point.n)
    atoms = np.asarray(worst.witness.atoms, dtype=float)
    return {
        "partition_diameters": [float(pm.partition_diameter(point.space, k).upper) for k in PARTITION_CELLS],
        "capacity": pm.capacity(point.space),
        "worst": worst,
        "witness_atoms": atoms.reshape(len(atoms), -1),
        "witness_counts": worst.witness.counts,
        "any_n": pm.worst_case(point.space),
    }


def regret(point: Point, rtol: float, atol: float) -> dict[str, Any]:
    return {
        "regret_gap": pm.regret_gap(point.mixture, rtol=rtol, atol=atol, rng=point.rng),
        "regret_gap_bound": float(pm.regret_gap_bound(point.mixture, rng=point.rng)),
    }


@dataclass(frozen=True)
class Measure:
    """A function of one point. A built-in one also takes the settings under its name as keywords."""

    function: Callable[..., dict[str, Any]]
    # What it reads besides size and n. Sweeps that agree on these share its results.
    inputs: tuple[str, ...] = ("family", "design", "seed")
    # Whether points of one size share work, and so belong in one batch.
    shares_size: bool = False


BUILT_IN = {
    "spectrum": Measure(spectrum),
    "bounds": Measure(bounds, inputs=("family",), shares_size=True),
    "regret": Measure(regret),
}
