"""The measure `spectrum`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import permmix as pm
from permmix.families._quadrature.trapezoid_lattice import QuadratureLimitError
from sweeps.measures.point import Point
from sweeps.measures.sampling import sampled_if_need_be


def spectrum(point: Point) -> dict[str, Any]:
    """The overlap matrix's spectrum and log(1 + χ²) for the design's mixture."""
    columns: dict[str, Any]
    try:
        result = pm.spectrum(point.mixture)
        columns = {
            "eigenvalues": result.eigenvalues,
            "log_gaps": result.log_gaps,
            "limiting_log1p_chi2": result.limiting_log1p_chi2,
            "log_conjectured_scale": result.log_conjectured_scale,
        }
    except QuadratureLimitError:
        gaps = pm.sampled(lambda mixture: pm.spectrum(mixture).log_gaps, point.mixture, rng=point.rng)
        columns = {"eigenvalues": np.append(1.0, -np.expm1(gaps.value)), "log_gaps": gaps}
    chi2 = sampled_if_need_be(partial(pm.log1p_chi2, rng=point.rng), point)
    tv = pm.tv_bound(chi2.value)
    error = max(pm.tv_bound(chi2.value + chi2.error) - tv, tv - pm.tv_bound(max(chi2.value - chi2.error, 0)))
    return columns | {"log1p_chi2": chi2, "kl_bound": chi2, "tv_bound": replace(chi2, value=tv, error=error)}
