"""Time the default sweeps, their cached reruns and the driver's cost, with each process's peak memory.

Run from the checkout: python benchmarks/sweep.py [gaussian] [poisson] [trivial]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
CASES = {
    "gaussian": ["family=gaussian"],
    "poisson": ["family=poisson"],
    # 100,000 points that cost nothing, which leaves the sweep's own overhead.
    "trivial": ["measures=[trivial.measure]", "grid.size=lin:1:1000:1000", "grid.n=lin:2:101:100"],
}


def run(folder: str, arguments: list[str]) -> str:
    """Wall time, and the largest resident memory of the driver and of any other process, sampled at 4 Hz."""
    command = [sys.executable, "-m", "sweeps.run", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    peaks: dict[int, int] = {}
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired, subprocess.TimeoutExpired):
                for process in [driver, *driver.children(recursive=True)]:
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
                driver.wait(0.25)
        seconds = time.perf_counter() - start
        if driver.returncode:
            log.seek(0)
            sys.exit(log.read())
    own = peaks.pop(driver.pid)
    return f"{seconds:8.1f} {own / 1e6:11.0f} {max(peaks.values(), default=0) / 1e6:12.0f}"


def main() -> None:
    print(f"{os.cpu_count()} cores\n{'':18} {'seconds':>8} {'driver, MB':>11} {'others, MB':>12}")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trivial.py").write_text("def measure(point):\n    return {'x': point.size}\n")
            # A coarse sweep over the same ranges fills Numba's disk cache first.
            sizes = "log:0.01:2500:4" if name == "poisson" else "log:0.05:50:4"
            run(folder, [CASES[name][0], f"grid.size={sizes}", "cluster=serial", "output=warm"])
            for label in ("first", "cached"):
                print(f"{name:10} {label:7} {run(folder, CASES[name])}", flush=True)


if __name__ == "__main__":
    main()
