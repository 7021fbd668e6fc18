"""The C libraries that rasterio brings, for the few calls that it does not offer."""

import ctypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rasterio._io


def linked_library(name: str, signatures: Mapping[str, tuple[Any, ...]]) -> ctypes.CDLL:
    """rasterio's own copy: pyogrio has others. A signature is the result, then the arguments."""
    # A library's handle also finds the symbols of those that it links, though not on Windows.
    path = rasterio._io.__file__
    if os.name == "nt":
        in_wheel = Path(path).parent.with_name("rasterio.libs").glob(f"{name}*.dll")
        path = str(next(in_wheel, f"{name}.dll"))
    library = ctypes.CDLL(path)
    for function, (result, *arguments) in signatures.items():
        getattr(library, function).restype = result
        getattr(library, function).argtypes = arguments
    return library
