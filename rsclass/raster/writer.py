"""Write a tiled, compressed GeoTIFF window by window, and prove that all of it reached the disk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import DTypeLike
from rasterio.windows import Window

from rsclass import settings
from rsclass.errors import OutputError
from rsclass.gdal_errors import GDAL_ERRORS, first_cause
from rsclass.raster.engine import Tiling
from rsclass.raster.libtiff import WriteWatch
from rsclass.raster.options import OutputFormat
from rsclass.raster.tile_writer import appending_tiles
from rsclass.staging.endings import require_ending
from rsclass.waiting import interruptibly

_CHECK_SPACE = "Check that the disk has space"
_USUAL_OPTIONS = [{}, {"COMPRESS": "DEFLATE"}, {"COMPRESS": "NONE"}]  # GDAL writes any others


class RasterWriter(Protocol):
    def write(self, values: np.ndarray, window: Window) -> None: ...


@dataclass(frozen=True)
class _GdalWriter:
    dataset: Any
    watch: WriteWatch

    def write(self, values: np.ndarray, window: Window) -> None:
        self.dataset.write(values, window=window)
        self.watch.check()  # a full disk ends the work now, not when the file closes


@contextmanager
def create_raster(
    path: Path,
    tiling: Tiling,
    options: OutputFormat,
    *,
    dtype: DTypeLike,
    nodata: float,
    descriptions: Sequence[str],
    units: Sequence[tuple[float, float]] = (),
    colours: Mapping[int, tuple[int, ...]] | None = None,
    tags: Mapping[str, object] | None = None,
) -> Iterator[RasterWriter]:
    """A file with a band per description, to be written in `tiling`'s windows.

    `units` are each band's scale and offset.
    """
    require_ending(path, "GeoTIFF")
    grid = tiling.grid
    block_height, block_width = tiling.output_block
    asked = {name.upper(): value for name, value in options.creation_options.items()}
    layout = {
        "TILED": "YES",
        "BLOCKYSIZE": block_height,
        "BLOCKXSIZE": block_width,
        "INTERLEAVE": "BAND",
        "ENDIANNESS": "NATIVE",  # as `TileWriter` writes, whatever GDAL's settings say
        "COMPRESS": "DEFLATE",
        "ZLEVEL": 1,
        "ZSTD_LEVEL": 1,
        "BIGTIFF": "IF_SAFER",
        "NUM_THREADS": settings.current().workers,
        # Write every block that is given, but fill in no others: that would delay a Ctrl-C.
        "SPARSE_OK": "YES",
        "@WRITE_EMPTY_TILES_SYNCHRONOUSLY": "YES",
    }
    if len(descriptions) > 1:
        layout["PHOTOMETRIC"] = "MINISBLACK"  # or the fourth band of bytes would be transparency
    watch = WriteWatch()
    is_usual = options.cog or {k: str(v).upper() for k, v in asked.items()} in _USUAL_OPTIONS
    plain = path.with_name(path.name + ".plain") if options.cog else path
    try:
        with rasterio.open(
            plain,
            "w",
            driver="GTiff",
            height=grid.height,
            width=grid.width,
            count=len(descriptions),
            dtype=np.dtype(dtype).name,
            nodata=nodata,
            crs=grid.crs,
            transform=grid.transform if grid.is_georeferenced else None,
            **(layout if options.cog else layout | asked),
        ) as dataset:
            dataset.descriptions = tuple(descriptions)
            dataset.update_tags(**(tags or {}))
            if units:
                dataset.scales, dataset.offsets = zip(*units, strict=True)
            if colours:
                dataset.write_colormap(1, colours)
            if not is_usual:
                yield _GdalWriter(dataset, watch)
        watch.check()
        if is_usual:
            with appending_tiles(plain, nodata) as writer:
                yield writer
        else:
            _require_complete(plain, path.name)
        if options.cog:
            # Averaging class codes would invent classes.
            resampling = "AVERAGE" if np.dtype(dtype).kind == "f" else "MODE"
            cog = {name: layout[name] for name in ("COMPRESS", "BIGTIFF", "NUM_THREADS")}
            _copy_as_cog(plain, path, {**cog, "LEVEL": 1, "RESAMPLING": resampling, **asked})
            watch.check()
            rasterio.shutil.delete(plain, driver="GTiff")  # with any sidecar
            _require_complete(path, path.name)
    except GDAL_ERRORS as error:
        watch.check()
        cause = first_cause(error).replace(str(plain), path.name)
        remedy = "Check the --co options" if asked else _CHECK_SPACE
        raise OutputError(f"Cannot write {path.name}: {cause}. {remedy}.") from error


def _copy_as_cog(source: Path, target: Path, options: dict[str, Any]) -> None:
    def copy() -> None:
        # GDAL stages the overviews in ZSTD, at a slow level by default.
        with rasterio.Env(GDAL_NUM_THREADS=options["NUM_THREADS"], ZSTD_LEVEL_OVERVIEW=1):
            rasterio.shutil.copy(source, target, driver="COG", **options)

    with rasterio.Env(GDAL_CACHEMAX=64 << 20):
        interruptibly(copy)


def _require_complete(path: Path, name: str) -> None:
    """GDAL only logs a write that fails as the file closes, so look for every block."""
    size = path.stat().st_size
    with rasterio.open(path) as dataset:
        block_height, block_width = dataset.block_shapes[0]
        for band in dataset.indexes:
            for row in range(-(-dataset.height // block_height)):
                for column in range(-(-dataset.width // block_width)):
                    start, length = (
                        int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)
                        for item in ("OFFSET", "SIZE")
                    )
                    if not (length and 0 < start <= size - length):
                        cause = "part of it did not reach the disk"
                        raise OutputError(f"Cannot write {name}: {cause}. {_CHECK_SPACE}.")
