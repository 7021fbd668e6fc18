"""Refuse the files whose missing end GDAL would read as zeros, without a word."""

import re
import warnings
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.io import MemoryFile
from rasterio.windows import Window

from rsclass.gdal_errors import GDAL_ERRORS
from rsclass.raster import vsi

# A narrow window of these is read unchecked, and a whole row is not.
_RAW_DRIVERS = ("EHdr", "ERS", "PAux", "RRASTER", "GenBin", "ISCE", "LAN", "PDS4", "ISIS3")


def is_truncated(dataset: Any) -> bool:
    """Whether a file is shorter than its header promises. GDAL's own error may say so too."""
    if dataset.driver in _RAW_DRIVERS:
        dataset.read(dataset.count, window=Window(0, dataset.height - 1, dataset.width, 1))
    if dataset.driver == "netCDF":
        return any(map(_is_short_netcdf, dataset.files[:1]))
    if dataset.driver == "PCIDSK" and _reads_past_its_end(dataset):
        return True
    return any(vsi.size_of(file) < size for file, size in _promised_sizes(dataset).items())


def _promised_sizes(dataset: Any) -> dict[str, int]:
    pixel_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
    size = dataset.height * dataset.width * pixel_bytes
    match dataset.driver:
        case "ENVI" if (header := dataset.tags(ns="ENVI")).get("file_compression") != "1":
            return {dataset.files[0]: size + int(header.get("header_offset", 0))}
        case "PCRaster":
            return {dataset.files[0]: size + 256}
        case "PCIDSK":  # Each band may have a file of its own.
            numbered = [file for file in dataset.files if re.search(r"\.\d{3}$", file)]
            return dict(
                zip(
                    numbered,
                    (size * np.dtype(t).itemsize // pixel_bytes for t in dataset.dtypes),
                    strict=False,
                )
            )
        case "HFA":  # Large images keep their pixels, in whole blocks, in a second file.
            height, width = dataset.block_shapes[0]
            size = -(-dataset.height // height) * -(-dataset.width // width) * height * width
            bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8))
            spilt = (file for file in dataset.files if file.lower().endswith(".ige"))
            return dict.fromkeys(spilt, size * pixel_bytes * bits // 8)
    return {}


def _reads_past_its_end(dataset: Any) -> bool:
    """A PCIDSK header also counts room for more tiles, so a short file may yet be whole.

    It is whole if other bytes in the place of the missing ones change no pixel.
    """
    file = dataset.files[0]
    size, promised = vsi.size_of(file), 512 * int(vsi.read_bytes(file, 32)[16:])
    if size >= promised:
        return False
    padded = (
        f"<VSISparseFile><Length>{promised}</Length><SubfileRegion>"
        f"<Filename>{escape(file)}</Filename><RegionLength>{size}</RegionLength></SubfileRegion>"
        f"<ConstantRegion><DestinationOffset>{size}</DestinationOffset><Value>65</Value>"
        f"<RegionLength>{promised - size}</RegionLength></ConstantRegion></VSISparseFile>"
    )
    with (
        suppress(*GDAL_ERRORS),
        MemoryFile(padded.encode(), ext="xml") as description,
        rasterio.open(f"/vsisparse/{description.name}", driver="PCIDSK") as other,
    ):
        return any(dataset.checksum(index) != other.checksum(index) for index in other.indexes)
    return True


def _is_short_netcdf(file: str) -> bool:
    """HDF5 guards netCDF-4. SciPy maps each variable of the classic format, or fails to."""
    if not Path(file).is_file() or vsi.read_bytes(file, 4) not in (b"CDF\1", b"CDF\2"):
        return False
    from scipy.io import netcdf_file

    with warnings.catch_warnings(action="ignore"), suppress(ValueError), netcdf_file(file):
        return False
    return True
