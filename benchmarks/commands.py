"""What users feel first: importing, help, refusals, compiling, and each entry point. Part of `wide`."""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.sweep import ROOT, run
from benchmarks.timing import header, row, timed

# Touches every compiled kernel, and prints the seconds that Numba spent compiling.
FIRST_USE = """
from numba.core import event
from benchmarks.cases import timings
from benchmarks.library import compile_kernels
import numpy as np
with event.install_timer("numba:compiler_lock", print):
    compile_kernels()
    for timing in timings():
        timing.prepare(timing.sizes[0], np.random.default_rng(0))()
"""


def python(folder: str, *arguments: str, **settings: str) -> str:
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | settings
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    ).stdout


def dependencies() -> str:
    """The parts of NumPy, SciPy and Numba that the library names."""
    pattern = re.compile(r"^from ((?:numpy|scipy|numba)\.[\w.]+) import", re.MULTILINE)
    named = {
        name for path in ROOT.glob("permmix/**/*.py") for name in pattern.findall(path.read_text("utf-8"))
    }
    return ", ".join(["numpy", "scipy", "numba", *sorted(named)])


def report(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        header("Command", "Seconds")
        for name, arguments in {
            "`import permmix`": ["-c", "import permmix"],
            "importing what it uses of NumPy, SciPy and Numba": ["-c", f"import {dependencies()}"],
            "`sweeps.run --help`": ["-m", "sweeps.run", "--help"],
            "a misspelt key": ["-m", "sweeps.run", "gird.n=10"],
            "a refused value": ["-m", "sweeps.run", "grid.n=1"],
        }.items():
            row(name, timed(partial(python, folder, *arguments), 5)[0])
        row("compiling everything", float(python(folder, "-c", FIRST_USE, NUMBA_CACHE_DIR=f"{folder}/numba")))

        header(
            "Points",
            "`sweeps.run` (s)",
            "Its peak (MB)",
            "Cached (s)",
            "`sweeps.report` (s)",
            "`sweeps.ui` (s)",
        )
        for sizes in (2, 20, 200):
            top = 2500 * np.random.default_rng(seed).uniform(0.5, 1)
            sweep = (
                "family=poisson",
                f"grid.size=log:0.01:{top}:{sizes}",
                "grid.n=[10,1e3,1e6,1e12]",
                f"seed={seed}",
            )
            first, again = (run(folder, *sweep, f"output={sizes}", "name=s") for _ in range(2))
            redrawn = timed(partial(python, folder, "-m", "sweeps.report", f"{sizes}/s"))[0]
            peak = round(max(first.driver_mb, first.others_mb))
            row(
                4 * sizes, first.seconds, peak, again.seconds, redrawn, until_served(Path(folder, str(sizes)))
            )


def until_served(output: Path) -> float:
    start, command = perf_counter(), [sys.executable, "-m", "sweeps.ui", f"output={output}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline().startswith("Open ")
        seconds = perf_counter() - start
        server.terminate()
    return seconds
