"""Time and reported error of χ², the PI oracle and the regret gap, on inputs drawn from a seed.

    python -m benchmarks.library [--seed 0] [--cases 20]

Each row gives the median and the longest time, and the largest error as a share of its tolerance.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

import permmix as pm
from benchmarks import inputs
from benchmarks.timing import header, row, timed

Generator = np.random.Generator
Outcome = tuple[float, float]  # seconds, and error over tolerance
HARD = (inputs.even, inputs.sparse, inputs.crossed_once, inputs.outliers, inputs.wild)


def exact_chi2(most: int, rng: Generator) -> Outcome:
    while len((mixture := inputs.few_atoms(rng, most)).atoms) < most:
        pass
    seconds, found = timed(partial(pm.log1p_chi2, mixture), 0.02)
    return seconds, found.error / 1e-9


def any_chi2(kind: Callable, rng: Generator) -> Outcome:
    seconds, found = timed(partial(pm.log1p_chi2, kind(rng, 1000), rng=rng))
    return seconds, found.error / (2e-3 * max(1, found.value))


def long_oracle(rng: Generator) -> Outcome:
    counts = 1 + rng.multinomial(10**6 - 3, rng.dirichlet(np.ones(3)))
    mixture = pm.Mixture(pm.Gaussian(), np.cumsum(rng.uniform(0, 8, 3)), counts)
    seconds, found = timed(partial(pm.pi_oracle, mixture, inputs.observe(mixture, rng)))
    return seconds, found.error.max() / (1e-8 * np.ptp(mixture.atoms))


def wide_oracle(rng: Generator) -> Outcome:
    spread = inputs.log_uniform(rng, 0.1, 500)
    positions = (
        spread * [rng.uniform(-1, 1, 1000), rng.normal(size=1000), rng.standard_t(3, 1000)][rng.integers(3)]
    )
    mixture = inputs.placed(rng, positions, np.ones(1000))
    x = inputs.observe(mixture, rng)
    seconds, found = timed(partial(pm.pi_oracle, mixture, x, rng=rng))
    return seconds, (found.error**2).sum() / (
        0.01 * ((found.value - pm.separable_oracle(mixture, x)) ** 2).sum()
    )


def tailed_oracle(rng: Generator) -> Outcome:
    x = inputs.observe(mixture := inputs.tailed(rng), rng)
    seconds, found = timed(partial(pm.pi_oracle, mixture, x, rtol=0.1, rng=rng))
    distance = np.linalg.norm(found.value - pm.separable_oracle(mixture, x))
    return seconds, np.linalg.norm(found.error) / (0.1 * distance)


def tailed_gap(rng: Generator) -> Outcome:
    seconds, found = timed(partial(pm.regret_gap, inputs.tailed(rng), rtol=0.05, rng=rng))
    return seconds, found.error / (0.05 * found.value)


def gap(kind: Callable, most: int, rng: Generator) -> Outcome:
    seconds, found = timed(partial(pm.regret_gap, kind(rng, most), atol=1e-6, rng=rng))
    return seconds, found.error / max(1e-6, 0.02 * found.value)


# The work, its share of the cases, and how to run one.
WORK: list[tuple[str, float, Callable[[Generator], Outcome]]] = [
    ("χ², 3 atoms, to 1e-9", 10, partial(exact_chi2, 3)),
    ("χ², 4 atoms, to 1e-9", 10, partial(exact_chi2, 4)),
    *((f"χ², up to 1,000 atoms, `{kind.__name__}`", 1, partial(any_chi2, kind)) for kind in HARD),
    ("PI oracle, 10⁶ observations, 3 atoms", 0.3, long_oracle),
    ("PI oracle, 1,000 distinct atoms", 0.5, wide_oracle),
    ("PI oracle to 10%, n ≤ 10⁵, `tailed`", 2, tailed_oracle),
    ("gap to 5%, n ≤ 10⁵, `tailed`", 1, tailed_gap),
    ("gap, up to 3 atoms", 10, partial(gap, inputs.few_atoms, 3)),
    *((f"gap, up to 64 atoms, `{kind.__name__}`", 0.5, partial(gap, kind, 64)) for kind in HARD),
]


def compile_kernels() -> None:
    mixture, x = pm.Mixture(pm.Gaussian(), [0, 1, 2], [20, 5, 5]), np.linspace(-1, 3, 30)
    for method in ("fourier", "recursion", "saddle", "sampling", "chain"):
        pm.log1p_chi2(mixture, method=method, rtol=0.1)
        pm.pi_oracle(mixture, x, method=None if method == "chain" else method, rtol=1)
    pm.log_permanent(np.eye(3) + 1)
    pm.log_permanent(60 * np.eye(60) + 1, rtol=0.5)
    pm.regret_gap(mixture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--only", default="", help="run the rows whose names hold this text")
    args = parser.parse_args()
    compile_kernels()
    header("Work", "Cases", "Median (s)", "Longest (s)", "Error / tolerance")
    for name, share, run in WORK:
        if args.only in name:
            cases = range(max(int(share * args.cases), 1))
            seconds, errors = np.transpose([run(np.random.default_rng([args.seed, case])) for case in cases])
            times = float(np.median(seconds)), float(seconds.max())
            row(name, len(cases), *times, float(errors.max()))


if __name__ == "__main__":
    main()
