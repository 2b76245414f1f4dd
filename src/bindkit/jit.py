"""How hot loops are compiled: cached on disk, and free of the GIL so that threads can share them."""

from collections.abc import Callable
from typing import Any

from numba import njit

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]

compiled: Compiler = njit(cache=True, nogil=True, error_model="numpy")

# May reorder floating-point sums, which is what lets them use vector registers.
compiled_floats: Compiler = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)

inlined: Compiler = njit(inline="always")
