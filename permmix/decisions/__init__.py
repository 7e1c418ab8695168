"""Compound decisions: the two oracles, the gap between their risks, and the regret of estimators."""

from permmix.decisions._gap import regret_gap, regret_gap_bound
from permmix.decisions._regret import MAX_SAMPLE_SIZE, Comparison, compare, regret
from permmix.decisions._scores import Regret
from permmix.decisions.oracles import pi_oracle, separable_oracle
from permmix.decisions.risk import separable_risk

__all__ = [
    "MAX_SAMPLE_SIZE",
    "Comparison",
    "Regret",
    "compare",
    "pi_oracle",
    "regret",
    "regret_gap",
    "regret_gap_bound",
    "separable_oracle",
    "separable_risk",
]
