"""Decode small windows of a JPEG 2000 file, for training and the inspection.

GDAL decodes a whole tile for any pixel of it, and OpenJPEG only the code-blocks around a window.
So this calls GDAL's own OpenJPEG.
"""

import ctypes
from contextlib import ExitStack, suppress
from ctypes import CFUNCTYPE, POINTER, byref, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.raster import vsi
from rsclass.raster.linked import linked_library

_JP2, _END_OF_STREAM = 2, c_size_t(-1).value
_BUFFER_BYTES = 16 << 10  # most reads are of a tile's header, on the way to another tile
_MOST_TILE_PIXELS = 2048**2  # each window reads all its tile's bytes, where GDAL reads them once
_PARAMETER_BYTES = 32 << 10  # ample for opj_dparameters_t


class _Component(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in "dx dy w h x0 y0 prec bpp sgnd decoded factor".split()),
        ("data", POINTER(c_int32)),
    )


class _Image(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in "x0 y0 x1 y1 numcomps color_space".split()),
        ("comps", POINTER(_Component)),
    )


_Read = CFUNCTYPE(c_size_t, POINTER(ctypes.c_uint8), c_size_t, c_void_p)
_Skip = CFUNCTYPE(c_int64, c_int64, c_void_p)
_Seek = CFUNCTYPE(c_int, c_int64, c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "opj_stream_create": (c_void_p, c_size_t, c_int),
    "opj_stream_set_read_function": (None, c_void_p, _Read),
    "opj_stream_set_skip_function": (None, c_void_p, _Skip),
    "opj_stream_set_seek_function": (None, c_void_p, _Seek),
    "opj_stream_set_user_data_length": (None, c_void_p, ctypes.c_uint64),
    "opj_stream_destroy": (None, c_void_p),
    "opj_create_decompress": (c_void_p, c_int),
    "opj_set_default_decoder_parameters": (None, c_void_p),
    "opj_setup_decoder": (c_int, c_void_p, c_void_p),
    "opj_read_header": (c_int, c_void_p, c_void_p, c_void_p),
    "opj_get_cstr_info": (POINTER(c_uint32), c_void_p),
    "opj_destroy_cstr_info": (None, c_void_p),
    "opj_set_decode_area": (c_int, c_void_p, c_void_p, *[c_int32] * 4),
    "opj_decode": (c_int, c_void_p, c_void_p, c_void_p),
    "opj_destroy_codec": (None, c_void_p),
    "opj_image_destroy": (None, c_void_p),
}


def has_plain_band(dataset: Any) -> bool:
    """Whether `read_window` can read it. GDAL rearranges and converts the bands of other files."""
    is_plain = dataset.count == 1 and dataset.colorinterp[0].name != "palette"
    return dataset.driver == "JP2OpenJPEG" and is_plain and _openjpeg() is not None


class _Stream:
    """OpenJPEG's view of a file. It holds no reference to these callbacks."""

    def __init__(self, file: vsi.File) -> None:
        self._file, self._place, self.size = file, 0, file.size
        self.read, self.skip, self.seek = _Read(self._read), _Skip(self._skip), _Seek(self._seek)

    def _read(self, buffer: Any, most: int, _: int) -> int:
        if (count := min(most, self.size - self._place)) > 0:
            with suppress(OSError):
                self._file.read_into(self._place, np.ctypeslib.as_array(buffer, [count]))
                return self._skip(count, _)
        return _END_OF_STREAM

    def _skip(self, count: int, _: int) -> int:
        self._place += count
        return count

    def _seek(self, place: int, _: int) -> bool:
        self._place = place
        return True


def read_window(path: str, window: Window, out: np.ndarray) -> bool:
    """Fill `out` (1, rows, columns). On False, GDAL is left to read the file or say why not."""
    library = _openjpeg()
    assert library
    with suppress(OSError), vsi.File(path) as file, ExitStack() as stack:
        callbacks, stream = _Stream(file), library.opj_stream_create(_BUFFER_BYTES, True)
        stack.callback(library.opj_stream_destroy, stream)
        library.opj_stream_set_read_function(stream, callbacks.read)
        library.opj_stream_set_skip_function(stream, callbacks.skip)
        library.opj_stream_set_seek_function(stream, callbacks.seek)
        library.opj_stream_set_user_data_length(stream, callbacks.size)

        codec, image = library.opj_create_decompress(_JP2), POINTER(_Image)()
        stack.callback(library.opj_destroy_codec, codec)
        stack.callback(library.opj_image_destroy, image)
        parameters = ctypes.create_string_buffer(_PARAMETER_BYTES)
        library.opj_set_default_decoder_parameters(parameters)
        (top, bottom), (left, right) = window.toranges()
        if (
            library.opj_setup_decoder(codec, parameters)
            and library.opj_read_header(stream, codec, byref(image))
            and (image[0].x0, image[0].y0) == (0, 0)
            and _tile_pixels(library, codec) <= _MOST_TILE_PIXELS
            and library.opj_set_decode_area(codec, image, left, top, right, bottom)
            and library.opj_decode(codec, stream, image)
            and (band := image[0].comps[0]).data
            and (band.h, band.w) == out.shape[1:]
        ):
            out[0] = np.ctypeslib.as_array(band.data, out.shape[1:])
            return True
    return False


def _tile_pixels(library: ctypes.CDLL, codec: int) -> int:
    info = library.opj_get_cstr_info(codec)
    _, _, width, height = info[:4]
    library.opj_destroy_cstr_info(byref(info))
    return int(width * height)


@cache
def _openjpeg() -> ctypes.CDLL | None:
    try:
        return linked_library("openjp2", _SIGNATURES)
    except (OSError, AttributeError):  # a GDAL that has it built in, or has another decoder
        return None
