"""`NPMLE` beside R's mixsqp on one 300-point grid, one thread each; then alone, on large and wide data.

    micromamba install -c conda-forge r-mixsqp && python -m benchmarks.npmle [--seed 0]

Rscript must be on PATH. permmix is timed from raw data to a certified prior. mixsqp is handed its likelihood
matrix, and only its own call is timed. Up to 10⁴ rows it runs with and without its low-rank approximation,
and is credited with the better time and the better log-likelihood; past that the approximation is faster.
"Ahead by" is permmix's log-likelihood less mixsqp's, both on the raw data.
"""

import argparse
import shutil
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm
from threadpoolctl import threadpool_limits

import permmix as pm
from benchmarks.timing import header, row, timed

GRID, BINS = 300, 1000
MEANS = {
    "5% at 5": lambda rng, n: 5.0 * (np.arange(n) < n / 20),
    "N(0, 4)": lambda rng, n: rng.normal(0, 2, n),
}
WIDE = {
    "Gaussian, Cauchy means": (pm.Gaussian(), lambda rng, n: rng.standard_cauchy(n)),
    "Gaussian, means in [0, 10⁴]": (pm.Gaussian(), lambda rng, n: rng.uniform(0, 1e4, n)),
    "Poisson, Pareto rates": (pm.Poisson(), lambda rng, n: rng.pareto(1, n)),
    "Poisson, rates in [0, 10⁶]": (pm.Poisson(), lambda rng, n: rng.uniform(0, 1e6, n)),
}
# Prints the seconds and the weights for each setting. Its rows need no normalising, which saves it time.
PEER = """
library(mixsqp)
read <- function(name) readBin(name, "double", file.size(name) / 8)
L <- exp(-outer(read("x"), read("grid"), "-")^2 / 2)
counts <- read("counts")
invisible(mixsqp(L[1:50, 1:3], control = list(verbose = FALSE)))
for (svd in if (nrow(L) > 1e4) 1e-6 else c(1e-6, 0)) {
  control <- list(verbose = FALSE, normalize.rows = FALSE, tol.svd = svd)
  seconds <- system.time(fit <- mixsqp(L, counts, control = control))[["elapsed"]]
  cat(sprintf("%.17g", c(seconds, fit$x)), "\\n")
}
"""


def mixsqp(x: np.ndarray, counts: np.ndarray, grid: np.ndarray) -> tuple[float, np.ndarray]:
    """The least time, and the weights from each setting."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in (("x", x), ("counts", counts), ("grid", grid)):
            values.astype(float).tofile(Path(folder, name))
        Path(folder, "peer.R").write_text(PEER, encoding="utf-8")
        command = ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "Rscript", "peer.R"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(f"Rscript failed:\n{run.stderr[-2000:]}")
    results = np.loadtxt(run.stdout.splitlines(), ndmin=2)
    return float(results[:, 0].min()), results[:, 1:]


def log_likelihood(x: np.ndarray, atoms: np.ndarray, weights: np.ndarray) -> float:
    used = weights > 0
    return float(
        logsumexp(norm.logpdf(x[:, None], atoms[used]), b=weights[used] / weights.sum(), axis=1).sum()
    )


def beside_mixsqp(rng: np.random.Generator) -> None:
    peer = "Ratio", "Ahead by"
    header("Means", "n", "permmix (ms)", "Certificate", "mixsqp (ms)", *peer, "mixsqp, binned (ms)", *peer)
    for name, means in MEANS.items():
        for n in (10**3, 10**4, 10**5):
            x = rng.normal(means(rng, n))
            grid = np.linspace(x.min(), x.max(), GRID)
            ours, fit = timed(partial(pm.estimators.NPMLE(pm.Gaussian(), grid).fit, x), 0.5)
            reached, cells = log_likelihood(x, fit.atoms, fit.weights), []
            counts, edges = np.histogram(x, BINS)
            binned = (edges[:-1] + edges[1:])[counts > 0] / 2, counts[counts > 0]
            for data in ((x, np.ones(n)), binned):
                theirs, priors = mixsqp(*data, grid)
                best = max(log_likelihood(x, grid, weights) for weights in priors)
                cells += [round(1e3 * theirs), round(theirs / ours), reached - best]
            row(name, n, 1e3 * ours, fit.certificate, *cells)


def alone(rng: np.random.Generator) -> None:
    header("Data", "n", "Grid", "Estimates (s)", "Certified prior (s)", "Certificate", "Allocated (MB)")
    normal = "Gaussian, N(0, 4)", pm.Gaussian(), MEANS["N(0, 4)"]
    cases = [(*normal, n, grid) for n, grid in ((10, None), (10**3, None), (10**7, None), (10**7, GRID))]
    cases += [(name, *case, n, None) for name, case in WIDE.items() for n in (10**3, 10**5)]
    for name, family, parameters, n, grid in cases:
        x, estimator = family.sample(parameters(rng, n), rng), pm.estimators.NPMLE(family, grid)
        estimating = timed(partial(estimator, x), 0.2)[0]
        fitting, fit = timed(partial(estimator.fit, x), 0.2)
        tracemalloc.start()
        estimator(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(name, n, grid or "none", estimating, fitting, fit.certificate, round(peak / 1e6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng = np.random.default_rng(parser.parse_args().seed)
    if not shutil.which("Rscript"):
        parser.error("Rscript is not on PATH: install conda-forge's r-mixsqp")
    with threadpool_limits(1):
        beside_mixsqp(rng)
        alone(rng)


if __name__ == "__main__":
    main()
