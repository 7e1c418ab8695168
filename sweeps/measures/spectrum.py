"""The measure `spectrum`."""

from functools import partial
from typing import Any

import permmix as pm
from sweeps.measures.point import Point


def spectrum(point: Point) -> dict[str, Any]:
    """The overlap matrix's spectrum and log(1 + χ²) for the design's mixture."""
    result = pm.exact_or_sampled_spectrum(point.mixture, rng=point.rng)
    columns: dict[str, Any] = {"eigenvalues": result.eigenvalues, "log_gaps": result.log_gaps}
    if isinstance(result, pm.Spectrum):
        columns["limiting_log1p_chi2"] = result.limiting_log1p_chi2
        columns["log_conjectured_scale"] = result.log_conjectured_scale
        if result.error:  # The atoms were grouped.
            columns["spectrum_error"] = result.error
    chi2 = pm.exact_or_sampled(partial(pm.log1p_chi2, rng=point.rng), point.mixture, rng=point.rng)
    return columns | {"log1p_chi2": chi2, "kl_bound": pm.kl_bound(chi2), "tv_bound": pm.tv_bound(chi2)}
