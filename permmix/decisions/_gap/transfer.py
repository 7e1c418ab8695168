"""From the KL divergence of a less noisy mixture to an upper bound on the regret gap.

Each item gets a second observation, which is c times as informative as its first. The two together amount to
one observation from a less noisy mixture. "Step k" is a step of the proof in docs/worst-regret-proof.md,
whose symbols these are. Normal means are measured in units of σ.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import erfc

from permmix._numerics.types import Floats, Ints
from permmix.bounds.rounding import round_up
from permmix.families import Family, Gaussian, Poisson

# Search heuristics: every choice gives a bound.
_CLIPPING_LEVELS = np.geomspace(0.5, 60, 200)  # ℓ
_NARROW = 2.0  # c is 1 up to this half-length, in standard deviations of the noise,
_WIDE_STRENGTH = 0.25  # and this beyond it
_THRESHOLDS = 40  # values of τ in step 6


@dataclass(frozen=True)
class Transfer:
    """The bound for normal means or Poisson rates in [low, high], where low < high."""

    family: Gaussian | Poisson
    low: float
    high: float

    @classmethod
    def of(cls, family: Family, low: float, high: float) -> "Transfer | None":
        """The bound for this family, or None if it has no proof."""
        return cls(family, low, high) if type(family) is Gaussian or type(family) is Poisson else None

    def less_noisy(self, atoms: Floats) -> Floats:
        """The atoms of the less noisy mixture."""
        if isinstance(self.family, Poisson):
            return (1 + self._strength) * atoms
        return math.sqrt(1 + self._strength) * (atoms - (self.low + self.high) / 2)

    def bound(self, kl: float, n: int) -> float:
        """Bound the gap of any n items whose less noisy mixture has at most this KL divergence."""
        half, noise = self._half_length, self._noise_variance
        linear_risk = n * half**2 * noise / (half**2 + noise)  # step 5
        unclipped = 2 * float(self._variance_factor(np.array(half))) * kl  # step 3, with R = 0
        return round_up(self._unit**2 * min(linear_risk, unclipped, self._clipped(kl, n)))

    def heavy_tail_bound(self, kl: float, atoms: Floats, counts: Ints) -> float:
        """Step 6: a bound for one mixture of Poisson rates, in which a few large rates count for little."""
        if not isinstance(self.family, Poisson):
            return math.inf
        c = self._strength
        variances, counts = c * (1 + c) * atoms[atoms > 1e-290], counts[atoms > 1e-290]
        roots = []
        for threshold in np.geomspace(1, 10 * math.sqrt(self.high) + 40, _THRESHOLDS):
            s = np.log1p(threshold / variances)
            chernoff = 8 / s**2 * np.exp(threshold - (variances + threshold) * s - 2)
            # The rates that were left out above add at most 10¹³ · 2 · 10⁻²⁹⁰.
            remainder = counts @ np.minimum(variances, chernoff) + 1e-276
            roots.append(threshold * math.sqrt(2 * kl) + math.sqrt(remainder))
        return round_up((min(roots) / c) ** 2)

    def _clipped(self, kl: float, n: int) -> float:
        """Steps 3 and 4, at the best clipping level."""
        levels = _CLIPPING_LEVELS
        if isinstance(self.family, Poisson):
            root, reach = math.sqrt(self.high), np.minimum(np.sqrt(2 * levels), math.sqrt(self.high))
            radii, scales, tails = reach * (root - reach / 2), root * np.sqrt(2 / levels), 2 * np.exp(-levels)
        else:
            radii, scales, tails = np.sqrt(2 * levels), 1 / np.sqrt(2 * levels), erfc(np.sqrt(levels))
        factors = self._variance_factor(radii)
        tilts = 2 * radii / factors
        valid = tilts * scales < 1
        radii, scales, tails, factors, tilts = (a[valid] for a in (radii, scales, tails, factors, tilts))
        excess = tails * tilts * scales * (1 + np.exp(2 * tilts * radii) / (1 - tilts * scales))
        roots = np.sqrt(2 * factors * (kl + n * excess)) + scales * np.sqrt(2 * n * tails)
        return float(roots.min(initial=math.inf)) ** 2

    def _variance_factor(self, radii: Floats) -> Floats:
        """A of step 3, for each T."""
        c = self._strength
        if isinstance(self.family, Gaussian):
            return radii**2 + 1 / c
        # The larger root of (A − T²)(cA − 2T) = hA, with its discriminant as a sum of positive terms.
        a, b, h = c * radii**2, 2 * radii, self.high
        return (a + b + h + np.hypot(a - b, math.sqrt(h) * np.sqrt(h + 2 * (a + b)))) / (2 * c)

    @property
    def _strength(self) -> float:
        """c. It does not depend on n, so that the bounds at all n share one less noisy class."""
        return 1.0 if self._half_length <= _NARROW * math.sqrt(self._noise_variance) else _WIDE_STRENGTH

    @property
    def _unit(self) -> float:
        return self.family.sigma if isinstance(self.family, Gaussian) else 1.0

    @property
    def _half_length(self) -> float:
        return (self.high - self.low) / 2 / self._unit

    @property
    def _noise_variance(self) -> float:
        """The largest variance of an observation."""
        return 1.0 if isinstance(self.family, Gaussian) else self.high
