"""Compiling kernels with Numba, and preparing arrays for them."""

from functools import partial
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

Scalar = TypeVar("Scalar", bound=np.generic)

# The decorator for a compiled function that is cached on disk. No kernel is passed as a C callback, and
# that wrapper takes a sixth of the time to compile.
kernel: Any = partial(njit, cache=True, no_cfunc_wrapper=True)


def as_c_array(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return the array C-ordered and writable, the one array type that kernels are compiled for."""
    return array if array.flags.carray else array.copy()
