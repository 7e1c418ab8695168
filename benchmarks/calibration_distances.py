"""Are the errors of KL, TV and grouping right? Each against its definition, or against no grouping.

    python -m benchmarks.calibration_distances [categories] [rare] [few_items] … [--cases 200] [--seed 0]

A ratio is the true error over the reported one. Where the truth has an error, both are counted.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

import permmix as pm
from benchmarks import distance_truths, inputs, structured
from benchmarks.calibration import print_table
from benchmarks.inputs import log_uniform
from permmix._grouping import group

Ratios = Iterator[tuple[str, float]]
Generator = np.random.Generator


def _ratios(mixture: pm.Mixture, truths: distance_truths.Truths, rng: Generator) -> Ratios:
    """The default method, and the limit wherever it answers."""
    for name, (truth, error) in truths.items():
        results = [getattr(pm, name)(mixture, rng=rng)]
        if results[0].method != "limit":
            with suppress(ValueError):
                results.append(getattr(pm, name)(mixture, method="limit"))
        for result in results:
            yield f"{name}, {result.method}", abs(result.value - truth) / np.hypot(result.error, error)


def categories(rng: Generator) -> Ratios:
    """Up to 24 atoms on up to four categories, often with zeros."""
    mixture = inputs.categorical(rng)
    yield from _ratios(mixture, distance_truths.summed(mixture.atoms, mixture.counts), rng)


def coins(rng: Generator) -> Ratios:
    """Bernoulli laws with even or uneven counts, from nearly equal ones to ones that are hardly confused."""
    k, top = rng.integers(2, 7), log_uniform(rng, 2, 600)
    counts = np.ceil(log_uniform(rng, 0.5, top, k) if rng.random() < 0.4 else top * rng.uniform(0.2, 1, k))
    p = 1 / (1 + np.exp(rng.normal(0, 1.5) + log_uniform(rng, 1e-3, 10) * rng.normal(size=k)))
    truths = distance_truths.summed(np.column_stack([1 - p, p]), counts.astype(int))
    yield from _ratios(pm.Mixture(pm.Binomial(1), p, counts), truths, rng)


def rare(rng: Generator) -> Ratios:
    """One common category and two rare ones, so that the distance comes from pairs of rare observations."""
    k = rng.integers(2, 6)
    seldom = log_uniform(rng, 1e-7, 0.1) * log_uniform(rng, 0.03, 1, (k, 2)) * (rng.random((k, 2)) < 0.7)
    seldom[0, 0] += 1e-7
    masses, counts = np.column_stack([1 - seldom.sum(axis=1), seldom]), rng.integers(1, 12, k)
    yield from _ratios(
        pm.Mixture(pm.Categorical(), masses, counts), distance_truths.summed(masses, counts), rng
    )


def erasure(rng: Generator) -> Ratios:
    """Up to 64 atoms with one item each, whose overlap matrix has n − 1 equal eigenvalues."""
    n, shown = int(log_uniform(rng, 3, 65)), log_uniform(rng, 1e-3, 1)
    yield from _ratios(structured.erasure(n, 1, shown).mixture, distance_truths.erasure(n, shown), rng)


def few_items(rng: Generator) -> Ratios:
    """Up to six items: normal means on a line or in a plane, Poisson rates, or normal variances."""
    mixture = inputs.planar(rng, 5) if rng.random() < 0.15 else inputs.small(rng, 6)
    if mixture.atoms.ndim == 1 and (rng.random() < 0.2 or np.ptp(mixture.atoms) + mixture.atoms.min() < 1):
        family = pm.GaussianScale()  # also in place of tiny rates, whose rare events the truth would miss
        positions = np.minimum(mixture.family.to_natural(mixture.atoms), 30)
        mixture = pm.Mixture(family, family.from_natural(positions), mixture.counts)
    if len(mixture.distinct.atoms) > 1:
        yield from _ratios(mixture, distance_truths.permuted(mixture.distinct, rng, 3e6), rng)


def outlier(rng: Generator) -> Ratios:
    """One item apart from hundreds, where few observations make TV and they are drawn on nodes."""
    n = int(log_uniform(rng, 130, 300))
    mixture = inputs.placed(rng, np.array([0, rng.uniform(2, 7)]), np.array([n - 1, 1]))
    yield from _ratios(mixture, distance_truths.one_outlier(mixture, rng, 4e6), rng)


def limits(rng: Generator) -> Ratios:
    """The limit alone, on two or three categories with counts at which it starts to answer."""
    k, m = rng.integers(2, 9), rng.integers(2, 4)
    masses = rng.dirichlet(np.full(m, log_uniform(rng, 0.1, 10)), k)
    n = log_uniform(rng, 40, 2000 if m == 2 else 130)
    counts = np.ceil(n * rng.dirichlet(np.full(k, log_uniform(rng, 0.5, 10)))).astype(int)
    mixture = pm.Mixture(pm.Categorical(), masses, counts)
    with suppress(ValueError):
        results = {"kl": pm.kl(mixture, method="limit"), "tv": pm.tv(mixture, method="limit")}
        for name, (truth, _) in distance_truths.summed(masses, counts).items():
            yield f"{name}, limit", abs(results[name].value - truth) / results[name].error


def limits_sampled(rng: Generator) -> Ratios:
    """The limit against sampling, for normal and Poisson atoms, at the least counts for which it answers."""
    k = rng.integers(2, 9)
    shape = inputs.placed(rng, np.cumsum(rng.exponential(log_uniform(rng, 0.3, 4), k)), np.ones(k))
    weights = log_uniform(rng, 1, log_uniform(rng, 1.1, 1e3), k)
    for scale in 1.5 ** np.arange(40):
        mixture = pm.Mixture(shape.family, shape.atoms, np.ceil(scale * weights))
        with suppress(ValueError):
            limits = {distance: distance(mixture, method="limit") for distance in (pm.kl, pm.tv)}
            for distance, limit in limits.items():
                truth = distance(mixture, method="sampling", rtol=0.01, rng=rng)
                ratio = abs(limit.value - truth.value) / np.hypot(limit.error, truth.error)
                yield f"{distance.__name__}, limit", ratio
            return


def large_counts(rng: Generator) -> Ratios:
    """Up to 10¹² items. Where the default needs no sampling, it checks the simulation."""
    mixture = inputs.few_atoms(rng)
    for distance in (pm.kl, pm.tv):
        default = distance(mixture, rng=rng)
        if default.kind != "sampled":
            sampled = distance(mixture, method="sampling", rng=rng)
            ratio = abs(sampled.value - default.value) / np.hypot(sampled.error, default.error)
            yield f"{distance.__name__}, sampling", ratio


def many_atoms(rng: Generator, k: int = 450) -> np.ndarray:
    """Positions on the natural scale: light or heavy tails, clusters, outliers, or a very narrow range."""
    shapes = [
        rng.normal(0, log_uniform(rng, 0.01, 3), k),
        rng.standard_t(rng.uniform(1.5, 4), k),
        rng.uniform(0, log_uniform(rng, 0.1, 20), k),
        rng.lognormal(-1, rng.uniform(0.3, 1.2), k),
        rng.normal(0, log_uniform(rng, 0.02, 1), k) + rng.uniform(2, 9) * rng.integers(3, size=k),
        np.append(rng.normal(0, log_uniform(rng, 0.02, 2), k - 5), rng.exponential(8, 5)),
    ]
    return shapes[rng.integers(len(shapes))]


def grouped_limits(rng: Generator) -> Ratios:
    """Grouping's own error: at such large counts, the limits with and without it differ by nothing else."""
    positions = many_atoms(rng)
    mixture = inputs.placed(rng, positions, np.full(len(positions), 1e10))
    if grouping := group(mixture, rng.choice([0.02, 1e-3]), for_gap=True):
        with suppress(ValueError):  # A cut that is never crossed leaves no limit.
            for quantity in (pm.kl, pm.tv, pm.regret_gap):
                whole, grouped = (quantity(m, method="limit").value for m in (mixture, grouping.mixture))
                yield quantity.__name__, abs(grouped / whole - 1) / grouping.error


