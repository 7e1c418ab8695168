"""Ways to place n parameters. A design's fields are its settings."""

from permmix.designs.base import Design
from permmix.designs.in_class import Clusters, Fixed, Random, Signals, Sparse, TwoPoint, Uniform, Worst
from permmix.designs.tails import Assouad, Bounded, Moment, SubExponential, SubGaussian, WeakLp

DESIGNS: dict[str, type[Design]] = {
    "two_point": TwoPoint,
    "uniform": Uniform,
    "clusters": Clusters,
    "sparse": Sparse,
    "signals": Signals,
    "random": Random,
    "worst": Worst,
    "bounded": Bounded,
    "subgaussian": SubGaussian,
    "weak_lp": WeakLp,
    "assouad": Assouad,
    "subexponential": SubExponential,
    "moment": Moment,
}

__all__ = [
    "DESIGNS",
    "Assouad",
    "Bounded",
    "Clusters",
    "Design",
    "Fixed",
    "Moment",
    "Random",
    "Signals",
    "Sparse",
    "SubExponential",
    "SubGaussian",
    "TwoPoint",
    "Uniform",
    "WeakLp",
    "Worst",
]
