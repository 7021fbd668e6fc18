"""Write a series as one stack of cloud-free periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.errors import OptionError
from rsclass.raster.engine import plan, sweep
from rsclass.raster.options import ImageOptions, ImagePaths, OutputFormat
from rsclass.raster.tile import Tile
from rsclass.raster.writer import create_raster
from rsclass.series.compositing import quantile_of
from rsclass.series.options import DateLike, SeriesOptions
from rsclass.series.reading import SeriesContents, read_series
from rsclass.series.source import Series, Units
from rsclass.staging import PathLike, Staging


@dataclass(frozen=True)
class CompositeResult:
    bands: list[str]
    contents: SeriesContents

    def to_json(self) -> dict[str, Any]:
        return {**self.contents.to_json(), "bands": self.bands}


def composite(
    image: ImagePaths,
    output: PathLike,
    *,
    start: DateLike | None = None,
    end: DateLike | None = None,
    every: str | None = None,
    stats: Sequence[str] = (),
    reading: ImageOptions | None = None,
    output_format: OutputFormat | None = None,
    overwrite: bool = False,
) -> CompositeResult:
    """Write each period's `stats` (by default the median) of the valid dates in `image`.

    Periods of `every` ("30d", "1m" or "all") run from `start` through `end`. One with no valid
    date lies on the line between its neighbours.
    """
    options = SeriesOptions(start=start, end=end, every=every)
    stats = [stats] if isinstance(stats, str) else list(stats) or ["median"]
    if len({name if name == "count" else quantile_of(name) for name in stats}) < len(stats):
        raise OptionError(f"--stat {' '.join(stats)} asks for one statistic twice.")
    Staging([output], overwrite=overwrite)  # refuses before the reading, too
    found = read_series(image, reading or ImageOptions(), options)
    series = replace(found.cube.series(found.season, stats), as_stored=True)
    with Staging([output], inputs=series.files, overwrite=overwrite) as staging:
        _write(series, staging.path(output), output_format or OutputFormat())
    return CompositeResult([str(band) for band in series.bands], found)


def _write(series: Series, path: Path, output_format: OutputFormat) -> None:
    encode = _Encoding.of(series)
    # Four tiles may wait to be written, beside the two threads' own.
    tiling = plan(series, extra_bytes=2 * len(series.bands) * encode.dtype.itemsize)
    names = [str(band) for band in series.bands]
    units: Units = ()
    if series.shared_units:
        of_count = ((1, 0),) if series.counted else ()
        units = series.shared_units * len(series.statistics) + of_count
    with create_raster(
        path,
        tiling,
        output_format.for_reflectance(),
        dtype=encode.dtype,
        nodata=encode.nodata,
        descriptions=names,
        units=units * len(series.season),
    ) as dataset:
        tiles = sweep(series, encode, tiling.windows, together=tiling.together, task="Compositing")
        for window, values in tiles:
            dataset.write(values, window=window)


@dataclass(frozen=True)
class _Encoding:
    """A tile's values as the stack holds them."""

    dtype: np.dtype
    nodata: float
    may_clash: bool = False  # a composite may come out at `nodata`

    @classmethod
    def of(cls, series: Series) -> "_Encoding":
        bands = [b for day in series.observations for scene in day.scenes for b in scene.bands]
        dtype, *others = {band.dtype for band in bands}
        if others or not series.shared_units or (series.counted and dtype.itemsize == 1):
            dtype = series.dtype
        nodata, *unlike = {band.nodata for band in bands}
        if dtype.kind == "f":
            return cls(dtype, np.nan)
        limits = np.iinfo(dtype)
        # A count may well be zero.
        if unlike or nodata is None or not limits.min <= nodata <= limits.max or series.counted:
            return cls(dtype, limits.min or limits.max, may_clash=True)
        return cls(dtype, int(nodata), may_clash=limits.min < nodata < limits.max)

    def __call__(self, tile: Tile) -> np.ndarray:
        values, gaps = tile.values.astype(self.dtype, copy=False), ~tile.valid
        has_gaps = gaps.any()
        for layer in values:
            if self.may_clash and (clashes := layer == self.nodata).any():
                # As GDAL does: halfway between -1 and 1 must not become a nodata of 0.
                layer[clashes] = self.nodata + (-1 if self.nodata > 0 else 1)
            if has_gaps:
                layer[gaps] = self.nodata
        return values
