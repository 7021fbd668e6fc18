"""Composite STAC items in 30-day periods with odc-stac, xarray and Dask.

Arguments: the items, the output, Dask's threads, and optionally the bounds.
"""

import sys

import dask
import numpy as np
import odc.stac
import pystac
import rasterio
from compositing import composite

path, output, threads, *bounds = sys.argv[1:]
items = pystac.ItemCollection.from_file(path)
bands = [key for key in items[0].assets if key != "scl"]
odc.stac.configure_rio(cloud_defaults=True)
area = {}
if bounds:
    left, bottom, right, top = map(float, bounds)
    grid = odc.stac.output_geobox(list(odc.stac.parse_items(items)))
    area = {"x": (left, right), "y": (bottom, top), "crs": grid.crs, "resolution": grid.resolution}
data = odc.stac.load(items, [*bands, "scl"], chunks={"x": 1024, "y": 1024}, **area)
clear = ~data.scl.isin([0, 1, 3, 8, 9, 10])
stack = (data[bands].to_dataarray("band") * clear).transpose("time", "band", "y", "x").data
days = data.time.values.astype("M8[D]")
period_of = (days - days[0]).astype(int) // 30
layers = (period_of[-1] + 1) * len(bands)


def reduce(block: np.ndarray) -> np.ndarray:
    """The same tuned NumPy as the local peer: xarray's own median is several times slower."""
    flat = block.reshape(*block.shape[:2], -1)
    return composite(flat, period_of).astype("uint16").reshape(layers, *block.shape[2:])


stack = stack.rechunk({0: -1, 1: -1, 2: 256})
result = stack.map_blocks(reduce, drop_axis=0, chunks=(layers, *stack.chunks[2:]), dtype="uint16")
with dask.config.set(scheduler="threads", num_workers=int(threads)):
    values = result.compute()
grid = data.odc.geobox
shape = {"count": layers, "height": grid.height, "width": grid.width, "dtype": "uint16"}
placed = {"crs": grid.crs.wkt, "transform": grid.transform, "tiled": True, "interleave": "band"}
with rasterio.open(output, "w", **shape, **placed) as raster:
    raster.write(values)
