"""The rule for continuous laws: Gauss panels, split until they agree with Lobatto's rule."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import eval_legendre, logsumexp, roots_jacobi, roots_legendre

from permmix._numerics.types import Floats
from permmix.families._quadrature.adaptive.rule import MAX_NODES_TIMES_LAWS, Integrands, Rule, node_limit
from permmix.families._quadrature.adaptive.tails import edges_with_tails
from permmix.families._scipy_laws import Law, log_densities

# Heuristics, all safe to change: the error is measured, whatever they are.
_MAX_ROUNDS = 100
_END_INSET = 1e-13  # Lobatto's outer nodes lie this share of a panel inside it, off any jump or pole.
_HIDDEN_PEAK = 5  # A panel may hide a peak if a bound on the integrand is this many nats above every node.
_MIN_FLOATS, _MIN_WIDTH = 16, 1e-290  # A panel with fewer floats in it, or narrower, is not split.
_GRADED_RATIO = 16  # A panel whose ends differ by a larger factor is split in equal ratios.
_LOG_ZERO = -1e300  # Stands for −inf where that would give −inf − (−inf).


@dataclass(frozen=True)
class _Panels:
    """Intervals of the line, with one row for each in every array."""

    ends: Floats
    x: Floats  # Gauss's nodes
    logs: Floats  # the log-densities there, nodes by laws
    log_integrals: Floats  # of each integrand
    log_errors: Floats  # of each of those integrals

    def replaced(self, chosen: np.ndarray, new: "_Panels") -> "_Panels":
        """Drop the `chosen` panels, and add the `new` ones."""
        kept = {name: array[~chosen] for name, array in vars(self).items()}
        return _Panels(**{name: np.concatenate([kept[name], array]) for name, array in vars(new).items()})

    def relative_errors(self, floor: float) -> Floats:
        """Divide each panel's errors by the whole integrals, or by `floor` if that is larger."""
        log_totals = np.maximum(logsumexp(self.log_integrals, axis=0), np.log(floor) if floor else _LOG_ZERO)
        return np.exp(np.minimum(self.log_errors - log_totals, 0))

    def can_split(self) -> np.ndarray:
        least = np.maximum(_MIN_FLOATS * np.spacing(np.abs(self.ends)).max(axis=1), _MIN_WIDTH)
        return np.diff(self.ends)[:, 0] > least


def panel_rule(
    laws: list[Law], integrands: Integrands, order: int, tolerance: float, acceptable: float
) -> Rule:
    """Split panels of `order` nodes until each adds a relative error of at most `tolerance`.

    Once the whole error is `acceptable`, splitting also stops if it meets only noise in the densities.
    """
    marks = np.concatenate([law.breakpoints for law in laws])
    edges = edges_with_tails(marks, laws, laws, integrands)
    max_panels = node_limit(len(laws)) / (2 * order + 1)
    if len(edges) - 1 > max_panels:
        raise ValueError(
            f"{len(laws)} distinct laws are past the limit of {MAX_NODES_TIMES_LAWS:g} nodes times laws"
        )
    if len(edges) == 1:
        raise ValueError(f"{laws[0]} is too narrow for float64 to resolve near x = {edges[0]:.6g}")
    panels = _integrate(np.column_stack([edges[:-1], edges[1:]]), laws, integrands, order)
    last_error, last_splits = np.inf, 0
    for _ in range(_MAX_ROUNDS):
        errors = panels.relative_errors(integrands.floor)
        split = (errors.max(axis=1) > tolerance) & panels.can_split()
        error, splits = errors.sum(axis=0).max(), split.sum()
        # Near a kink or a pole, one quarter of a panel stays inexact. In noise most do, for no gain.
        only_noise = error > last_error / 2 and splits > 1.5 * last_splits
        if not splits or (only_noise and error < acceptable) or len(split) + 3 * splits > max_panels:
            break
        panels = panels.replaced(split, _integrate(_quarters(panels.ends[split]), laws, integrands, order))
        last_error, last_splits = error, splits
    return _as_rule(panels, integrands.floor, order)


def _integrate(ends: Floats, laws: list[Law], integrands: Integrands, order: int) -> _Panels:
    """Apply Gauss's rule to each panel. Lobatto's gives the error, and also sees what lies at the ends."""
    unit_nodes, gauss, lobatto = _gauss_and_lobatto(order)
    left, right, width = ends[:, :1], ends[:, 1:], np.diff(ends)
    inset = np.minimum(np.maximum(_END_INSET * width, 2 * np.spacing(np.abs(ends))), width / 2)
    x = np.clip(left + width * unit_nodes, left + inset[:, :1], right - inset[:, 1:])
    logs = log_densities(laws, x)
    values = integrands.logs(logs)
    if (values == np.inf).any():
        raise ValueError(
            "a density is 0 inside its support: the integral is infinite, or SciPy's density underflows "
            "or cannot be evaluated there"
        )
    top = np.maximum(values.max(axis=1), _LOG_ZERO)
    scaled = np.exp(values - top[:, None])
    by_gauss, by_lobatto = gauss @ scaled[:, :order], lobatto @ scaled[:, order:]
    with np.errstate(divide="ignore"):
        log_means, log_errors = np.log(by_gauss) + top, np.log(np.abs(by_gauss - by_lobatto)) + top
    if integrands.increasing:
        ceiling = integrands.logs(logs.max(axis=1))
        log_errors = np.where(ceiling > top + _HIDDEN_PEAK, ceiling, log_errors)
    return _Panels(ends, x[:, :order], logs[:, :order], log_means + np.log(width), log_errors + np.log(width))


def _as_rule(panels: _Panels, floor: float, order: int) -> Rule:
    errors = panels.relative_errors(floor)
    worst = errors.max(axis=1).argmax()
    return Rule(
        x=panels.x.ravel(),
        log_weights=np.log(np.diff(panels.ends) * _gauss_and_lobatto(order)[1]).ravel(),
        logs=panels.logs.reshape(panels.x.size, -1),
        error=float(errors.sum(axis=0).max()),
        singularity=None if panels.can_split()[worst] else float(panels.ends[worst, 0]),
    )


def _quarters(ends: Floats) -> Floats:
    """Cut each panel in four: in equal ratios if it spans orders of magnitude, as beside a pole at 0."""
    left, right = ends[:, :1], ends[:, 1:]
    near, far = np.abs(ends).min(axis=1, keepdims=True), np.abs(ends).max(axis=1, keepdims=True)
    quarters = np.array([0.25, 0.5, 0.75])
    ratios = np.sign(left + right) * np.where(near > 0, near, far * 1e-8) ** (1 - quarters) * far**quarters
    graded = (np.sign(left) * np.sign(right) >= 0) & (far > _GRADED_RATIO * near)
    cuts = np.sort(np.hstack([ends, np.where(graded, ratios, left + (right - left) * quarters)]))
    return np.column_stack([cuts[:, :-1].ravel(), cuts[:, 1:].ravel()])


@cache
def _gauss_and_lobatto(order: int) -> tuple[Floats, Floats, Floats]:
    """Return Gauss's nodes followed by Lobatto's, on [0, 1], and the weights of each rule."""
    nodes, weights = roots_legendre(order)
    others = np.concatenate([[-1], roots_jacobi(order - 1, 1, 1)[0], [1]])
    lobatto = 1 / (order * (order + 1) * eval_legendre(order, others) ** 2)
    return (np.concatenate([nodes, others]) + 1) / 2, weights / 2, lobatto
