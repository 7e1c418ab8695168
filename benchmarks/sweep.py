"""Time whole sweeps, with Parquet, the report and MLflow on, and take each process's peak memory.

Run from the checkout: python benchmarks/sweep.py [--smoke] [gaussian] [poisson] [workers] [trivial]

`workers` adds a Gaussian sweep on one worker. `--smoke` only shows, on tiny grids, that the script runs.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
SMOKE = "--smoke" in sys.argv
GRID = ("grid.size=[0.5,1]", "grid.n=[10,100]") if SMOKE else ()
BARE = ("tracking.enabled=false", "report.enabled=false")
MODULES = {
    "mine.py": "def trivial(point): return {'x': point.size}",
    # The same measure, with each point in a batch of its own.
    "alone.py": "from mine import trivial; from sweeps.execution import scheduler; scheduler.MAX_BATCH = 1",
}


@dataclass(frozen=True)
class Usage:
    seconds: float
    computing: float  # seconds from the first worker's start to the closing counts
    driver_cpu: float
    driver_mb: float
    others_mb: float


def run(folder: str, *arguments: str) -> Usage:
    """Memory, the driver's CPU time and the phase are sampled at 4 Hz."""
    command = [sys.executable, "-m", "sweeps.run", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    peaks: dict[int, float] = {}
    start, cpu, busy = time.perf_counter(), 0.0, []
    with tempfile.TemporaryFile("w+") as log:
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired, subprocess.TimeoutExpired):
                cpu = sum(driver.cpu_times()[:2])
                for process in [driver, *driver.children(recursive=True)]:
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1e6)
                    if not busy and "sweeps.execution.worker" in process.cmdline():
                        busy.append(time.perf_counter())
                if len(busy) == 1 and b" computed, " in os.pread(log.fileno(), 2**20, 0):
                    busy.append(time.perf_counter())
                driver.wait(0.25)
        seconds = time.perf_counter() - start
        if driver.returncode:
            log.seek(0)
            sys.exit(log.read())
    computing = busy[1] - busy[0] if len(busy) == 2 else math.nan
    return Usage(seconds, computing, cpu, peaks.pop(driver.pid), max(peaks.values(), default=0))


def timed(label: str, folder: str, *arguments: str) -> Usage:
    used = run(folder, *arguments)
    memory = f"{used.driver_mb:.0f} | {used.others_mb:.0f}"
    print(f"| {label} | {used.seconds:.1f} | {used.driver_cpu:.1f} | {memory} |", flush=True)
    return used


@cache
def default(folder: str, family: str) -> Usage:
    """The first run on two workers, after a coarse one has filled Numba's disk cache."""
    sizes = "log:0.01:2500:3" if family == "poisson" else "log:0.05:50:3"
    coarse = GRID or (f"grid.size={sizes}", "grid.n=[10,1e4,1e12]")
    run(folder, f"family={family}", *coarse, *BARE, "cluster=serial", "output=warm")
    sweep = (f"family={family}", "cluster.workers=2", *GRID)
    first = timed(f"Default {family} sweep, first run", folder, *sweep)
    timed(f"Default {family} sweep, cached", folder, *sweep)
    return first


@cache
def starting(folder: str) -> Usage:
    """What a sweep costs before it computes, draws or logs anything."""
    return run(folder, "measures=[mine.trivial]", "grid.size=1", "grid.n=10", *BARE, "output=starting")


def workers(folder: str) -> str:
    two = default(folder, "gaussian")
    one = timed("Default gaussian sweep, one worker", folder, "cluster.workers=1", "output=one", *GRID)
    return (
        f"Two workers give {one.seconds / two.seconds:.2f} times one over the whole command, and "
        f"{one.computing / two.computing:.2f} from the workers' start to the table "
        f"({one.computing:.1f} s against {two.computing:.1f} s)."
    )


def trivial(folder: str) -> str:
    """Also the driver's CPU time for one more point, with drawing, and for one more batch."""
    sizes, batches = (20, 200) if SMOKE else (10_000, 3_000)
    points = sizes * 100
    sweep = ("measures=[mine.trivial]", f"grid.size=lin:1:{sizes}:{sizes}", "grid.n=lin:2:101:100")
    used = timed(f"{points:,} trivial points", folder, *sweep, "output=trivial")
    timed(f"{points:,} trivial points, cached", folder, *sweep, "output=trivial")
    alone = run(
        folder, "measures=[alone.trivial]", f"grid.size=lin:1:{batches}:{batches}", "grid.n=10", *BARE
    )
    base = starting(folder).driver_cpu
    point, batch = (used.driver_cpu - base) / points, (alone.driver_cpu - base) / batches
    # On a large cluster a batch lasts 2.4 s, or one point if that is longer.
    fed = {cost: 1 / (point / cost + batch / max(cost, 2.4)) for cost in (1e-3, 0.1, 10)}
    return (
        f"With a trivial measure a sweep does {points / used.seconds:,.0f} points a second. "
        f"The driver spends {point * 1e6:.1f} µs on a point and {batch * 1e3:.1f} ms on a batch. "
        "Extrapolated, one core of it feeds "
        + "; ".join(f"{count:,.0f} workers at {cost:g} s a point" for cost, count in fed.items())
        + "."
    )


FAMILIES, REMARKS = ("gaussian", "poisson"), {"workers": workers, "trivial": trivial}


def main() -> None:
    print(f"{os.cpu_count()} cores\n\n| | Seconds | Driver, CPU s | Driver, MB | Largest other process, MB |")
    print("|---|--:|--:|--:|--:|")
    remarks = []
    with tempfile.TemporaryDirectory() as folder:
        for name, source in MODULES.items():
            Path(folder, name).write_text(source)
        for name in [name for name in sys.argv[1:] if name != "--smoke"] or [*FAMILIES, *REMARKS]:
            if name in FAMILIES:
                default(folder, name)
            else:
                remarks.append(REMARKS[name](folder))
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
