"""A quick, smooth approximation to the regret gap of scalar atoms. It only guides the search."""

import numpy as np

from permmix._numerics.types import Floats
from permmix.channel import log_normaliser
from permmix.families import Family

# Search heuristics, fitted to sampled gaps. Two atoms δ apart that are confused F times have a gap near δ²/8
# if F is large, near the separable risk δ²F if F is small, and a little above δ²/8 between. So the limit's
# factor 1/F is replaced by 1/(F + f) + g/(F + f)², where g is larger if most of the items are confused.
_ADDED_CROSSINGS = 0.35  # f
_OVERSHOOT, _OVERSHOOT_PER_SHARE = 0.6, 2.0  # g


def discretise(family: Family, atoms: Floats, counts: Floats) -> Floats:
    """The log of each atom's mass at each quadrature node. The nodes also suit nearby counts."""
    return family.channel(atoms, np.ceil(counts).astype(np.int64), True).log_masses()


def approximate_gap(log_masses: Floats, atoms: Floats, counts: Floats) -> float:
    """The gap's large-n limit, damped where neighbouring atoms are rarely confused.

    The atoms are distinct and rising, and the counts need not be whole. The formula is that of
    `LinearTilt.limit`, written for the cuts between neighbours, which keeps its linear system well scaled.
    """
    log_joint = log_masses + np.log(counts)
    log_items = log_normaliser(log_joint)
    # The floor keeps the products clear of subnormal numbers, which are slow.
    items, posterior = np.exp(log_items), np.exp(np.maximum(log_joint - log_items, -100))
    offsets = atoms - atoms[posterior.argmax(axis=1), None]
    covariances = posterior * (offsets - (posterior * offsets).sum(axis=1, keepdims=True))
    flows = posterior.T @ (items * posterior)

    above = np.tri(len(atoms), len(atoms) - 1, -1)  # whether each atom is above each cut
    across = np.triu((1 - above).T @ flows @ above)  # the flow that crosses both of two cuts
    crossings = across + np.triu(across, 1).T + _ADDED_CROSSINGS * np.eye(len(across))
    moments = covariances.T @ (items * covariances)
    transition = flows / counts[:, None]
    confused_share = np.diag(flows, 1) / np.sqrt(counts[:-1] * counts[1:])
    overshoot = _OVERSHOOT + _OVERSHOOT_PER_SHARE * confused_share
    inverse = np.linalg.inv(crossings)
    return float(np.sum((inverse + inverse * overshoot @ inverse) * (above.T @ moments @ transition @ above)))
