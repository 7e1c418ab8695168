"""The measure `worst_regret`."""

from typing import Any

import permmix as pm
from sweeps.measures.point import Point

_RTOL = 0.03  # cost model: well under the steps in which the gap rises with the size


def worst_regret(point: Point) -> dict[str, Any]:
    """The largest regret gap found over the whole class, with its mixture, its upper bound and its rate."""
    worst = pm.worst_regret_gap(point.space, point.n, rtol=_RTOL, rng=point.class_rng)
    return {
        "worst_regret_gap": worst.gap,
        "worst_regret_gap_upper": worst.upper,
        "worst_regret_atoms": worst.witness.atoms,
        "worst_regret_counts": worst.witness.counts,
        "worst_regret_rate": pm.designs.TwoPoint().regret_rate(point.space, point.n),
    }
