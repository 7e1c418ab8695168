"""The measure `distances`."""

from functools import partial
from typing import Any

import permmix as pm
from sweeps.measures.point import Point


def distances(point: Point) -> dict[str, Any]:
    """The Kullback–Leibler divergence and the total variation between Pₙ and Qₙ for the design's mixture."""
    return {
        name: pm.exact_or_sampled(partial(distance, rng=point.rng), point.mixture, rng=point.rng)
        for name, distance in (("kl", pm.kl), ("tv", pm.tv))
    }
