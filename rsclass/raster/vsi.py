"""Files that only GDAL can reach: by address, or inside an archive.

rasterio opens them as rasters, but cannot list an archive or read the metadata beside a band. So
this calls GDAL's virtual file system itself, which has the user's proxy and keys.
"""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any, Self

import numpy as np
import rasterio
from rasterio._path import _parse_path

from rsclass.raster.linked import linked_library

_REMOTE = re.compile(
    r"(?:^|[/{:\"+])(?:(?:https?|ftp|s3|gs|az|oss)://|vsi(?:curl|s3|gs|az|adls|oss|swift))", re.I
)
_AS_RASTER = 2
# Reading a file's own CRS would open PROJ's database in the thread. "@": if the driver has it.
_NO_CRS = (c_char_p * 2)(b"@GEOREF_SOURCES=PAM", None)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "VSIFOpenExL": (c_void_p, c_char_p, c_char_p, c_int),
    "VSIFReadL": (c_size_t, c_void_p, c_size_t, c_size_t, c_void_p),
    "VSIFSeekL": (c_int, c_void_p, c_uint64, c_int),
    "VSIFTellL": (c_uint64, c_void_p),
    "VSIFCloseL": (c_int, c_void_p),
    "VSIErrorReset": (None,),
    "VSIGetLastErrorMsg": (c_char_p,),
    "VSIReadDirRecursive": (POINTER(c_char_p), c_char_p),
    "VSICurlPartialClearCache": (None, c_char_p),
    "GDALOpenEx": (c_void_p, c_char_p, c_int, c_void_p, c_void_p, c_void_p),
    "GDALGetFileList": (c_void_p, c_void_p),
    "GDALClose": (c_int, c_void_p),
    "CPLZLibInflate": (c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, POINTER(c_size_t)),
    "CSLDestroy": (None, c_void_p),
}


class File:
    """An open file, near or far. It serves one thread at a time."""

    def __init__(self, path: str) -> None:
        self._handle = None
        _gdal().VSIErrorReset()
        self._handle = _gdal().VSIFOpenExL(gdal_path(path).encode(), b"rb", True)
        if not self._handle:
            raise OSError(_gdal().VSIGetLastErrorMsg().decode(errors="replace") or "No such file")

    def __enter__(self) -> Self:
        return self

    def close(self, *exception: object) -> None:
        if handle := self._handle:
            self._handle = None
            _gdal().VSIFCloseL(handle)

    __exit__ = __del__ = close

    @property
    def size(self) -> int:
        _gdal().VSIFSeekL(self._handle, 0, os.SEEK_END)
        return int(_gdal().VSIFTellL(self._handle))

    def read_into(self, offset: int, out: np.ndarray) -> None:
        _gdal().VSIFSeekL(self._handle, offset, os.SEEK_SET)
        if _gdal().VSIFReadL(out.ctypes.data, 1, out.nbytes, self._handle) < out.nbytes:
            raise OSError("it could not be read to its end")


def inflate(packed: np.ndarray, out: np.ndarray) -> int:
    """How many bytes a zlib stream gave; 0 if it is damaged. GDAL has the quick libdeflate."""
    size = c_size_t()
    given = packed.ctypes.data, packed.nbytes, out.ctypes.data, out.nbytes, size
    return size.value if _gdal().CPLZLibInflate(*given) else 0


def is_remote(path: str) -> bool:
    return is_virtual(path) and bool(_REMOTE.search(path))


def is_virtual(path: str) -> bool:
    return path.startswith("/vsi") or "://" in path


def gdal_path(path: str) -> str:
    """An address such as s3://... or zip://...!... as GDAL spells it."""
    return _parse_path(path).as_vsi() if re.match(r"[\w+]+://", path) else path


def list_files(folder: str) -> list[str]:
    """All that lies below `folder`, by relative path."""
    with rasterio.Env():
        found = _gdal().VSIReadDirRecursive(gdal_path(folder).encode())
    names: list[str] = []
    while found and (name := found[len(names)]):
        names.append(name.decode(errors="replace"))
    _gdal().CSLDestroy(found)
    if not names:
        raise OSError("it cannot be listed")
    return sorted(name for name in names if not name.endswith("/"))


def size_of(path: str) -> int:
    with _opened(path) as file:
        return file.size


def read_bytes(path: str, most: int) -> bytes:
    """The first `most` bytes of any file, or all that it has."""
    with _opened(path) as file:
        file.read_into(0, content := np.empty(min(file.size, most), np.uint8))
        return content.tobytes()


def fetch_header(path: str) -> None:
    """rasterio holds the GIL while GDAL looks for sidecars, which would stop every other thread.

    So GDAL opens the file by itself first, and remembers the server's answers.
    """
    if dataset := _gdal().GDALOpenEx(path.encode(), _AS_RASTER, None, _NO_CRS, None):
        _gdal().CSLDestroy(_gdal().GDALGetFileList(dataset))
        _gdal().GDALClose(dataset)
    else:
        rasterio.open(path).close()  # which says why not


def forget(path: str) -> None:
    """GDAL remembers what an address answered, also if it was a failure."""
    _gdal().VSICurlPartialClearCache(outer_file(path).encode())


def outer_file(path: str) -> str:
    """The archive that holds `path`, if braces mark one, or else the file itself."""
    inside = re.match(r"/vsi(?:zip|tar)/\{(.*)\}", path)
    return inside[1] if inside else gdal_path(path)


@contextmanager
def _opened(path: str) -> Iterator[File]:
    with rasterio.Env(), File(path) as file:  # the first keeps GDAL from printing
        # Some addresses are opened without asking the server.
        if is_remote(path) and not file.size:
            raise OSError("it is empty")
        yield file


@cache
def _gdal() -> ctypes.CDLL:
    return linked_library("gdal", _SIGNATURES)
