"""Adaptive quadrature for laws about which nothing is known in advance, with its error measured."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from permmix._numerics.types import Floats
from permmix.families._quadrature.adaptive.panels import panel_rule
from permmix.families._quadrature.adaptive.rule import Integrands, Rule
from permmix.families._quadrature.adaptive.sums import summation_rule
from permmix.families._scipy_laws import Law

# For the usual rule and the rough one: the nodes in a panel and the error sought from each panel, which are
# heuristics, and the limit on the whole error.
_USUAL = 10, 1e-13, 1e-6
_ROUGH = 5, 1e-8, 1e-4

__all__ = ["Integrands", "Rule", "rule_for"]


def rule_for(laws: list[Law], integrands: Integrands, rough: bool = False) -> Rule:
    """Find nodes that integrate the `integrands` and every law's density.

    The error is the sum of three parts: the rule's own, how far a law's total mass is from 1, and the effect
    of densities that SciPy could not evaluate. Past the limit, a ValueError names the cause.
    """
    order, tolerance, limit = _ROUGH if rough else _USUAL

    def densities_and_integrands(logs: Floats) -> Floats:
        return np.concatenate([logs, _evaluate(integrands, logs)], axis=-1)

    extended = replace(integrands, logs=densities_and_integrands)
    if laws[0].discrete:
        rule = summation_rule(laws, extended)
    else:
        rule = panel_rule(laws, extended, order, tolerance, limit)
    excess_masses = np.expm1(_log_integrals(rule, rule.logs))
    unknown = _unknown_densities(laws, rule)
    unknown_error = _effect_of_unknown(rule, integrands, unknown) if unknown.any() else 0.0
    error = float(rule.error + np.abs(excess_masses).max() + unknown_error)
    if not error <= limit:
        cause = _cause(laws, rule, excess_masses, unknown, unknown_error)
        if not integrands.dominated:
            cause += ", or the integral is infinite"
        raise ValueError(f"{cause}. Quadrature's relative error is {error:.1g}, past the limit of {limit:g}")
    return replace(rule, error=error)


def _evaluate(integrands: Integrands, logs: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = integrands.logs(logs)
    return np.where(np.isnan(values), -np.inf, values)  # 0/0, where no law has mass


def _log_integrals(rule: Rule, log_values: Floats) -> Floats:
    return logsumexp(log_values + rule.log_weights[:, None], axis=0)


def _unknown_densities(laws: list[Law], rule: Rule) -> np.ndarray:
    """Mark, nodes by laws, where the rule has a density of 0 only because SciPy could not evaluate it."""
    unknown = np.zeros(rule.logs.shape, dtype=bool)
    for column, law in enumerate(laws):
        zero = (rule.logs[:, column] == -np.inf) & (law.support[0] <= rule.x) & (rule.x <= law.support[1])
        if zero.any():
            unknown[zero, column] = np.isnan(law.log_density(rule.x[zero]))
    return unknown


def _effect_of_unknown(rule: Rule, integrands: Integrands, unknown: np.ndarray) -> float:
    """Return the integrals' relative change if each unknown density is the larger of its known neighbours.

    The check of total mass is not enough: a tail of tiny mass may hold all the overlap between two laws.
    """
    filled, order = rule.logs.copy(), np.argsort(rule.x)
    for column in np.flatnonzero(unknown.any(axis=0)):
        holes, known = unknown[:, column], order[~unknown[order, column]]
        neighbours = np.pad(rule.logs[known, column], 1, constant_values=-np.inf)
        place = np.searchsorted(rule.x[known], rule.x[holes])
        filled[holes, column] = np.maximum(neighbours[place], neighbours[place + 1])
    before, after = (_log_integrals(rule, _evaluate(integrands, logs)) for logs in (rule.logs, filled))
    changed = before != after
    with np.errstate(all="ignore"):
        scale = np.maximum(np.maximum(before, after), np.log(integrands.floor))
        changes = np.abs(np.exp(after - scale) - np.exp(before - scale))
    return float(np.nan_to_num(changes[changed], nan=1.0).max(initial=0))


def _cause(
    laws: list[Law], rule: Rule, excess_masses: Floats, unknown: np.ndarray, unknown_error: float
) -> str:
    """Say why a rule's error is too large."""
    worst = np.abs(excess_masses).argmax()
    mass_error = abs(excess_masses[worst])
    if unknown_error >= max(rule.error, mass_error) or (unknown[:, worst].any() and rule.singularity is None):
        rows, columns = np.nonzero(unknown)
        densest = rule.logs[rows].max(axis=1).argmax()  # where the other laws have most mass
        law, x = laws[columns[densest]], rule.x[rows[densest]]
        return f"SciPy cannot evaluate the density of {law} near x = {x:.6g}"
    if rule.singularity is not None:
        return (
            f"a density is too singular or too narrow for float64 to resolve near x = {rule.singularity:.6g}"
        )
    if mass_error > rule.error:
        return (
            f"SciPy's density for {laws[worst]} has a total mass of {1 + excess_masses[worst]:.9g}, not 1: "
            "it is inaccurate, or has a peak too narrow to find"
        )
    return "a density is too noisy or too rough"
