"""How hot loops are compiled: cached on disk, and free of the GIL so that threads can share them."""

from collections.abc import Callable
from typing import Any

from numba import njit

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]


def _compiler(**options: Any) -> Compiler:
    def compile_(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        except RuntimeError:  # As in a container, neither the package's folder nor a home can be written.
            return njit(nogil=True, error_model="numpy", **options)(function)

    return compile_


compiled = _compiler()
# May reorder floating-point sums, which is what lets them use vector registers.
compiled_floats = _compiler(fastmath={"reassoc", "contract", "nsz", "arcp"})
inlined: Compiler = njit(inline="always")
