"""The matching problem, which χ², the permanent and the PI oracle all reduce to.

`problem` states it. `probability` and `conditional_mean` are the two entry points. They split a problem
into `blocks`, and `choice` picks one of the `methods` for each block.
"""

from permmix._matching.choice import MARGINAL_METHODS, PROBABILITY_METHODS
from permmix._matching.conditional_mean import Shift, conditional_shift, squared_norm_error
from permmix._matching.probability import log_probability
from permmix._matching.problem import Effort, Matching
from permmix._matching.scaling import balance
from permmix._matching.support import usable_weights

__all__ = [
    "MARGINAL_METHODS",
    "PROBABILITY_METHODS",
    "Effort",
    "Matching",
    "Shift",
    "balance",
    "conditional_shift",
    "log_probability",
    "squared_norm_error",
    "usable_weights",
]
