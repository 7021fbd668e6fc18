"""Hear of the failed writes that GDAL does not raise.

When the disk is full, libtiff prints a line for every block and GDAL carries on. If space comes
free again, the file even looks whole.
"""

import ctypes
import errno
import os
from contextlib import suppress

from rsclass.raster.linked import linked_library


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


with suppress(OSError, AttributeError):  # a GDAL may have its libtiff built in
    linked_library("tiff", {}).TIFFSetErrorHandler(_on_error)
