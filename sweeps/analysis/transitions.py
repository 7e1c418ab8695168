"""A family's regimes at each n, and how its second elbow moves with n."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sweeps.analysis import elbows
from sweeps.analysis.curves import Curve, curves
from sweeps.analysis.elbows import Elbow, Slope
from sweeps.analysis.groups import Group

# Heuristic: a curve that never reaches this share of the worst case over all n crosses 90% almost by chance.
_MIN_SHARE_FOR_FIT = 0.95


@dataclass(frozen=True)
class Regimes:
    """One curve's three slopes and the two elbows between them. Each is measured when first used."""

    curve: Curve

    @cached_property
    def _plateaus(self) -> tuple[Slope, Slope]:
        return elbows.plateaus(self.curve)

    @cached_property
    def slopes(self) -> tuple[Slope, Slope, Slope]:
        return *self._plateaus, elbows.third_slope(self.curve)

    @cached_property
    def first(self) -> Elbow:
        return elbows.first_elbow(self.curve, *self._plateaus)

    @cached_property
    def second(self) -> Elbow:
        return elbows.second_elbow(self.curve)

    def withheld(self) -> dict[str, str]:
        """The reason for each slope and elbow that the curve does not show, by what is missing."""
        reasons = {}
        if np.isnan(self.first.size):
            has_slopes = not np.isnan(self.slopes[0].value)
            missing = "first elbow" if has_slopes else "first slope, second slope or first elbow"
            reasons[missing] = elbows.why_no_first_elbow(self.curve)
        if np.isnan(self.second.size):
            reasons["second elbow or third slope"] = elbows.why_no_second_elbow(self.curve)
        elif np.isnan(self.slopes[2].value):
            reasons["third slope"] = elbows.WHY_NO_THIRD_SLOPE
        return reasons

    @property
    def scaled_elbows(self) -> tuple[Elbow, Elbow]:
        """Both elbows in the units of the size axis: as c if the sweep's sizes scale with n."""
        return self.first.divided_by(self.curve.size_factor), self.second.divided_by(self.curve.size_factor)

    @property
    def in_fit(self) -> bool:
        """Whether the second elbow is sharp enough to enter the fit against n."""
        reaches_limit = (self.curve.lower >= _MIN_SHARE_FOR_FIT * self.curve.any_n).any()
        return bool(self.second.size > 0 and reaches_limit)


@dataclass(frozen=True)
class Transitions:
    """One family's regimes at each n, and the fit second elbow ≈ scale · (log n)^exponent, in true sizes."""

    group: Group
    regimes: list[Regimes]
    exponent: Slope
    scale: float

    @classmethod
    def of(cls, group: Group) -> "Transitions":
        """Those of the worst case V*."""
        return cls.fit(group, [Regimes(curve) for curve in curves(group.table)])

    @classmethod
    def fit(cls, group: Group, regimes: list[Regimes]) -> "Transitions":
        fitted = [at_n for at_n in regimes if at_n.in_fit]
        ns = np.array([at_n.curve.n for at_n in fitted], dtype=float)
        sizes, lower, upper = np.array([at_n.second for at_n in fitted]).reshape(-1, 3).T
        exponent, scale = elbows.power_law(np.log(ns), sizes, np.log(upper / lower) / 2)
        return cls(group, regimes, exponent, scale)

    @property
    def curves(self) -> list[Curve]:
        return [at_n.curve for at_n in self.regimes]


def witness_steps(curve: Curve) -> dict[str, np.ndarray]:
    """Each pair of neighbouring sizes between which the witness gains atoms, as columns."""
    known = np.isfinite(curve.atoms)
    sizes, atoms = curve.sizes[known], curve.atoms[known].astype(np.int64)
    before = np.flatnonzero(np.diff(atoms) > 0)
    return {
        "n": np.full(len(before), curve.n),
        "size_lower": sizes[before],
        "size_upper": sizes[before + 1],
        "atoms_before": atoms[before],
        "atoms_after": atoms[before + 1],
    }
