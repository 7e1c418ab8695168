"""`experiment=paper`: each claim of arXiv:2509.12584 beside a measurement."""

from sweeps.experiments.paper.topics import summarise

__all__ = ["summarise"]
