"""Independent picks conditioned on their totals: one method to a file, chosen in `choice`."""

from permmix.matching.choice import TABLE_METHODS, VALUE_METHODS
from permmix.matching.problem import Effort, Matching
from permmix.matching.shift import Shift, conditional_shift, lengthening
from permmix.matching.support import usable_weights
from permmix.matching.tilt import balance
from permmix.matching.value import log_probability

__all__ = [
    "TABLE_METHODS",
    "VALUE_METHODS",
    "Effort",
    "Matching",
    "Shift",
    "balance",
    "conditional_shift",
    "lengthening",
    "log_probability",
    "usable_weights",
]
