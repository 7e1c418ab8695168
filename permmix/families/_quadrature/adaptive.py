"""Nodes for integrals over laws about which nothing is known in advance, with the accuracy measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import eval_legendre, logsumexp, roots_jacobi, roots_legendre

from permmix._numerics.types import Floats
from permmix.families._scipy_laws import Law, log_densities

MAX_ENTRIES = 2 * 10**7  # nodes times laws
MAX_NODES = 2 * 10**6
WORST_ERROR = 1e-6
_TAIL = -46.0  # the log of a mass that may be left out
_ROUNDS = 100


@dataclass(frozen=True)
class Integrands:
    """`logs` maps log-densities to the logs of some non-negative integrands, both along the last axis."""

    logs: Callable[[Floats], Floats]
    increasing: bool  # in every density, which lets a narrow peak between two nodes be detected
    floor: float = 0.0  # errors are relative to each integral, or to this if it is larger
    dominated: bool = True  # by the densities, so that a tail that has died away cannot rise again


@dataclass(frozen=True)
class Rule:
    x: Floats
    log_weights: Floats
    logs: Floats  # nodes by laws
    error: float  # relative: the worst over the integrands and the laws' total masses


def rule_for(laws: list[Law], integrands: Integrands, rough: bool = False) -> Rule:
    """Raises a ValueError if the error cannot be brought under `WORST_ERROR`."""

    def every(logs: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = np.concatenate([logs, integrands.logs(logs)], axis=-1)
        return np.where(np.isnan(values), -np.inf, values)  # 0/0, where no law has mass

    both = replace(integrands, logs=every)
    rule = (
        _sum(laws, both) if laws[0].discrete else _refine(laws, both, *((5, 1e-8) if rough else (10, 1e-13)))
    )
    missing = np.abs(np.expm1(logsumexp(rule.logs + rule.log_weights[:, None], axis=0))).max()
    error = float(rule.error + missing)
    if not error <= WORST_ERROR * (100 if rough else 1):
        raise ValueError(
            f"quadrature reached a relative error of only {error:.1g}, past the limit of {WORST_ERROR:g}: "
            "the integral is infinite, or a density is too singular, too noisy or does not integrate to 1"
        )
    return Rule(rule.x, rule.log_weights, rule.logs, error)


def _sum(laws: list[Law], integrands: Integrands) -> Rule:
    """Every whole step from the laws' medians, between two points past which nothing matters."""
    listed = [values for law in laws if (values := law.listed) is not None]
    x = np.unique(np.concatenate([[], *listed]))
    if stepped := [law for law in laws if law.listed is None]:
        low, high = _edges(stepped, laws, integrands)[[0, -1]]
        phases = np.unique([law.landmarks[1] % 1 for law in stepped])
        if (nodes := (high - low + 1) * len(phases)) > min(MAX_NODES, MAX_ENTRIES / len(laws)):
            raise ValueError(
                f"discrete laws this wide or heavy-tailed need {nodes:.2g} values, past the limit "
                f"of {MAX_NODES:g} values or {MAX_ENTRIES:g} values times laws"
            )
        x = np.union1d(x, np.arange(np.floor(low), high + 1)[:, None] + phases)
    return Rule(x, np.zeros(len(x)), log_densities(laws, x), 1e-14)


def _edges(marked: list[Law], laws: list[Law], integrands: Integrands) -> Floats:
    """Quantiles and ends of supports, then doubling steps outwards until every tail is negligible."""
    marks = np.concatenate([[*law.landmarks, *law.support] for law in marked])
    edges = [marks := np.unique(marks[np.isfinite(marks)])]
    widths = [np.ptp(law.landmarks) + law.discrete for law in marked]
    for side, sign in ((0, -1), (-1, 1)):
        if all(np.isfinite(law.support[side]) for law in marked):
            continue
        steps = 2.0 ** np.arange(np.ceil(np.log2(max(min(widths), 1e-300))), 1000)
        for chunk in np.split(steps, [32, 160] if integrands.dominated else []):
            x = marks[side] + sign * chunk
            tails = integrands.logs(log_densities(laws, x)).max(axis=1) + np.log(
                np.maximum(chunk, max(widths))
            )
            dead = tails < _TAIL
            if not integrands.dominated:  # An infinite value this far out is a density's underflow.
                dead &= ~np.logical_or.accumulate((~dead & np.isfinite(tails))[::-1])[::-1]
            edges.append(x[: np.append(dead, True).argmax() + 1])
            if dead.any():
                break
        else:
            raise ValueError("a tail does not die away: the integral is infinite, or past float64's range")
    return np.unique(np.concatenate(edges))


