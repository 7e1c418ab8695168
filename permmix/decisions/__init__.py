"""Compound decisions: the two oracles and the gap between their risks."""

from permmix.decisions.gap import regret_gap, regret_gap_bound
from permmix.decisions.oracles import pi_oracle, separable_oracle

__all__ = ["pi_oracle", "regret_gap", "regret_gap_bound", "separable_oracle"]
