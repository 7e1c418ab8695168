"""A mixture's observations as histograms over its channel's nodes, at a cost that does not grow with n."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from permmix.channel import Channel, Patch, log_normaliser
from permmix.matching import Matching
from permmix.matching.problem import TINY
from permmix.mixture import Mixture
from permmix.results import Floats, Ints

MAX_ENTRIES = 3 * 10**7  # nodes times atoms
_NEGLIGIBLE = 1e-8  # a node's share of an atom's mass, of the risk, and of one observation


@dataclass(frozen=True)
class Population:
    """A finite model in its own right: each atom's masses sum to 1, and the posterior follows from them."""

    log_masses: Floats  # nodes by atoms
    counts: Ints
    features: Floats  # atoms by coordinates: what the oracles estimate
    ordered: bool

    @classmethod
    def of(cls, mixture: Mixture) -> "Population":
        atoms, channel = mixture.distinct.atoms, mixture.channel(rough=True)
        if channel.nodes * len(atoms) > MAX_ENTRIES:
            raise ValueError(
                f"{len(atoms)} atoms this far apart need {channel.nodes} nodes, "
                f"past the regret gap's limit of {MAX_ENTRIES:g} atoms times nodes"
            )
        features = (atoms - atoms[len(atoms) // 2]).reshape(len(atoms), -1)
        whole = cls(channel.log_masses(), channel.counts, features, atoms.ndim == 1)
        risks = whole.risks.sum(axis=1)
        kept = (whole.masses @ channel.counts > _NEGLIGIBLE) | (risks > _NEGLIGIBLE * risks.sum())
        log_masses = whole.log_masses[kept]
        return cls(log_masses - log_normaliser(log_masses.T).T, channel.counts, features, whole.ordered)

    @cached_property
    def masses(self) -> Floats:
        return np.exp(self.log_masses)

    @cached_property
    def channel(self) -> Channel:
        base = self.log_masses.max(axis=1)
        return Channel(
            (Patch(np.arange(len(self.counts)), base, self.log_masses - base[:, None]),), self.counts
        )

    @cached_property
    def log_posterior(self) -> Floats:
        joint = self.log_masses + np.log(self.counts)
        return joint - log_normaliser(joint)

    @cached_property
    def expected(self) -> Matching:
        """The PI oracle's problem for the mean histogram, which needs no tilt."""
        posterior = np.exp(self.log_posterior)
        return Matching(
            np.where(posterior > TINY, posterior, 0), self.masses @ self.counts, self.counts, self.ordered
        )

    @cached_property
    def residuals(self) -> Floats:
        """θ_a less the separable estimate: coordinates by nodes by atoms."""
        beyond = self.features.T[:, None, :] - self.features[self.expected.anchors].T[:, :, None]
        return beyond - (np.exp(self.log_posterior) * beyond).sum(axis=2, keepdims=True)

    @cached_property
    def losses(self) -> Floats:
        """The separable oracle's squared error on an item of each atom at each node."""
        return (self.residuals**2).sum(axis=0)

    @cached_property
    def risks(self) -> Floats:
        """The same in expectation; they sum to the separable oracle's total risk."""
        return self.masses * self.counts * self.losses

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Histograms, draws by nodes, and each one's separable loss as a multiple of its mean.

        Every second draw is biased by that loss: one of its items is placed in proportion to `risks`.
        """
        risks = self.risks.ravel() / self.risks.sum()
        nodes, atoms = np.divmod(rng.choice(len(risks), size, p=risks), len(self.counts))
        planted = np.arange(size) % 2
        histograms, losses = np.zeros((size, len(self.masses)), np.int64), planted * self.losses[nodes, atoms]
        histograms[np.arange(size), nodes] = planted
        for a, (count, support) in enumerate(zip(self.counts, self._supports, strict=True)):
            masses = self.masses[support, a]
            items = rng.multinomial(count - planted * (atoms == a), masses / masses.sum())
            histograms[:, support] += items
            losses += items @ self.losses[support, a]
        return histograms, losses / self.risks.sum()

    @cached_property
    def _supports(self) -> list[Ints]:
        # Ascending, since the multinomial sampler gives its last category whatever rounding leaves over.
        orders = np.argsort(self.masses.T, axis=1)
        return [order[self.masses[order, a] * self.counts[a] > 1e-12] for a, order in enumerate(orders)]
