"""Time everything public at a small size, a usual size and ten times that, on inputs drawn from a seed.

    python -m benchmarks.wide --seed 7 [--only TEXT]

Each timing is one call, on one thread, in a fresh fork of a process that has loaded the compiled kernels. So
nothing is remembered from an earlier call. Memory is the rise in the peak resident size. Growth is the last
time over the one before. A peer is timed on the usual size if it is installed; `permanents`, `npmle` and
`throughput` compare with the peers in full.
"""

import os

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))

import argparse
import multiprocessing
import resource
import shutil
from functools import partial
from importlib.util import find_spec
from time import perf_counter

import numpy as np

from benchmarks import commands
from benchmarks.cases import Timing, timings
from benchmarks.timing import header, row, timed

LIMIT = 120  # seconds for one call
ALL = timings()


def once(place: int, size: int, seed: int) -> tuple[float, float]:
    work = ALL[place].prepare(size, np.random.default_rng([seed, place]))
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, perf_counter()
    work()
    return perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def forked(place: int, size: int, seed: int) -> tuple[float, float]:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(once, (place, size, seed)).get(LIMIT)
        except (multiprocessing.TimeoutError, ValueError) as error:
            print(f"{ALL[place].name} at {size}: {error!r}")
            return np.nan, np.nan


def peer_seconds(timing: Timing, place: int, seed: int) -> float | None:
    """The fastest peer on the same input as the usual size's."""
    if timing.name == "`log_permanent`" and find_spec("exqalibur"):
        from benchmarks.permanents import PEERS, use_threads

        use_threads(1)
        (matrix,) = timing.prepare(timing.sizes[1], np.random.default_rng([seed, place])).args
        return min(timed(partial(solve, matrix))[0] for solve in PEERS.values())
    if timing.name == "estimator `npmle`, Gaussian" and shutil.which("Rscript"):
        from benchmarks.npmle import GRID, mixsqp

        (x,) = timing.prepare(timing.sizes[1], np.random.default_rng([seed, place])).args
        return mixsqp(x, np.ones(len(x)), np.linspace(x.min(), x.max(), GRID))[0]
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--only", default="", help="run the rows whose names hold this text, or `commands`")
    args = parser.parse_args()
    chosen = [(place, timing) for place, timing in enumerate(ALL) if args.only in timing.name]
    for place, timing in chosen:
        once(place, timing.sizes[0], args.seed + 1)
    if chosen:
        header(
            "Work", "Sizes", "Small (ms)", "Usual (ms)", "Tenfold (ms)", "Growth", "Peak (MB)", "Peer ÷ usual"
        )
    for place, timing in chosen:
        seconds, megabytes = np.transpose([forked(place, size, args.seed) for size in timing.sizes]).tolist()
        peer = peer_seconds(timing, place, args.seed)
        sizes = f"{timing.unit} {', '.join(f'{size:g}' for size in timing.sizes)}"
        times = (f"{1e3 * one:,.{int(one < 0.01)}f}" for one in seconds)
        row(
            timing.name,
            sizes,
            *times,
            seconds[2] / seconds[1],
            f"{max(megabytes):.0f}",
            peer / seconds[1] if peer else "",
        )
    if args.only in "commands":
        commands.report(args.seed)


if __name__ == "__main__":
    main()
