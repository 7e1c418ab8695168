"""The fallback for mixtures whose quadrature would need too many nodes."""

from collections.abc import Callable

import permmix as pm
from permmix.families._quadrature.trapezoid_lattice import QuadratureLimitError
from sweeps.measures.point import Point


def sampled_if_need_be(quantity: Callable[[pm.Mixture], pm.Estimate], point: Point) -> pm.Estimate:
    try:
        return quantity(point.mixture)
    except QuadratureLimitError:
        return pm.sampled(quantity, point.mixture, nodes=8192, rng=point.rng)
