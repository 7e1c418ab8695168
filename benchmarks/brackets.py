"""Tightness, monotonicity and cost of `worst_case` on each family's default grid, as a Markdown table.

Run as `python -m benchmarks.brackets [name ...]`. A fall is the most that the lower end drops from one
size or n to the next, which the truth never does.
"""

import math
import sys
import time
from collections.abc import Callable

import numpy as np

import permmix as pm
from permmix.spaces import Space

NS = [10**e for e in range(1, 13)]
GRIDS: dict[str, tuple[Callable[[float], Space], float, float, int]] = {
    "gaussian": (lambda size: pm.Interval(pm.Gaussian(), -size, size), 0.05, 50, 46),
    "poisson": (lambda size: pm.Interval(pm.Poisson(), 0, size), 0.01, 2500, 46),
    "poisson_range": (lambda size: pm.Interval(pm.Poisson(), 1, 1 + size), 0.01, 2500, 46),
    "gaussian_scale": (lambda size: pm.Interval(pm.GaussianScale(), *np.exp([-size, size])), 0.1, 20, 24),
    "ball_2": (lambda size: pm.Ball(2, size), 0.1, 12, 20),
    "ball_3": (lambda size: pm.Ball(3, size), 0.1, 6, 20),
    "categorical_4": (lambda size: pm.Simplex(4, math.exp(-size)), 0.7, 20, 20),
    "categorical_10": (lambda size: pm.Simplex(10, math.exp(-size)), 0.7, 20, 20),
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
        f"| `{name}` | {low:g} to {high:g} | {np.median(ratio):.1f} "
        f"| {ratio.max():.1f} (size {sizes[size]:.3g}, n = {NS[n]:.0e}) | {(ratio <= 10).mean():.0%} "
        f"| {(upper / lower)[-1].max():.1f} | {fall:.2%} | {seconds:.3f} |"
    )


if __name__ == "__main__":
    print("| Class | Sizes | Median upper/lower | Largest | Within 10 | Over all n | Fall | CPU s a point |")
    print("|---" * 8 + "|")
    for name in sys.argv[1:] or GRIDS:
        print(row(name), flush=True)
