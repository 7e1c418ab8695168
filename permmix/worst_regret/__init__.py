"""The largest regret gap over all mixtures from an interval. docs/worst-regret.md explains the methods."""

from permmix.worst_regret._worst_gap import WorstRegretGap, worst_regret_gap

__all__ = ["WorstRegretGap", "worst_regret_gap"]
