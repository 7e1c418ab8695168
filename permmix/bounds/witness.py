"""A mixture with a value that its log(1 + χ²) is known to reach."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from permmix.bounds.rounding import round_down
from permmix.chi2 import log1p_chi2
from permmix.flows import centred_factor
from permmix.mixture import Mixture

FEW_ITEMS = 14  # cost model: up to here the recursion is cheap, whatever the atoms


@dataclass(frozen=True)
class Witness:
    """A mixture and a lower bound on its log(1 + χ²).

    With the method "limit", the counts are proportions, and the value is reached as they all grow.
    """

    value: float
    method: str
    mixture: Mixture


def best(witnesses: Iterable[Witness]) -> Witness:
    return max(witnesses, key=lambda one: one.value)


def certify(mixture: Mixture, method: str | None = None) -> Witness:
    """Value a mixture exactly or from below. A value of any other kind proves nothing, and counts as 0."""
    estimate = log1p_chi2(mixture, method=method, rng=0)
    if estimate.kind not in ("exact", "lower_bound"):
        return Witness(0.0, estimate.method, mixture)
    error = estimate.error if estimate.kind == "exact" else 0.0
    return Witness(round_down(estimate.value - error), estimate.method, mixture)


def revalued(mixture: Mixture, method: str) -> float:
    """The value of a witness that `certify` found by this method. Several methods mean the default choice."""
    return certify(mixture, method if method in ("chain", "series") else None).value


def certify_on_line(mixture: Mixture) -> Witness:
    """Value scalar atoms exactly where that is cheap, and otherwise from below by the transfer matrix."""
    return certify(mixture, None if len(mixture.atoms) <= 3 or mixture.n <= FEW_ITEMS else "chain")


def information(prior: Mixture) -> float:
    """The χ² mutual information, which is the overlap matrix's trace less 1, from below."""
    channel = prior.channel()
    value = float(np.square(centred_factor(channel)).sum())
    # Error allowance: the trace is a sum of flows, and in a small class the square of a Hellinger distance.
    return max(value - 2 * channel.error * (value + value**0.5), 0.0)
