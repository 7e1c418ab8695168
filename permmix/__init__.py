"""How far a permutation mixture is from the i.i.d. law with the same marginals, after arXiv:2509.12584.

Describe n parameters with a `Mixture`, and pass it to `spectrum`, `log1p_chi2` or `regret_gap`.
`worst_case` bounds the largest value over a set of laws, such as an `Interval`.
"""

from permmix import bounds, designs, estimators
from permmix._expansion import conductance, expansion
from permmix.bounds import WorstCase, capacity, log1p_chi2_bracket, partition_diameter, worst_case
from permmix.chi2 import log1p_chi2
from permmix.decisions import (
    Comparison,
    Regret,
    compare,
    pi_oracle,
    regret,
    regret_gap,
    regret_gap_bound,
    separable_oracle,
    separable_risk,
)
from permmix.distances import kl, tv
from permmix.families import Binomial, Categorical, Gaussian, GaussianScale, Poisson, ScipyFamily
from permmix.mixture import Mixture
from permmix.overlap import overlap_matrix
from permmix.pairwise import (
    chi2_divergence,
    kl_bound,
    kl_divergence,
    renyi_half,
    squared_hellinger,
    total_variation,
    tv_bound,
)
from permmix.permanent import log_permanent
from permmix.results import Bracket, Estimate
from permmix.sampled_quadrature import exact_or_sampled, exact_or_sampled_spectrum, sampled
from permmix.spaces import Ball, Finite, Interval, Simplex
from permmix.spectra import Spectrum, spectrum
from permmix.worst_regret import WorstRegretGap, worst_regret_gap

__version__ = "0.2.0"

__all__ = [
    "Ball",
    "Binomial",
    "Bracket",
    "Categorical",
    "Comparison",
    "Estimate",
    "Finite",
    "Gaussian",
    "GaussianScale",
    "Interval",
    "Mixture",
    "Poisson",
    "Regret",
    "ScipyFamily",
    "Simplex",
    "Spectrum",
    "WorstCase",
    "WorstRegretGap",
    "bounds",
    "capacity",
    "chi2_divergence",
    "compare",
    "conductance",
    "designs",
    "estimators",
    "exact_or_sampled",
    "exact_or_sampled_spectrum",
    "expansion",
    "kl",
    "kl_bound",
    "kl_divergence",
    "log1p_chi2",
    "log1p_chi2_bracket",
    "log_permanent",
    "overlap_matrix",
    "partition_diameter",
    "pi_oracle",
    "regret",
    "regret_gap",
    "regret_gap_bound",
    "renyi_half",
    "sampled",
    "separable_oracle",
    "separable_risk",
    "spectrum",
    "squared_hellinger",
    "total_variation",
    "tv",
    "tv_bound",
    "worst_case",
    "worst_regret_gap",
]
