"""The measure `bounds`."""

from typing import Any

import permmix as pm
from sweeps.measures.point import Point

PARTITION_CELLS = range(1, 9)


def bounds(point: Point) -> dict[str, Any]:
    """Brackets, named bounds and the paper's rates for the whole class of laws."""
    space, n = point.space, point.n
    worst, any_n = pm.worst_case(space, n), pm.worst_case(space)
    witness = worst.witness
    diameters = [pm.partition_diameter(space, k) for k in PARTITION_CELLS]
    covering, cells = pm.bounds.covering_bound(space, n)
    below, above = pm.bounds.rates.family_rates(space) or (None, None)
    return {
        "partition_diameters": [float(diameter.upper) for diameter in diameters],
        "partition_diameters_floor": [float(diameter.lower) for diameter in diameters],
        "capacity": pm.capacity(space),
        "worst": worst,
        "worst_tv_bound": pm.tv_bound(worst.upper),
        "worst_lower_method": worst.lower_method,
        "worst_upper_method": worst.upper_method,
        "witness_atoms": None if witness is None else witness.atoms.reshape(len(witness.atoms), -1),
        "witness_counts": None if witness is None else witness.counts,
        "any_n": any_n,
        "any_n_lower_method": any_n.lower_method,
        "any_n_upper_method": any_n.upper_method,
        "bound_spectral": pm.bounds.spectral_bound(space, n),
        "bound_series": pm.bounds.series_bound(space, n),
        "bound_diameter": pm.bounds.diameter_bound(space),
        "bound_truncated": pm.bounds.truncated_bound(space, n),
        "bound_permutations": pm.bounds.permutation_bound(n),
        "bound_covering": covering,
        "covering_cells": cells,
        "rate_partition": pm.bounds.rates.partition_rate(space),
        "rate_from_below": below,
        "rate_from_above": above,
        "rate_finite": pm.bounds.rates.finite_rate(space, n),
    }
