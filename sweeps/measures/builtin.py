"""What is computed at a point, as calls into permmix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import permmix as pm
from permmix.families._quadrature.trapezoid_lattice import QuadratureLimitError
from sweeps.measures.estimators import column_prefix, find_estimator
from sweeps.measures.point import Point

PARTITION_CELLS = range(1, 9)


def spectrum(point: Point) -> dict[str, Any]:
    columns: dict[str, Any]
    try:
        found = pm.spectrum(point.mixture)
        columns = {
            "eigenvalues": found.eigenvalues,
            "log_gaps": found.log_gaps,
            "limiting_log1p_chi2": found.limiting_log1p_chi2,
            "log_conjectured_scale": found.log_conjectured_scale,
        }
    except QuadratureLimitError:
        gaps = pm.sampled(lambda mixture: pm.spectrum(mixture).log_gaps, point.mixture, rng=point.rng)
        columns = {"eigenvalues": np.append(1.0, -np.expm1(gaps.value)), "log_gaps": gaps}
    chi2 = _sampled_if_need_be(partial(pm.log1p_chi2, rng=point.rng), point)
    tv = pm.tv_bound(chi2.value)
    error = max(pm.tv_bound(chi2.value + chi2.error) - tv, tv - pm.tv_bound(max(chi2.value - chi2.error, 0)))
    return columns | {"log1p_chi2": chi2, "kl_bound": chi2, "tv_bound": replace(chi2, value=tv, error=error)}


def _sampled_if_need_be(quantity: Callable[[pm.Mixture], pm.Estimate], point: Point) -> pm.Estimate:
    try:
        return quantity(point.mixture)
    except QuadratureLimitError:
        return pm.sampled(quantity, point.mixture, nodes=8192, rng=point.rng)


def bounds(point: Point) -> dict[str, Any]:
    space, n = point.space, point.n
    worst, any_n = pm.worst_case(space, n), pm.worst_case(space)
    diameters = [pm.partition_diameter(space, k) for k in PARTITION_CELLS]
    covering, cells = pm.bounds.covering_bound(space, n)
    below, above = pm.bounds.rates.family_rates(space) or (None, None)
    return {
        "partition_diameters": [float(one.upper) for one in diameters],
        "partition_diameters_floor": [float(one.lower) for one in diameters],
        "capacity": pm.capacity(space),
        "worst": worst,
        "worst_tv_bound": pm.tv_bound(worst.upper),
        "worst_lower_method": worst.lower_method,
        "worst_upper_method": worst.upper_method,
        "witness_atoms": worst.witness.atoms.reshape(len(worst.witness.atoms), -1),
        "witness_counts": worst.witness.counts,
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


def regret(point: Point, rtol: float, atol: float) -> dict[str, Any]:
    return {
        "regret_gap": _sampled_if_need_be(partial(pm.regret_gap, rtol=rtol, atol=atol, rng=point.rng), point),
        "regret_gap_bound": float(pm.regret_gap_bound(point.mixture, rng=point.rng)),
        "regret_rate": point.design.regret_rate(point.space, point.n),
    }


def estimators(point: Point, names: list[str], rtol: float, atol: float) -> dict[str, Any]:
    rules = {name: find_estimator(name, point.space.family) for name in names}
    found = pm.compare(rules, point.mixture, rtol=rtol, atol=atol, rng=point.rng)
    columns = {"separable_mse": found.separable_mse, "pi_mse": found.pi_mse}
    for name, scores in found.regrets.items():
        columns |= {f"{column_prefix(name)}_{key}": score for key, score in vars(scores).items()}
    fewer = "" if point.mixture.n == point.n else f", {point.mixture.n} items"  # as a witness may have
    return columns | {"draws": found.draws, "tail_condition": point.design.condition + fewer}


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
    "estimators": Measure(estimators),
}
