"""Are the reported errors right? Each method against a better one, on seeded random mixtures.

    python -m benchmarks.calibration [chi2] [permanent] [oracle] [gap] [--cases 500] [--seed 0]

A ratio is the true error over the reported one. The targets: within 3 in 99% of cases, never past 10,
and for `sampled` and `asymptotic` results a median above 0.1.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import partial

import numpy as np

import permmix as pm
from benchmarks import inputs
from benchmarks.timing import header, row

Ratios = Iterator[tuple[str, float]]
Generator = np.random.Generator
EXACT = ("fourier", "glynn", "recursion")  # always run, since they supply the truth


def _ratios(solve: Callable[..., pm.Estimate], methods: list[str], done: Set[str]) -> Ratios:
    """Each method against the most accurate other one that is exact, both errors counted."""
    results = {}
    for method in [name for name in methods if name not in done or name in EXACT]:
        with suppress(ValueError):
            results[method] = solve(method=method)
    for method, result in results.items():
        others = [r for name, r in results.items() if name != method and r.kind == "exact"]
        if others and result.method != "blocks":
            truth = min(others, key=lambda r: np.linalg.norm(r.error))
            reported = np.linalg.norm(result.error) + np.linalg.norm(truth.error)
            # Where an approximation is as good as the exact value, there is nothing to compare it with.
            if result.kind == "exact" or reported > 30 * np.linalg.norm(truth.error):
                yield f"{method} ({result.kind})", np.linalg.norm(result.value - truth.value) / reported
                if np.ndim(result.value):
                    entries = np.abs(result.value - truth.value) / (result.error + truth.error + 1e-300)
                    yield f"{method}, worst entry", entries.max()


def _affordable(mixture: pm.Mixture) -> list[str]:
    states = np.prod(np.sort(mixture.counts + 1.0)[:-1])
    banded = mixture.n < 200 and np.ptp(mixture.family.to_natural(mixture.atoms)) > mixture.n
    return (
        ["sampling"] * (mixture.n <= 3000)
        + ["fourier"] * (len(mixture.atoms) <= 5)
        + ["recursion"] * bool(states * mixture.n < 2e6 or banded)
    )


def chi2(rng: Generator, done: Set[str] = frozenset()) -> Ratios:
    kinds = [inputs.few_atoms, partial(inputs.few_atoms, most=5, largest=1e4), inputs.small, inputs.sparse]
    mixture = [*kinds, partial(inputs.crossed_once, most=20)][rng.integers(5)](rng)
    methods = [
        "series",
        "chain",
        "saddle",
        "coarse",
        *_affordable(mixture),
        *["glynn"] * (mixture.n <= 20),
    ]
    yield from _ratios(partial(pm.log1p_chi2, mixture, rtol=3e-3, atol=1e-3, rng=rng), methods, done)


def permanent(rng: Generator, done: Set[str] = frozenset()) -> Ratios:
    n = int(rng.integers(4, 21))
    matrix = np.exp(rng.normal(0, inputs.log_uniform(rng, 0.1, 5), (n, n)))
    matrix *= (rng.random((n, n)) > rng.choice([0, 0.3, 0.6])) | np.eye(n, dtype=bool)
    methods = ["glynn", "saddle", "sampling", "coarse", *["recursion"] * (n <= 16)]
    yield from _ratios(partial(pm.log_permanent, matrix, rtol=1e-2, rng=rng), methods, done)


def oracle(rng: Generator, done: Set[str] = frozenset()) -> Ratios:
    kinds = [
        partial(inputs.few_atoms, largest=300),
        partial(inputs.small, n=14),
        partial(inputs.sparse, most=25),
    ]
    mixture = kinds[rng.integers(3)](rng)
    solve = partial(pm.pi_oracle, mixture, inputs.observe(mixture, rng), rtol=0.2, atol=1e-2, rng=rng)
    yield from _ratios(solve, ["saddle", "coarse", *_affordable(mixture)], done)


def gap(rng: Generator, done: Set[str] = frozenset()) -> Ratios:
    """No exact value exists in general, so the truth is a run with 16 times the draws or more."""
    mixture = inputs.few_atoms(rng, most=3, largest=2 + 1e6 ** (rng.random() ** 2))
    for method in sorted({"sampling", "limit"} - done):
        try:
            result = pm.regret_gap(mixture, method=method, rtol=0.05, rng=rng)
        except ValueError:
            continue
        if (relative := result.error / max(result.value, 1e-300)) > 8e-3:
            truth = pm.regret_gap(mixture, method="sampling", rtol=relative / 4, rng=rng)
            ratio = abs(result.value - truth.value) / np.hypot(result.error, truth.error)
            yield f"{result.method} ({result.kind})", ratio


def collect(quantity: Callable[..., Ratios], cases: int, seed: int) -> dict[str, np.ndarray]:
    """Ratios by method and kind, from mixtures until each method has had `cases`, or 30 times as many ran."""
    found, tried = defaultdict(list), Counter()
    for case in range(30 * cases):
        done = {method for method, count in tried.items() if count >= cases}
        for label, ratio in quantity(np.random.default_rng([seed, case]), done):
            found[label].append(ratio)
            tried[label.split()[0].strip(",")] += "(" in label
        if case >= cases and min(tried.values()) >= cases:
            break
    return {label: np.array(found[label]) for label in sorted(found)}


def main() -> None:
    quantities = {quantity.__name__: quantity for quantity in (chi2, permanent, oracle, gap)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quantities", nargs="*", default=list(quantities))
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    header("Quantity", "Method", "Cases", "Within 3", "Largest ratio", "Median ratio")
    for name in args.quantities:
        for label, r in collect(quantities[name], args.cases, args.seed).items():
            row(name, label, len(r), f"{np.mean(r <= 3):.1%}", f"{r.max():.2g}", f"{np.median(r):.2g}")


if __name__ == "__main__":
    main()
