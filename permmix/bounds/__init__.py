"""Brackets for a whole class of laws. docs/bounds.md has the proofs."""

from permmix.bounds import rates
from permmix.bounds.capacities import Capacity, capacity
from permmix.bounds.cells import Partition
from permmix.bounds.partitions import partition_diameter
from permmix.bounds.products import diagonal_bound, eigenvalue_bound, product_bound, second_eigenvalue_bound
from permmix.bounds.upper import (
    covering_bound,
    diameter_bound,
    eigenvalue_caps,
    permutation_bound,
    series_bound,
    spectral_bound,
    truncated_bound,
    upper_bounds,
)
from permmix.bounds.worst import WorstCase, worst_case

__all__ = [
    "Capacity",
    "Partition",
    "WorstCase",
    "capacity",
    "covering_bound",
    "diagonal_bound",
    "diameter_bound",
    "eigenvalue_bound",
    "eigenvalue_caps",
    "partition_diameter",
    "permutation_bound",
    "product_bound",
    "rates",
    "second_eigenvalue_bound",
    "series_bound",
    "spectral_bound",
    "truncated_bound",
    "upper_bounds",
    "worst_case",
]
