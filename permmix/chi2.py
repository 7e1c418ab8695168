"""How far a permutation mixture is from the i.i.d. law with the same marginals."""

from dataclasses import replace

import numpy as np

from permmix._chi2_series import series_log1p_chi2
from permmix._matching import VALUE_METHODS, Effort, Matching, log_probability
from permmix._matching.problem import TINY
from permmix._numerics.checks import check_options
from permmix._numerics.stirling import log_multinomial_peak
from permmix._numerics.types import Seed
from permmix.flows import centred_factor, log_flows
from permmix.mixture import Mixture
from permmix.results import Estimate

_CHANNEL_ERROR = 2e-13  # relative, in the flows
_SERIES_TRACE = 0.008  # about where the series stops being provably within 1e-9


def log1p_chi2(
    mixture: Mixture, *, method: str | None = None, rtol: float = 1e-3, atol: float = 0.0, rng: Seed = None
) -> Estimate[float]:
    """log(1 + χ²(Pₙ‖Qₙ)), by eq. 14.

    The value is exact whenever that is cheap. Otherwise work stops at the looser of `rtol` and `atol`,
    or at a fixed number of operations: read `.kind` and `.error`.
    """
    check_options(method, ("series", *VALUE_METHODS), rtol, atol)
    channel = mixture.channel()
    h = channel.counts
    if len(h) == 1:
        return Estimate(0.0, 0.0, method or "series", "exact")
    moves = np.exp(log_flows(channel)) / h[:, None]
    if method == "series" or (method is None and moves.trace() - 1 < _SERIES_TRACE):
        series = series_log1p_chi2(centred_factor(channel), h)
        # Few atoms have the Fourier sum, whose error is about 1e-13.
        if series and (method or series.error < 1e-13 or len(h) > 4):
            return replace(series, error=series.error + 2 * channel.error * series.value)
        if method:
            raise ValueError("method='series' needs a smaller χ² than this mixture's: leave method out")
    moves[moves < TINY] = 0
    # Setting the largest entry, rather than scaling the row, keeps the flows symmetric.
    moves[np.arange(len(h)), moves.argmax(axis=1)] += 1 - moves.sum(axis=1)
    problem = Matching(moves, h, h, ordered=mixture.atoms.ndim == 1, overlap=True)
    result = log_probability(problem, Effort(rtol, atol, np.random.default_rng(rng), method))
    value = result.value - log_multinomial_peak(h)
    blur = _CHANNEL_ERROR + channel.error
    slack = blur * (abs(value) + abs(value) ** 0.5) + 4e-15 * float(np.log(2 * np.pi * h).sum())
    if result.kind == "lower_bound":
        value, slack = value - slack, 2 * slack
    return replace(result, value=max(value, 0.0), error=result.error + slack)
