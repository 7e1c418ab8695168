"""Proven brackets for a whole class of laws. docs/bounds.md has the proofs."""

from permmix.bounds.capacities import capacity
from permmix.bounds.partitions import partition_diameter
from permmix.bounds.upper import upper_bounds
from permmix.bounds.worst import WorstCase, worst_case

__all__ = ["WorstCase", "capacity", "partition_diameter", "upper_bounds", "worst_case"]
