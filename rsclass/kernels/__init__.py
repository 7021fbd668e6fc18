"""Compiled loops, which are called as plain, typed functions.

Importing numba takes longer than classifying a small scene. So `@kernel` and `@jit` only mark a
function; `compiler` turns it into machine code once for each set of argument types, and later runs
load that code directly.

A kernel takes contiguous arrays, numbers, None, and named tuples of these. It allocates nothing,
returns nothing, and runs without the GIL.
"""

from rsclass.kernels.loader import aligned, jit, kernel

__all__ = ["aligned", "jit", "kernel"]
