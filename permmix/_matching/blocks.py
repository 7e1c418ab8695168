"""Splitting a matching into groups of columns that exchange next to nothing."""

from dataclasses import dataclass, replace

import numpy as np

from permmix._matching.problem import Effort, Matching
from permmix._numerics.laplacian import components
from permmix._numerics.types import Floats, Ints


@dataclass(frozen=True)
class Split:
    """Blocks of one column need no solving, and are not listed."""

    probs: Floats  # with every row confined to its block
    blocks: list[tuple[Ints, Ints, Matching]]  # rows, columns and their problem
    sizes: Ints  # picks in each block, listed or not
    escapes: Floats  # each row's chance of leaving its block
    log_confined: float  # log P(no pick leaves its block)

    def share(self, effort: Effort, block: Matching, norm: int) -> Effort:
        """A block's part of the work, and of a tolerance on the blocks' errors in this norm."""
        if len(self.blocks) == 1:
            return effort
        share = len(block.totals) / sum(len(columns) for _, columns, _ in self.blocks)
        quick = effort.exact_ops * max(share, 0.03)
        return replace(
            effort,
            atol=effort.atol * share ** (1 / norm),
            sampling_ops=effort.sampling_ops * share,
            exact_ops=quick,
        )


def split(problem: Matching, cutoff: float) -> Split:
    """Picks cross a cut only in pairs, one each way, so a link matters as its square does."""
    rows, k = problem.probs.shape
    labels = components(problem.coupling, 5 * cutoff**0.5)
    if k > 1 and not labels.any():
        return Split(
            problem.probs,
            [(np.arange(rows), np.arange(k), problem)],
            np.array([problem.n]),
            np.zeros(rows),
            0.0,
        )
    row_labels = labels[problem.anchors]
    inside = row_labels[:, None] == labels
    escape = np.where(inside, 0, problem.probs).sum(axis=1)
    probs = np.where(inside, problem.probs, 0)
    probs /= probs.sum(axis=1, keepdims=True)
    blocks = []
    for label in np.flatnonzero(np.bincount(labels) > 1):
        i, a = np.flatnonzero(row_labels == label), np.flatnonzero(labels == label)
        block = replace(
            problem, probs=probs[np.ix_(i, a)], repeats=problem.repeats[i], totals=problem.totals[a]
        )
        blocks.append((i, a, block))
    sizes = np.bincount(labels, problem.totals).astype(np.int64)
    return Split(probs, blocks, sizes, escape, float(problem.repeats @ np.log1p(-escape)))
