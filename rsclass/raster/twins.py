"""Find the windows of a GeoTIFF that hold the same pixels, without decoding them."""

import hashlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import rasterio
from rasterio.windows import Window

from rsclass.raster.file import Raster


def twin_windows(raster: Raster, windows: Sequence[Window]) -> list[list[Window]]:
    """`windows` in groups that are sure to be equal in band 1, as empty ones of labels are."""
    alone = [[window] for window in windows]
    if raster.driver != "GTiff" or raster.has_mask_band or not Path(raster.path).is_file():
        return alone
    (block_height, block_width), groups = raster.block_shape, dict[object, list[Window]]()
    with rasterio.open(raster.path) as dataset, Path(raster.path).open("rb") as stream:
        if dataset.compression is None:  # then reading is no slower than comparing
            return alone

        def stored(row: int, column: int) -> object:
            start, length = (
                int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", 1) or 0)
                for item in ("OFFSET", "SIZE")
            )
            if not length:  # sparse, or a row of one tall strip, which GDAL offers as a block
                return row, column
            stream.seek(start)
            return hashlib.sha256(stream.read(length)).digest()

        for window in windows:
            (top, bottom), (left, right) = window.toranges()
            rows = range(top // block_height, -(-bottom // block_height))
            columns = range(left // block_width, -(-right // block_width))
            cut = top % block_height, left % block_width, window.height, window.width
            blocks = (stored(*block) for block in product(rows, columns))
            groups.setdefault((cut, *blocks), []).append(window)
    return list(groups.values())
