"""Independent picks conditioned on their totals: one method to a file, chosen in `choice`."""

from permmix._matching.choice import TABLE_METHODS, VALUE_METHODS
from permmix._matching.conditional_mean import Shift, conditional_shift, squared_norm_error
from permmix._matching.probability import log_probability
from permmix._matching.problem import Effort, Matching
from permmix._matching.scaling import balance
from permmix._matching.support import usable_weights

__all__ = [
    "TABLE_METHODS",
    "VALUE_METHODS",
    "Effort",
    "Matching",
    "Shift",
    "balance",
    "conditional_shift",
    "log_probability",
    "squared_norm_error",
    "usable_weights",
]
