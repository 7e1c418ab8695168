"""How conditioning on the totals moves each row's mean, block by block."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from permmix._matching.blocks import split
from permmix._matching.choice import choose_table
from permmix._matching.problem import Effort, Marginals, Matching, beyond_anchors, combined
from permmix._numerics.types import Floats, Ints
from permmix.results import Kind


@dataclass(frozen=True)
class Shift:
    """For each row, E[features of its pick | S = totals] less the same mean under a prior."""

    value: Floats
    noise: Floats  # a standard error, whose square is unbiased
    unseen: Floats  # what events too rare for the chains to meet could add
    bias: Floats
    method: str
    kind: Kind


def conditional_shift(
    problem: Matching, prior: Floats, features: Floats, focus: Floats, effort: Effort
) -> Shift:
    """`prior` is rows by columns, `features` columns by any number of features.

    The error aimed at is `atol`, or `rtol` of the shift, in the Euclidean norm over all picks,
    each weighted by its row's `focus`.
    """
    parts = split(problem, effort.cutoff)
    value = _moved(parts.probs - prior, prior.argmax(axis=1), features)
    noise, unseen, bias = np.zeros((3, *value.shape))
    shifts = []
    for rows, columns, block in parts.blocks:
        scored, share = block.repeats * focus[rows], parts.share(effort, block, norm=2)
        if not scored.any():
            continue
        shift = _BlockShift(block, value[rows], features[columns], scored, share).solve()
        value[rows], noise[rows], unseen[rows], bias[rows] = (
            shift.value,
            shift.noise,
            shift.unseen,
            shift.bias,
        )
        shifts.append(shift)
    bias += parts.escapes[:, None] * -parts.log_confined * np.ptp(features, axis=0)
    return Shift(value, noise, unseen, bias, *combined((s.kind for s in shifts), (s.method for s in shifts)))


@dataclass(frozen=True)
class _BlockShift:
    block: Matching
    tilted: Floats  # the shift that balancing the columns has already made
    features: Floats
    scored: Floats  # how much each row's error counts
    effort: Effort

    def solve(self) -> Shift:
        table = choose_table(self.block, self.effort, self._shortfall)
        if table.kind == "sampled":
            return self._average(table)
        zero = np.zeros_like(self.tilted)
        return Shift(
            self._shift(table.finish(table.draw(0))),
            zero,
            zero,
            self._spread(table.error),
            table.method,
            table.kind,
        )

    def _shortfall(self, table: Marginals) -> float:
        shift = self.tilted if table.kind == "sampled" else self._shift(table.draw(0))
        error, allowed = self._spread(table.error), self._allowed(shift)
        if self.effort.length_only:
            return float(self.scored @ squared_norm_error(shift, error)) * self.effort.rtol / allowed**2
        return self._size(error) / allowed

    def _average(self, table: Marginals) -> Shift:
        """Chains lengthen until they are accurate and agree with the round before, or hit the cap."""
        size, count = self._size, self.effort.chains
        sweeps, budget, last = self.effort.sweeps, self.effort.sampling_ops / table.sweep_cost / count, None
        while True:
            total, chains = np.zeros_like(self.block.probs), []
            for _ in range(count):
                total += (draw := table.draw(sweeps))
                chains.append(self._shift(draw))
            mean, noise = (
                self._shift(table.finish(total / count)),
                np.std(chains, axis=0, ddof=1) / np.sqrt(count),
            )
            drift = np.zeros_like(mean)
            # The mixing check: chains still near their start agree with each other, but not with longer ones.
            if last is not None and (apart := size(mean - last[0])):
                drift = np.abs(mean - last[0]) * max(
                    1 - 1.5 * np.hypot(size(noise), size(last[1])) / apart, 0
                )
            missed = size(np.hypot(noise, drift)) / self._allowed(mean)
            budget -= sweeps
            if budget < 2 * sweeps or (last is not None and missed <= 1):
                break
            sweeps, last = int(min(sweeps * np.clip(1.3 * missed**2, 4, 32), budget)), (mean, noise)
        rare = np.minimum(self.block.leaving, 3 / sweeps / count)
        unseen = np.column_stack([(rare * reach).max(axis=1) for reach in self._reaches])
        return Shift(mean, noise, unseen, self._spread(table.error) + drift, table.method, table.kind)

    def _shift(self, table: Floats) -> Floats:
        return self.tilted + _moved(table - self.block.probs, self.block.anchors, self.features)

    @cached_property
    def _reaches(self) -> list[Floats]:
        """For each feature, how far each entry is from its row's mean."""
        beyond = beyond_anchors(self.features, self.block.anchors)
        return [np.abs(b - np.einsum("ia,ia->i", self.block.probs, b)[:, None]) for b in beyond]

    def _spread(self, errors: Floats | float) -> Floats:
        """How far errors of these sizes in the table could move each row's mean."""
        errors = np.broadcast_to(errors, self.block.probs.shape)
        return np.column_stack([np.einsum("ia,ia->i", errors, reach) for reach in self._reaches])

    def _size(self, values: Floats) -> float:
        return float(np.sqrt(self.scored @ (values**2).sum(axis=1)))

    def _allowed(self, shift: Floats) -> float:
        return max(self.effort.atol, self.effort.rtol * self._size(shift), 1e-140)


def squared_norm_error(shift: Floats, error: Floats) -> Floats:
    """For each row, roughly what errors of this size do to the shift's squared length."""
    return (error * (np.abs(shift) + error)).sum(axis=1)


def _moved(change: Floats, anchors: Ints, features: Floats) -> Floats:
    """change · features, for rows that sum to 0."""
    return np.column_stack([np.einsum("ia,ia->i", change, b) for b in beyond_anchors(features, anchors)])
