"""Type aliases used throughout the library."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Seed = np.random.Generator | np.random.SeedSequence | int | None
