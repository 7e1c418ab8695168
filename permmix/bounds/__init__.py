"""Bounds on log(1 + χ²) over a whole class of laws. "Step k" in this package is a step of docs/proofs.md."""

from permmix.bounds import rates
from permmix.bounds._capacity import Capacity, capacity
from permmix.bounds._mixture_bracket import log1p_chi2_bracket
from permmix.bounds._worst_case import WorstCase, worst_case
from permmix.bounds.cells import Partition
from permmix.bounds.mixture_bounds import (
    diagonal_bound,
    eigenvalue_bound,
    product_bound,
    second_eigenvalue_bound,
)
from permmix.bounds.partitions import partition_diameter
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
    "log1p_chi2_bracket",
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
