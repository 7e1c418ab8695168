"""Time whole sweeps, with Parquet, the report and MLflow on, and take each process's peak memory.

Run from the checkout: python benchmarks/sweep.py [gaussian] [poisson] [workers] [trivial] [driver]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
MEASURES = """
import time

def trivial(point):
    return {"x": point.size}

def waits(point):
    time.sleep(0.3)  # Over half of a batch's target, so that each point travels alone.
    return {"x": point.size}
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    driver_cpu: float
    driver_mb: float
    others_mb: float


def run(folder: str, *arguments: str) -> Usage:
    """Memory and the driver's CPU time are sampled at 4 Hz."""
    command = [sys.executable, "-m", "sweeps.run", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    peaks: dict[int, float] = {}
    start, cpu = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as log:
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired, subprocess.TimeoutExpired):
                cpu = sum(driver.cpu_times()[:2])
                for process in [driver, *driver.children(recursive=True)]:
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1e6)
                driver.wait(0.25)
        seconds = time.perf_counter() - start
        if driver.returncode:
            log.seek(0)
            sys.exit(log.read())
    return Usage(seconds, cpu, peaks.pop(driver.pid), max(peaks.values(), default=0))


def timed(label: str, folder: str, *arguments: str) -> Usage:
    used = run(folder, *arguments)
    memory = f"{used.driver_mb:.0f} | {used.others_mb:.0f}"
    print(f"| {label} | {used.seconds:.1f} | {used.driver_cpu:.1f} | {memory} |", flush=True)
    return used


def compile_kernels(folder: str, family: str) -> None:
    """A coarse sweep over the default ranges fills Numba's disk cache."""
    sizes = "log:0.01:2500:4" if family == "poisson" else "log:0.05:50:4"
    run(
        folder,
        f"family={family}",
        f"grid.size={sizes}",
        "cluster=serial",
        "output=warm",
        "tracking.enabled=false",
    )


def default(folder: str, family: str) -> list[str]:
    compile_kernels(folder, family)
    for label in ("first run", "cached"):
        timed(f"Default {family} sweep, {label}", folder, f"family={family}")
    return []


def workers(folder: str) -> list[str]:
    """The part that no worker helps with is a sweep of one point, plus drawing and logging the full table."""
    compile_kernels(folder, "gaussian")
    one, two = (
        timed(
            f"Default sweep, cluster.workers={count}", folder, f"cluster.workers={count}", f"output=w{count}"
        )
        for count in (1, 2)
    )
    starting = run(folder, "grid.size=1", "grid.n=10", "measures=[mine.trivial]", "tracking.enabled=false")
    (Path(folder) / "w2/mlflow.db").unlink()
    finishing = timed("The same from the cache, drawn and logged anew", folder, "output=w2", "name=again")
    fixed = starting.seconds + finishing.seconds
    return [
        f"Two workers give {one.seconds / two.seconds:.2f} times one over the whole command, and "
        f"{(one.seconds - fixed) / (two.seconds - fixed):.2f} without {fixed:.0f} s of fixed costs."
    ]


def trivial(folder: str) -> list[str]:
    sweep = ("measures=[mine.trivial]", "grid.size=lin:1:10000:10000", "grid.n=lin:2:101:100")
    used = timed("10⁶ trivial points", folder, *sweep)
    timed("10⁶ trivial points, cached", folder, *sweep)
    return [f"With a trivial measure a sweep does {1e6 / used.seconds:,.0f} points a second."]


def driver(folder: str) -> list[str]:
    """The driver's CPU time for one more point and for one more batch, each from two runs."""

    def marginal(measure: str, few: int, many: int, *options: str) -> float:
        sweep = (f"measures=[mine.{measure}]", "grid.n=lin:2:101:100", "tracking.enabled=false", *options)
        short, long = (
            run(folder, *sweep, f"grid.size=lin:1:{count}:{count}", f"output={measure}{count}").driver_cpu
            for count in (few // 100, many // 100)
        )
        return (long - short) / (many - few)

    point, batch = marginal("trivial", 100, 1_000_000), marginal("waits", 100, 900, "cluster.workers=6")
    # On a large cluster a batch lasts 2.4 s, or one point if that is longer.
    fed = {cost: 1 / (point / cost + batch / max(cost, 2.4)) for cost in (1e-3, 0.1, 10)}
    return [
        f"The driver spends {point * 1e6:.1f} µs on a point and {batch * 1e3:.1f} ms on a batch. "
        "Extrapolated, one core of it feeds "
        + "; ".join(f"{count:,.0f} workers at {cost:g} s a point" for cost, count in fed.items())
        + "."
    ]


CASES = {
    "gaussian": lambda folder: default(folder, "gaussian"),
    "poisson": lambda folder: default(folder, "poisson"),
    "workers": workers,
    "trivial": trivial,
    "driver": driver,
}


def main() -> None:
    print(f"{os.cpu_count()} cores\n\n| | Seconds | Driver, CPU s | Driver, MB | Largest other process, MB |")
    print("|---|--:|--:|--:|--:|")
    remarks = []
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mine.py").write_text(MEASURES)
            remarks += CASES[name](folder)
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
