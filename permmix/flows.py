"""The overlap matrix of a channel (Definition 1.4), in two forms that keep its digits."""

import numpy as np
from numba import njit

from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch, log_normaliser


def log_flows(channel: Channel) -> Floats:
    """log F, where F_ab = h_a h_b A_ab counts the items of atom a that the posterior takes for b.

    A flow that is negligible beside some path between its two atoms may come back as −inf.
    """
    if channel.flows is not None:
        return channel.flows.copy()
    total = np.full((len(channel.counts),) * 2, -np.inf)
    for patch in channel.patches:
        joint, marginal = _log_joint(patch, channel.counts)
        log_roots = joint + (patch.base[:, None] - marginal) / 2
        # Flushing what would make subnormal products; `_logs` redoes the flows that this touches.
        roots = np.exp(np.where(log_roots > -340, log_roots, -np.inf))
        block = np.ix_(patch.atoms, patch.atoms)
        total[block] = np.logaddexp(total[block], _logs(roots.T @ roots, np.ascontiguousarray(log_roots.T)))
    return total


def centred_factor(channel: Channel) -> Floats:
    """B, whose BᵀB has the eigenvalues λ₂, λ₃, … and a 0; (BᵀB)_ab = √(h_a h_b) (A_ab − 1/n)."""
    if channel.factor is not None:
        return channel.factor
    counts = channel.counts
    weights = counts / counts.sum()
    blocks = []
    for patch in channel.patches:
        _, marginal = _log_joint(patch, weights)
        whole = len(patch.atoms) == len(counts)
        if whole:  # a tiny log-ratio needs a marginal as accurate as itself
            flat = np.abs(patch.ratios).max(axis=1) < 0.5
            marginal[flat, 0] = np.log1p(np.expm1(patch.ratios[flat]) @ weights)
        # The projection below removes the 1 anyway; expm1 does so before it can cost digits.
        ratio = np.expm1 if whole else np.exp
        rows = np.exp((patch.base[:, None] + marginal) / 2) * ratio(patch.ratios - marginal)
        rows[np.abs(rows) < 1e-150] = 0
        triangle = np.linalg.qr(rows * np.sqrt(weights[patch.atoms]), mode="r")
        blocks.append(np.zeros((len(triangle), len(counts))))
        blocks[-1][:, patch.atoms] = triangle
    factor = np.vstack(blocks)
    return factor - np.outer(factor @ np.sqrt(weights), np.sqrt(weights))


def _log_joint(patch: Patch, weights: Floats | Ints) -> tuple[Floats, Floats]:
    joint = patch.ratios + np.log(weights[patch.atoms])
    return joint, log_normaliser(joint)


@njit(cache=True)
def _logs(flows: Floats, log_roots: Floats) -> Floats:
    """Logs of the flows; those too small for the matrix product are summed again from logs."""
    logs = np.empty_like(flows)
    for a in range(len(flows)):
        for b in range(a + 1):
            top, total = 0.0, flows[a, b]
            if total < 1e-110:
                top, total = -np.inf, 0.0
                for q in range(log_roots.shape[1]):
                    top = max(top, log_roots[a, q] + log_roots[b, q])
                for q in range(log_roots.shape[1]):
                    term = log_roots[a, q] + log_roots[b, q] - top
                    if term > -45:
                        total += np.exp(term)
            logs[a, b] = logs[b, a] = top + np.log(total) if total > 0 else -np.inf
    return logs
