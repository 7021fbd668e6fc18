"""Hear of the failed writes that GDAL does not raise.

When the disk is full, libtiff prints a line for every block and GDAL carries on. If space comes
free again, the file even looks whole.
"""

import ctypes
import errno
import os
from pathlib import Path

import rasterio._io


class WriteWatch:
    """Notices the writes of any GeoTIFF that fail from now on."""

    count, cause = 0, errno.EIO

    def __init__(self) -> None:
        self._before = WriteWatch.count

    def check(self) -> None:
        if WriteWatch.count > self._before:
            raise OSError(WriteWatch.cause, os.strerror(WriteWatch.cause))


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, use_errno=True)
def _on_error(function: bytes | None, template: int, arguments: int) -> None:
    if function in (b"_tiffWriteProc", b"_tiffSeekProc"):
        if os.name != "nt":  # where GDAL's writes set no errno
            WriteWatch.cause = ctypes.get_errno() or errno.EIO
        WriteWatch.count += 1


# A library's handle also finds the symbols of those that it links, though not on Windows.
_module = Path(rasterio._io.__file__)
for _library in (_module, *_module.parent.with_name("rasterio.libs").glob("tiff*.dll")):
    if _set_handler := getattr(ctypes.CDLL(str(_library)), "TIFFSetErrorHandler", None):
        _set_handler(_on_error)
