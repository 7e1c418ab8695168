"""Data sets drawn from Pₙ or Qₙ, each reduced to the separable posteriors of its observations.

A small data set is drawn from the family itself. A large one is a histogram over the quadrature nodes, which
costs the same at any n. Where rare observations make the distance, histograms are used at any n, since
only there can an observation be forced to be rare.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.channel import log_normaliser
from permmix.distances._model import Model
from permmix.families import Categorical
from permmix.sampled_quadrature import MixtureOnNodes

_MAX_REAL_N = 128  # cost model: up to here a real data set has about as few rows as a histogram
# Heuristics. An observation's information is its score's squared length. These are multiples of a mean data
# set's, past which an observation is rare or influential, and the share of all information that then matters.
_RARE, _RARE_SHARE = 10.0, 0.02
_INFLUENTIAL, _INFLUENTIAL_SHARE = 0.3, 0.1
# Error allowance. TV's integrand has a kink, which a quadrature rule resolves only where many items smooth
# it. This is the relative error if every node holds few; benchmarks/calibration_distances.py tests it.
_KINK_ERROR = 0.008
_MOST_FORCED = 2  # Pₙ and Qₙ have the same marginals, so they first differ on pairs of observations.


class DataSet(NamedTuple):
    log_posterior: Floats  # distinct observations by atoms
    repeats: Ints  # of each row
    scores: Floats  # of each row
    total_scores: Floats  # their sum over the observations
    from_iid: bool  # whether it was drawn from Qₙ
    forced: int = 0  # how many of its observations were forced

    @property
    def information(self) -> Floats:
        """The squared length of each row's score."""
        return (self.scores**2).sum(axis=1)


class Sampler:
    """Draws from Pₙ, and from Qₙ with importance sampling.

    Attributes
    ----------
    rare, few_matter : bool
        Whether the distance may come from observations that most data sets lack, or have few of.
    real : bool
        Whether observations come from the family, rather than from the quadrature nodes.
    """

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self._model, self._rng = model, rng
        self._forced_probs = model.marginal * model.node_information / model.trace
        information = model.node_information / (model.n * model.trace)
        self.rare = bool(self._forced_probs[information > _RARE].sum() > _RARE_SHARE)
        self.few_matter = (
            self.rare or self._forced_probs[information > _INFLUENTIAL].sum() > _INFLUENTIAL_SHARE
        )
        # Where the nodes are the observations, histograms are exact.
        self._exact_nodes = isinstance(model.mixture.family, Categorical) or isinstance(
            model.mixture, MixtureOnNodes
        )
        self.real = model.n <= _MAX_REAL_N and not self._exact_nodes and not self.rare

    @property
    def kink_error(self) -> float:
        """The relative error in TV from putting the observations on nodes."""
        if self.real or self._exact_nodes:
            return 0.0
        return _KINK_ERROR * float(self._forced_probs @ (1 / (1 + self._model.nodes.expected.repeats)))

    def from_permutation_mixture(self, size: int) -> Iterator[DataSet]:
        """Draw from Pₙ."""
        nodes = self._model.nodes
        if self.real:
            return (self._observe(nodes.counts, False) for _ in range(size))
        histograms = nodes.draw(2 * size, self._rng)[0][::2]  # those with no forced item
        return (self._on_nodes(histogram, False) for histogram in histograms)

    def from_iid(self, size: int) -> Iterator[DataSet]:
        """Draw from Qₙ. On nodes, 0, 1 or 2 observations are forced: drawn in proportion to information."""
        model, rng = self._model, self._rng
        # By rising mass, since the multinomial sampler gives its last category what rounding leaves over.
        order = np.argsort(model.marginal)
        for draw in range(size):
            if self.real:
                yield self._observe(rng.multinomial(model.n, model.weights), True)
                continue
            forced = draw % (_MOST_FORCED + 1)
            histogram = np.empty(len(order), np.int64)
            histogram[order] = rng.multinomial(model.n - forced, model.marginal[order])
            np.add.at(histogram, rng.choice(len(order), forced, p=self._forced_probs), 1)
            yield self._on_nodes(histogram, True)._replace(forced=forced)

    def iid_density(self, data: DataSet) -> float:
        """The density of `from_iid`'s draws with respect to Qₙ."""
        if self.real:
            return 1.0
        n, shares = self._model.n, data.information / self._model.trace
        sums = data.repeats * shares
        # Over ordered pairs of observations, in two different rows and then in one. No term is negative.
        pairs = 2 * sums[1:] @ np.cumsum(sums)[:-1] + sums @ (sums - shares)
        return float(1 + sums.sum() / n + pairs / n / (n - 1)) / (_MOST_FORCED + 1)

    def _observe(self, counts: Ints, from_iid: bool) -> DataSet:
        family, atoms = self._model.mixture.family, self._model.mixture.distinct.atoms
        observations = family.sample(np.repeat(atoms, counts, axis=0), self._rng)
        x, repeats = np.unique(observations, axis=0 if observations.ndim > 1 else None, return_counts=True)
        joint = family.log_ratios(atoms, x) + np.log(self._model.weights)
        log_posterior = joint - log_normaliser(joint)
        scores = self._model.scores(log_posterior)
        return DataSet(log_posterior, repeats, scores, repeats @ scores, from_iid)

    def _on_nodes(self, histogram: Ints, from_iid: bool) -> DataSet:
        model, occupied = self._model, np.flatnonzero(histogram)
        # The mean histogram's scores sum to 0. Subtracting it keeps terms of order n from cancelling.
        total_scores = (histogram - model.n * model.marginal) @ model.node_scores
        return DataSet(
            model.nodes.log_posterior[occupied],
            histogram[occupied],
            model.node_scores[occupied],
            total_scores,
            from_iid,
        )
