"""The paper's rates. Their constants are unknown, so none of them is a bound."""

from permmix.bounds.rulers import ruler_for
from permmix.checks import check_range
from permmix.mixture import MAX_N
from permmix.spaces import Interval


def phase_boundaries(space: Interval, n: int) -> tuple[float, float]:
    """The two sizes near which Corollary 1.8 changes regime, in the family of `space`.

    They are σ and σ√(log n) for Gaussian means with |θ| ≤ size, and 1 and log n for Poisson rates
    in [0, size].
    """
    ruler = ruler_for(space)
    check_range("n", n, 2, MAX_N, whole=True)
    return ruler.elbows(int(n))
