"""Draw as many points from each class of a map, and write a GeoPackage."""

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from job import INPUTS, OUTPUT, option

with rasterio.open(INPUTS[0], num_threads="all_cpus") as raster:
    codes = raster.read(1).ravel()
present = np.flatnonzero(np.bincount(codes[::97]))
random, each = np.random.default_rng(0), int(option("-n")) // len(present)
places = np.concatenate([random.choice(np.flatnonzero(codes == c), each, False) for c in present])
points = shapely.to_wkb(shapely.points(*raster.xy(*np.divmod(places, raster.width))))
layer = {"geometry_type": "Point", "crs": raster.crs.to_wkt()}
pyogrio.raw.write(OUTPUT, points, [codes[places].astype(int)], ["map"], **layer)
print(len(places))