def _refine(laws: list[Law], integrands: Integrands, order: int, tolerance: float) -> Rule:
    """Split panels until Gauss's rule agrees with Lobatto's, which also sees what hugs a panel's ends."""
    places, gauss, lobatto = _pair(order)
    edges = _edges(laws, laws, integrands)
    ends, held = np.column_stack([edges[:-1], edges[1:]]), None
    room = min(MAX_NODES, MAX_ENTRIES / len(laws)) / len(places)
    if len(ends) > room:
        raise ValueError(f"{len(laws)} distinct laws are past the limit of {MAX_ENTRIES:g} nodes times laws")
    for _ in range(_ROUNDS):
        left, width = ends[:, :1], np.diff(ends)
        inset = np.minimum(np.maximum(1e-13 * width, 2 * np.spacing(np.abs(ends))), width / 2)
        x = np.clip(left + width * places, left + inset[:, :1], ends[:, 1:] - inset[:, 1:])
        logs = log_densities(laws, x)
        values = integrands.logs(logs)
        if (values == np.inf).any():
            raise ValueError("a density is 0 inside its support: the integral is infinite, or it underflowed")
        top = np.maximum(values.max(axis=1), -1e300)
        scaled = np.exp(values - top[:, None])
        with np.errstate(divide="ignore"):
            sums = np.log(gauss @ scaled[:, :order]) + top
            errors = np.log(np.abs(gauss @ scaled[:, :order] - lobatto @ scaled[:, order:])) + top
        if integrands.increasing:
            ceiling = integrands.logs(logs.max(axis=1))
            errors = np.where(ceiling > top + 5, ceiling, errors)
        new = ends, x[:, :order], logs[:, :order], sums + np.log(width), errors + np.log(width)
        ends, x, logs, sums, errors = (
            new if held is None else map(np.concatenate, zip(held, new, strict=True))
        )
        totals = np.maximum(logsumexp(sums, axis=0), np.log(integrands.floor) if integrands.floor else -1e300)
        shares = np.exp(np.minimum(errors - totals, 0))
        split = (shares.max(axis=1) > tolerance) & (
            np.diff(ends)[:, 0] > 16 * np.spacing(np.abs(ends)).max(axis=1)
        )
        split &= np.diff(ends)[:, 0] > 1e-290
        rule = Rule(
            x.ravel(),
            np.log(np.diff(ends) * gauss).ravel(),
            logs.reshape(-1, len(laws)),
            float(shares.sum(axis=0).max()),
        )
        if not split.any() or len(ends) + 3 * split.sum() > room:
            break
        held, ends = [array[~split] for array in (ends, x, logs, sums, errors)], _quarter(ends[split])
    return rule


def _quarter(ends: Floats) -> Floats:
    """Four panels for each: in even ratios if it spans orders of magnitude, as beside a pole at 0."""
    left, right = ends[:, :1], ends[:, 1:]
    near, far = np.abs(ends).min(axis=1, keepdims=True), np.abs(ends).max(axis=1, keepdims=True)
    quarters = np.array([0.25, 0.5, 0.75])
    ratios = np.sign(left + right) * np.where(near > 0, near, far * 1e-8) ** (1 - quarters) * far**quarters
    graded = (np.sign(left) * np.sign(right) >= 0) & (far > 16 * near)
    cuts = np.sort(np.hstack([ends, np.where(graded, ratios, left + (right - left) * quarters)]))
    return np.column_stack([cuts[:, :-1].ravel(), cuts[:, 1:].ravel()])


@cache
def _pair(order: int) -> tuple[Floats, Floats, Floats]:
    """On [0, 1]: Gauss's nodes and then Lobatto's, and the weights of each."""
    nodes, weights = roots_legendre(order)
    others = np.concatenate([[-1], roots_jacobi(order - 1, 1, 1)[0], [1]])
    lobatto = 1 / (order * (order + 1) * eval_legendre(order, others) ** 2)
    return (np.concatenate([nodes, others]) + 1) / 2, weights / 2, lobatto
