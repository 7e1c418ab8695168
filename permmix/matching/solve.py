"""A whole matching, block by block: its value, or how conditioning on the totals moves each row's mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from permmix.matching.blocks import split
from permmix.matching.choice import choose_table, choose_value
from permmix.matching.problem import Effort, Matching, Table, combined
from permmix.results import Estimate, Floats, Kind
from permmix.stirling import log_multinomial_peak

_FIRST_SWEEPS = 90


def log_probability(problem: Matching, effort: Effort) -> Estimate[float]:
    """log P(S = totals)."""
    parts = split(problem)
    between = -log_multinomial_peak(parts.sizes) if len(parts.sizes) > 1 else 0.0
    effort = replace(effort, atol=max(effort.atol, effort.rtol * between))
    results = [choose_value(block, _share(effort, block, parts.blocks)) for _, _, block in parts.blocks]
    method, kind = combined((r.kind for r in results), (r.method for r in results))
    noise = np.linalg.norm([r.error for r in results if r.kind == "sampled"])
    error = np.hypot(noise, parts.error + sum(r.error for r in results if r.kind != "sampled"))
    return Estimate(parts.log_confined + sum(r.value for r in results), float(error), method, kind)


@dataclass(frozen=True)
class Shift:
    """For each row, E[feature of its pick | S = totals] less the same mean under the prior."""

    value: Floats
    noise: Floats  # a standard error, whose square is unbiased
    bias: Floats
    method: str
    kind: Kind


def conditional_shift(problem: Matching, prior: Floats, features: Floats, effort: Effort) -> Shift:
    """`prior` is rows by columns, `features` columns by any number of features.

    The error aimed at is `atol`, or `rtol` of the shift, in the Euclidean norm over all picks.
    """
    parts = split(problem)
    features = features - features[len(features) // 2]
    value = _moved(parts.probs - prior, prior.argmax(axis=1), features)
    noise, bias = np.zeros_like(value), np.full_like(value, parts.error * float(np.ptp(features)))
    tables = []
    for rows, columns, block in parts.blocks:
        table, value[rows], noise[rows], error = _block_shift(
            block, value[rows], features[columns], _share(effort, block, parts.blocks)
        )
        bias[rows] += error
        tables.append(table)
    return Shift(value, noise, bias, *combined((t.kind for t in tables), (t.method for t in tables)))


def _block_shift(
    block: Matching, tilted: Floats, features: Floats, effort: Effort
) -> tuple[Table, Floats, Floats, Floats]:
    def size(values: Floats) -> float:
        return float(np.sqrt(block.repeats @ (values**2).sum(axis=1)))

    def bias(table: Table) -> Floats:
        means = block.probs @ features
        return np.column_stack(
            [
                (table.error * np.abs(f - m[:, None])).sum(axis=1)
                for f, m in zip(features.T, means.T, strict=True)
            ]
        )

    def shift(table: Table, sweeps: int = 0) -> Floats:
        return tilted + _moved(table.draw(sweeps) - block.probs, block.anchors, features)

    def allowed(values: Floats) -> float:
        return max(effort.atol, effort.rtol * size(values))

    table = choose_table(
        block, effort, lambda t: size(bias(t)) <= allowed(tilted if t.kind == "sampled" else shift(t))
    )
    if table.kind != "sampled":
        return table, shift(table), np.zeros_like(tilted), bias(table)
    mean, noise, drift = _average(
        lambda sweeps: shift(table, sweeps), table.sweep_cost, effort, size, allowed
    )
    return table, mean, noise, bias(table) + drift


def _average(
    draw: Callable[[int], Floats],
    sweep_cost: float,
    effort: Effort,
    size: Callable[[Floats], float],
    allowed: Callable[[Floats], float],
) -> tuple[Floats, Floats, Floats]:
    """The mean of independent chains, its standard error, and any drift that shorter chains reveal.

    Chains lengthen until they are accurate and agree with the last round's, or the cap is spent.
    """
    sweeps, budget, last = _FIRST_SWEEPS, effort.cap / sweep_cost / effort.chains, None
    while True:
        chains = np.array([draw(sweeps) for _ in range(effort.chains)])
        mean, noise = chains.mean(axis=0), chains.std(axis=0, ddof=1) / np.sqrt(effort.chains)
        drift = np.zeros_like(mean)
        if last is not None:
            # The mixing check: chains still near their common start agree with each other, not with longer ones.
            apart, expected = size(mean - last[0]), np.hypot(size(noise), size(last[1]))
            drift = np.abs(mean - last[0]) * max(1 - 1.5 * expected / apart, 0) if apart else drift
        missed = size(np.hypot(noise, drift)) / max(allowed(mean), 1e-150)
        budget -= sweeps
        if budget < 2 * sweeps or (last is not None and missed <= 1):
            return mean, noise, drift
        sweeps, last = int(min(sweeps * np.clip(1.3 * missed**2, 4, 32), budget)), (mean, noise)


def _moved(change: Floats, anchors: np.ndarray, features: Floats) -> Floats:
    """change · features, for rows that sum to 0. The anchor's entry, the least accurate, is not used."""
    change[np.arange(len(change)), anchors] = 0
    return change @ features - change.sum(axis=1, keepdims=True) * features[anchors]


def _share(effort: Effort, block: Matching, blocks: list[tuple[np.ndarray, np.ndarray, Matching]]) -> Effort:
    if len(blocks) == 1:
        return effort
    share = len(block.totals) / sum(len(columns) for _, columns, _ in blocks)
    return replace(
        effort, atol=effort.atol * share, cap=effort.cap * share, quick=effort.quick * max(share, 0.03)
    )
