"""The measure `regret`."""

from functools import partial
from typing import Any

import permmix as pm
from sweeps.measures.point import Point
from sweeps.measures.sampling import sampled_if_need_be


def regret(point: Point, rtol: float, atol: float) -> dict[str, Any]:
    """The gap between the two oracles' risks for the design's mixture, with its bound and rate."""
    return {
        "regret_gap": sampled_if_need_be(partial(pm.regret_gap, rtol=rtol, atol=atol, rng=point.rng), point),
        "regret_gap_bound": float(pm.regret_gap_bound(point.mixture, rng=point.rng)),
        "regret_rate": point.design.regret_rate(point.space, point.n),
    }
