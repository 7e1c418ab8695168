"""`log_permanent` beside The Walrus, qc-permanent and exqalibur, on the same matrices and threads.

    pip install '.[bench]' && python -m benchmarks.permanents [--seed 0] [--largest 30] [--rounds 5]

Times are in milliseconds, and the best of repeated runs in which all contenders and thread counts take
turns. Errors are against a sum of positive terms.
"""

import argparse
from collections.abc import Callable
from functools import partial

import exqalibur
import numba
import numpy as np
import permanent
import thewalrus
from scipy.special import gammaln

import permmix as pm
from benchmarks.timing import header, interleaved, row

PEERS = {
    "thewalrus bbfg": partial(thewalrus.perm, method="bbfg"),
    "thewalrus ryser": partial(thewalrus.perm, method="ryser"),
    "qc-permanent glynn": permanent.glynn,
    "qc-permanent ryser": permanent.ryser,
    "exqalibur glynn": partial(exqalibur.permanent_fl, ptype="glynn"),
    "exqalibur ryser": partial(exqalibur.permanent_fl, ptype="ryser"),
}
CONTENDERS = 2  # peers that go on past n = 24: the fastest there


@numba.njit
def subset_sum(matrix: np.ndarray) -> float:
    """The permanent by expansion over sets of columns, with no subtraction. Needs 2ⁿ numbers."""
    n = len(matrix)
    sums = np.ones(1 << n)
    for used in range(1, 1 << n):
        size, total = 0, 0.0
        for j in range(n):
            size += used >> j & 1
        for j in range(n):
            if used >> j & 1:
                total += matrix[size - 1, j] * sums[used ^ (1 << j)]
        sums[used] = total
    return sums[-1]


def use_threads(threads: int) -> None:
    numba.set_num_threads(threads)
    exqalibur.Config.compute_max_thread_count = threads


def on_threads(threads: int, solve: Callable, matrix: np.ndarray) -> None:
    if threads != numba.get_num_threads():  # the turn's later runs do not pay for the switch
        use_threads(threads)
    solve(matrix)


def dense(rng: np.random.Generator, largest: int, rounds: int) -> None:
    header(
        "n",
        "permmix",
        "Fastest peer",
        "Its time",
        "Ratio",
        "permmix, 2 threads",
        "Gain",
        "Peer, 2 threads",
        "Relative error",
    )
    peers = dict(PEERS)
    use_threads(1)
    for solve in (pm.log_permanent, *peers.values()):
        solve(rng.random((20, 20)))
    for n in range(20, largest + 1, 2):
        matrix, solvers = rng.random((n, n)), {"permmix": pm.log_permanent, **peers}
        works = {(name, t): partial(on_threads, t, solvers[name], matrix) for name in solvers for t in (1, 2)}
        seconds, result = interleaved(works, rounds, 0.1), pm.log_permanent(matrix)
        ours = {t: seconds["permmix", t] for t in (1, 2)}
        theirs = {t: {name: seconds[name, t] for name in peers} for t in (1, 2)}
        best = min(theirs[1], key=theirs[1].get)
        error = abs(result.value - np.log(subset_sum(matrix)))
        times = 1e3 * ours[1], best, 1e3 * theirs[1][best], theirs[1][best] / ours[1], 1e3 * ours[2]
        row(n, *times, ours[1] / ours[2], 1e3 * min(theirs[2].values()), float(error))
        if n == 24:
            keep = {name for times in theirs.values() for name in sorted(times, key=times.get)[:CONTENDERS]}
            peers = {name: PEERS[name] for name in keep}


def repeated(rng: np.random.Generator, rounds: int) -> None:
    header("Atoms × count", "permmix", "thewalrus", "Ratio", "Error of permmix", "Error of thewalrus")
    use_threads(1)
    for k, count in ((3, 20), (4, 10)):
        blocks = rng.random((k, k))
        matrix = np.kron(blocks, np.ones((count, count)))
        peer = partial(thewalrus.permanent_repeated, blocks, [count] * k)
        result, value = pm.log_permanent(matrix), peer()
        ours, theirs = interleaved({0: partial(pm.log_permanent, matrix), 1: peer}, rounds, 0.2).values()
        truth = log_by_polynomial(blocks, count)
        errors = abs(result.value - truth), abs(np.real(value) / np.exp(truth) - 1)
        row(f"{k} × {count}", 1e3 * ours, 1e3 * theirs, theirs / ours, *map(float, errors))


def log_by_polynomial(blocks: np.ndarray, count: int) -> float:
    """A coefficient of Π_i (Σ_a blocks[i, a] x_a)^count, multiplied out in positive terms."""
    k = len(blocks)
    product = np.zeros((count + 2,) * k)
    product[(1,) * k] = 1
    for weights in np.repeat(blocks, count, axis=0):
        inner = sum(weight * np.roll(product, 1, a) for a, weight in enumerate(weights))[
            (slice(1, None),) * k
        ]
        product = np.pad(inner, [(1, 0)] * k)
    return float(np.log(product[(-1,) * k]) + k * gammaln(count + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--largest", type=int, default=30, help="the check at n = 30 needs 9 GB")
    parser.add_argument("--rounds", type=int, default=5, help="each takes about a minute at n = 30")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    dense(rng, args.largest, args.rounds)
    repeated(rng, args.rounds)


if __name__ == "__main__":
    main()
