"""A mixture's observations as histograms over its channel's nodes, at a cost that does not grow with n."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from permmix._matching import Matching
from permmix._matching.problem import EPS, TINY, beyond_anchors
from permmix._numerics.laplacian import resistances, strongest_tree
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch, log_normaliser
from permmix.decisions import windows
from permmix.mixture import Mixture

MAX_ENTRIES = 3 * 10**7  # nodes times atoms
_CHANNEL_ERROR = 1e-5  # relative
_DAMPING = 1.0  # crossings added to every cut for the control variates, to tame the rare ones
_LARGE_STAKE = 0.1
_NEGLIGIBLE = 1e-8  # a node's expected observations, and its share of the stakes


@dataclass(frozen=True)
class Population:
    """A finite model in its own right: each atom's masses sum to 1, and the posterior follows from them."""

    log_masses: Floats  # nodes by atoms
    counts: Ints
    features: Floats  # atoms by coordinates: what the oracles estimate
    ordered: bool
    core: slice  # the atoms whose part of the gap is wanted
    error: float = 0.0  # relative: what the channel measured, and what cutting a window may do

    @classmethod
    def of(cls, mixture: Mixture, core: slice) -> "Population":
        atoms, channel = mixture.distinct.atoms, mixture.channel(rough=True)
        if channel.nodes * len(atoms) > MAX_ENTRIES:
            raise ValueError(
                f"{len(atoms)} atoms this far apart need {channel.nodes} nodes, "
                f"past the regret gap's limit of {MAX_ENTRIES:g} atoms times nodes"
            )
        features = atoms.reshape(len(atoms), -1)
        whole = cls(channel.log_masses(), channel.counts, features, mixture.on_a_line, core)
        stakes = (whole.masses * whole.stakes.sum(axis=2)) @ channel.counts
        kept = (whole.masses @ channel.counts > _NEGLIGIBLE) | (stakes > _NEGLIGIBLE * stakes.sum())
        log_masses = whole.log_masses[kept]
        error = channel.error + windows.ERROR * (len(atoms[core]) < len(atoms))
        return replace(whole, log_masses=log_masses - log_normaliser(log_masses.T).T, error=error)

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
    def focus(self) -> Floats:
        """How much of each node's part of the gap falls to the core."""
        return self.expected.probs[:, self.core].sum(axis=1)

    @cached_property
    def damped_resistances(self) -> Floats:
        coupling = self.expected.coupling
        order, parent = strongest_tree(coupling)
        tree = np.zeros_like(coupling)
        tree[order[1:], parent[order[1:]]] = _DAMPING
        return resistances(coupling + tree + tree.T)[0]

    @cached_property
    def residuals(self) -> Floats:
        """θ_a less the separable estimate: coordinates by nodes by atoms."""
        beyond = np.array(list(beyond_anchors(self.features, self.expected.anchors)))
        return beyond - (np.exp(self.log_posterior) * beyond).sum(axis=2, keepdims=True)

    @cached_property
    def risk(self) -> float:
        """The separable oracle's total risk."""
        return float(self.focus @ (self.masses * (self.residuals**2).sum(axis=0)) @ self.counts)

    @cached_property
    def stakes(self) -> Floats:
        """Three guesses at the share of the gap owed to one item of each atom at each node.

        One is its loss if such confusions are rare, or 1/F of that if they happen F times. The second
        spreads that over the items that look the same, since the oracle cannot tell which it was. The
        third is how much it tells about the other items. A data set's total of each has mean 1.
        """
        h, posterior = self.counts, np.exp(self.log_posterior)
        losses = self._losses(np.minimum(self._apart, 1))
        seen = (posterior - h / h.sum()) / np.sqrt(h)
        usual = self.masses.T @ seen
        news = (seen**2).sum(axis=1, keepdims=True) - 2 * seen @ usual.T + (usual**2).sum(axis=1)
        news *= news > 1e-10 * (usual**2).sum(axis=1)  # the rest is rounding
        guesses = [part * self.focus[:, None] for part in (losses, losses / self._lookalikes, news)]
        means = [((self.masses * part) @ h).sum() for part in guesses]
        usable = [part / mean for part, mean in zip(guesses, means, strict=True) if mean > 1e-280]
        return np.stack(usable or [np.full_like(losses, 1 / h.sum())], axis=2)

    def forced_gap(self) -> float:
        """Roughly the gap from items that must have crossed a cut, as nothing else did. No tilt sees it."""
        losses = self._losses(np.exp(-1 / self._apart)) / self._lookalikes
        return float(self.focus @ (self.masses * losses) @ self.counts) * self._unit**2

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Ints, Floats, Floats]:
        """Histograms, draws by nodes; their importance weights; and their total stakes.

        Every second draw has one item planted in proportion to its stake, so that rare confusions show up.
        `size` must be even.
        """
        planted = np.arange(size) % 2
        # Evenly spaced marks, so that no plant with a stake above one draw's can be missed by bad luck.
        marks = (np.arange(size) // 2 + rng.random()) / (size // 2)
        plants = np.searchsorted(self._cumulative_stakes, marks * self._cumulative_stakes[-1])
        nodes, atoms = np.divmod(plants, len(self.counts))
        histograms = np.zeros((size, len(self.masses)), np.int64)
        histograms[np.arange(size), nodes] = planted
        stakes = planted[:, None] * self.stakes[nodes, atoms]
        for a, (count, support) in enumerate(zip(self.counts, self._supports, strict=True)):
            masses = self.masses[support, a]
            items = rng.multinomial(count - planted * (atoms == a), masses / masses.sum())
            histograms[:, support] += items
            stakes += items @ self.stakes[support, a]
        # Planting multiplies a data set's density by its total stake.
        return histograms, 2 / (1 + stakes.mean(axis=1)), stakes

    def blur(self, gap: float) -> float:
        """What the rough channel, and rounding in the two oracles, may do to a gap of this size."""
        rounding = 4 * EPS * self.risk**0.5
        return (_CHANNEL_ERROR + self.error) * abs(gap) + rounding * (rounding + abs(gap) ** 0.5)

    def unseen(self, draws: int) -> float:
        """The share of the gap that this many draws may have missed.

        Two items with large stakes at once may be too rare to show up. They weigh about a draw, or less.
        """
        shares, items = self._large_stakes
        return float((shares * np.minimum(1.5 / draws, items)).max())

    @property
    def draw_cost(self) -> float:
        return 30.0 * sum(map(len, self._supports))

    @cached_property
    def _apart(self) -> Floats:
        """1/F for two atoms with a cut between them that is crossed F times."""
        own = 1 / self.counts + 1 / self.counts[:, None]
        return np.maximum(resistances(self.expected.coupling + 1e-9)[0] - own, 1e-6 * own)

    @property
    def _lookalikes(self) -> Floats:
        return 1 + self.expected.repeats[:, None]

    @property
    def _unit(self) -> float:
        return float(np.ptp(self.features, axis=0).max())

    def _losses(self, shares: Floats) -> Floats:
        """The separable estimate's squared error by node and atom, counting these shares of each move."""
        moves = (self.features.T[:, :, None] - self.features.T[:, None, :]) / self._unit
        return ((np.exp(self.log_posterior) @ (moves * np.sqrt(shares))) ** 2).sum(axis=0)

    @cached_property
    def _cumulative_stakes(self) -> Floats:
        return np.cumsum(self.masses * self.counts * self.stakes.mean(axis=2))

    @cached_property
    def _large_stakes(self) -> tuple[Floats, Floats]:
        """For each guess, the share of the gap in items with large stakes, and how many of them to expect."""
        large = (self.masses * self.counts)[:, :, None] * (self.stakes > _LARGE_STAKE)
        return (large * self.stakes).sum(axis=(0, 1)), large.sum(axis=(0, 1))

    @cached_property
    def _supports(self) -> list[Ints]:
        # Ascending, since the multinomial sampler gives its last category whatever rounding leaves over.
        orders = np.argsort(self.masses.T, axis=1)
        return [order[self.masses[order, a] * self.counts[a] > 1e-12] for a, order in enumerate(orders)]