def grouped_chi2(rng: Generator) -> Ratios:
    """χ² of n distinct atoms. Naming a method turns grouping off."""
    positions = many_atoms(rng)
    mixture = inputs.placed(rng, positions, np.ones(len(positions)))
    grouped = pm.log1p_chi2(mixture, rtol=rng.choice([0.02, 1e-3]), rng=rng)
    if grouped.method.startswith("grouped"):
        whole = pm.log1p_chi2(mixture, method="coarse", rtol=5e-4, rng=rng)
        yield "log1p_chi2", abs(grouped.value - whole.value) / np.hypot(grouped.error, whole.error)


def grouped_sampled(rng: Generator) -> Ratios:
    """KL and TV of n distinct atoms, with grouping and without."""
    positions = many_atoms(rng)
    mixture = inputs.placed(rng, positions, np.ones(len(positions)))
    for distance in (pm.kl, pm.tv):
        grouped = distance(mixture, rng=rng)
        whole = distance(mixture, method="sampling", rtol=0.03, rng=rng)
        yield distance.__name__, abs(grouped.value - whole.value) / np.hypot(grouped.error, whole.error)


QUANTITIES = [categories, coins, rare, erasure, few_items, outlier, limits, limits_sampled, large_counts]
QUANTITIES += [grouped_limits, grouped_chi2, grouped_sampled]


def collect(quantity: Callable[[Generator], Ratios], cases: int, seed: int) -> dict[str, np.ndarray]:
    found = defaultdict(list)
    for case in range(cases):
        for label, ratio in quantity(np.random.default_rng([seed, case])):
            found[label].append(ratio)
    return {label: np.array(found[label]) for label in sorted(found)}


if __name__ == "__main__":
    print_table(__doc__, QUANTITIES, collect, cases=200)
