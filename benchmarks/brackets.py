"""Tightness, monotonicity and cost of `worst_case` on each family's default grid, as a Markdown table.

Run as `python -m benchmarks.brackets [name ...]`. A fall is the most that the lower end drops from one
size or n to the next, which the truth never does.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import permmix as pm
from permmix.spaces import Space
from sweeps.measures.families import SPACES

NS = [10**e for e in range(1, 13)]
GRIDS: dict[str, tuple[Callable[[float], Space], float, float, int]] = {
    "gaussian": (SPACES["gaussian"], 0.05, 50, 46),
    "poisson": (SPACES["poisson"], 0.01, 2500, 46),
    "poisson_range": (SPACES["poisson_range"], 0.01, 2500, 46),
    "gaussian_scale": (SPACES["gaussian_scale"], 0.1, 20, 24),
    "ball_2": (partial(SPACES["gaussian_ball"], dim=2), 0.1, 12, 20),
    "ball_3": (partial(SPACES["gaussian_ball"], dim=3), 0.1, 6, 20),
    "categorical_4": (partial(SPACES["categorical"], categories=4), 0.7, 20, 20),
    "categorical_10": (partial(SPACES["categorical"], categories=10), 0.7, 20, 20),
    "binomial": (SPACES["binomial"], 0.02, 20, 24),
    "randomised_response": (SPACES["randomised_response"], 0.2, 20, 20),
}


def row(name: str) -> str:
    make, low, high, count = GRIDS[name]
    sizes = np.geomspace(low, high, count)
    pm.worst_case(make(0.37 * high), 50)  # loads the compiled kernels
    start = time.process_time()
    grid = [[pm.worst_case(make(size), n) for n in (*NS, None)] for size in sizes]
    seconds = (time.process_time() - start) / count / len(NS)
    lower, upper = np.array([[(worst.lower, worst.upper) for worst in line] for line in grid]).T
    ratio = (upper / lower)[:-1]
    n, size = np.unravel_index(ratio.argmax(), ratio.shape)
    fall = 1 - min((lower[1:] / lower[:-1]).min(), (lower[:, 1:] / lower[:, :-1]).min(), 1)
    return (
        f"| `{name}` | {low:g} to {high:g} | {np.median(ratio):.2f} "
        f"| {ratio.max():.2f} (size {sizes[size]:.3g}, n = {NS[n]:.0e}) "
        f"| {(upper / lower)[-1].max():.2f} | {fall:.2%} | {1000 * seconds:.1f} |"
    )


if __name__ == "__main__":
    print("| Class | Sizes | Median upper/lower | Largest | Over all n | Fall | CPU ms a point |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or GRIDS:
        print(row(name), flush=True)
