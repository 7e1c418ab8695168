"""A user's own family, made of SciPy distributions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from permmix._numerics.checks import numbers_or_vectors, scalars
from permmix._numerics.laplacian import strongest_tree
from permmix._numerics.types import Floats, Ints
from permmix.channel import Channel, Patch
from permmix.families._quadrature.adaptive import Integrands, Rule, rule_for
from permmix.families._quadrature.integrands import LOG_INTEGRANDS, renyi_from
from permmix.families._scipy_laws import Law, log_densities
from permmix.families.base import Divergence, Family
from permmix.flows import log_flows


@dataclass(frozen=True)
class ScipyFamily(Family):
    """`make(theta)` returns a univariate `scipy.stats` distribution, such as `stats.t(3, loc=theta)`.

    Atoms are numbers or vectors. The members must be all discrete or all continuous. Nothing else is
    assumed: their supports may move, and their likelihood ratios need not be monotone.
    """

    make: Callable[[Any], Any]
    divergence_method = "quadrature"

    def __post_init__(self) -> None:
        if not callable(self.make):
            raise TypeError(
                f"make must be a function from θ to a scipy.stats distribution, not {self.make!r}"
            )

    def laws(self, atoms: Floats) -> list[Law]:
        laws = [_law(self.make, atom if atoms.ndim == 1 else tuple(atom)) for atom in atoms.tolist()]
        if len({law.discrete for law in laws}) > 1:
            raise ValueError("a family's members must be all discrete or all continuous")
        return laws

    def check_atoms(self, atoms: ArrayLike) -> Floats:
        thetas = numbers_or_vectors(atoms, "atoms")
        self.laws(np.unique(thetas, axis=0))
        return thetas

    def check_observations(self, x: ArrayLike) -> Floats:
        return scalars(x, "observations")

    def to_natural(self, theta: ArrayLike) -> Floats:
        """No better scale is known than θ's own."""
        return np.asarray(theta, dtype=float)

    from_natural = to_natural

    def log_ratios(self, atoms: Floats, x: Floats) -> Floats:
        return log_densities(self.laws(atoms), x)

    def sample(self, thetas: Floats, rng: np.random.Generator) -> Floats:
        atoms, labels, counts = np.unique(thetas, axis=0, return_inverse=True, return_counts=True)
        x = np.empty(len(thetas))
        draws = [law.sample(count, rng) for law, count in zip(self.laws(atoms), counts, strict=True)]
        x[np.argsort(labels.ravel(), kind="stable")] = np.concatenate(draws)
        return x

    def renyi(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """For scalar θ, by one quadrature for each pair."""
        return np.vectorize(lambda *pair: self.divergence("renyi", np.array(pair, float))[0], [float])(
            first, second
        )

    def pairwise_renyi(self, atoms: Floats) -> Floats:
        return scipy.spatial.distance.squareform(
            [self.divergence("renyi", np.array(pair))[0] for pair in combinations(atoms, 2)]
        )

    def divergence(self, name: Divergence, pair: Floats) -> tuple[float, float]:
        laws = self.laws(pair)
        if name == "renyi":
            shared, blur = _log_integral(laws, Integrands(lambda logs: logs.mean(-1, keepdims=True), True))
            lost, error = self.divergence("hellinger", pair) if shared > -0.5 else (2.0, blur)
            return float(renyi_from(lost, shared)), 2 * error
        if not (bounded := name in ("tv", "hellinger")) and _escapes(*laws):
            return np.inf, 0.0
        integrand = LOG_INTEGRANDS[name]
        total, error = _log_integral(
            laws, Integrands(lambda logs: integrand(logs[..., :1], logs[..., 1:]), False, 1e-4, bounded)
        )
        if total > 709:
            return np.inf, 0.0
        return float(np.exp(total)), error * max(float(np.exp(total)), 1e-4) + 1e-15

    def channel(self, atoms: Floats, counts: Ints, rough: bool = False) -> Channel:
        laws = self.laws(atoms)
        # In this order every cluster is a run, so the flows across its cuts include every weak link.
        marks = np.unique([law.landmarks for law in laws])
        x = np.union1d(marks, marks[:-1] / 2 + marks[1:] / 2)
        pilot = _table(Rule(x, np.zeros(len(x)), log_densities(laws, x), 0.0), counts)
        order = strongest_tree(log_flows(pilot))[0]
        rule = rule_for(laws, Integrands(partial(_log_cuts, order, np.log(counts)), True), rough)
        channel = _table(rule, counts)
        flows = log_flows(channel)
        order, parent = strongest_tree(flows)
        if flows[order[1:], parent[order[1:]]].min(initial=0) < -680 and _underflows(laws, rule):
            raise ValueError("members this far apart overlap only where their log-density underflows to -inf")
        return Channel(channel.patches, counts, rule.error, flows)


@lru_cache(maxsize=4096)
def _law(make: Callable[[Any], Any], theta: float | tuple[float, ...]) -> Law:
    law = Law(make(np.array(theta) if isinstance(theta, tuple) else theta))
    try:
        with np.errstate(all="ignore"):
            shape = law.support.shape
    except (AttributeError, TypeError):
        shape = ()
    if shape != (2,):
        raise TypeError(
            f"make({theta}) must return one univariate scipy.stats distribution with its parameters set, "
            f"not {law.source!r}"
        )
    if np.isnan(law.support).any():
        raise ValueError(
            f"θ = {theta} is outside the family: SciPy rejects the parameters that make gives it"
        )
    return law


def _table(rule: Rule, counts: Ints) -> Channel:
    top = rule.logs.max(axis=1)
    kept = top > -np.inf
    patch = Patch(np.arange(len(counts)), (top + rule.log_weights)[kept], rule.logs[kept] - top[kept, None])
    return Channel((patch,), counts)


def _log_cuts(order: Ints, log_counts: Floats, logs: Floats) -> Floats:
    """The log-density of the flow between the first j atoms in `order` and the rest, for each j."""
    joint = (logs + log_counts)[..., order]
    before = np.logaddexp.accumulate(joint, axis=-1)
    after = np.logaddexp.accumulate(joint[..., ::-1], axis=-1)[..., ::-1]
    return before[..., :-1] + after[..., 1:] - before[..., -1:]


def _log_integral(laws: list[Law], integrand: Integrands) -> tuple[float, float]:
    rule = rule_for(laws, integrand)
    with np.errstate(all="ignore"):
        values = integrand.logs(rule.logs)[:, 0] + rule.log_weights
    total = float(logsumexp(np.where(np.isnan(values), -np.inf, values)))
    if not -680 < total < np.inf and (integrand.increasing or total > 0) and _underflows(laws, rule):
        raise ValueError("the divergence rests on values at which a log-density underflows to -inf")
    return total, rule.error


def _escapes(first: Law, second: Law) -> bool:
    """Whether the first law has mass where the second has none."""
    rule = rule_for([first, second], Integrands(lambda logs: logs, False))
    bare = (rule.logs[:, 0] > -np.inf) & (rule.logs[:, 1] == -np.inf)
    if _fades(second, rule.x, rule.logs[:, 1]):
        bare &= (rule.x < second.support[0]) | (rule.x > second.support[1])
    return bool(bare.any())


def _underflows(laws: list[Law], rule: Rule) -> bool:
    return any(_fades(law, rule.x, logs) for law, logs in zip(laws, rule.logs.T, strict=True))


def _fades(law: Law, x: Floats, logs: Floats) -> bool:
    """Whether the log-density drops to −inf inside the support by underflow, as `log(pdf)` does."""
    zero = logs == -np.inf
    endless = not law.discrete and np.isinf(law.support).any()
    inside = (law.support[0] < x) & (x < law.support[1])
    return bool((zero & inside).any() and (endless or logs[~zero].min() < -100))
