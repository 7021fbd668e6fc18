"""A series over HTTP, beside odc-stac with Dask: python -m benchmarks.http_series [CASE...]

The workload `series` becomes a deflate COG for each band and date, with an SCL mask, on a local
server that delays every reply. Both sides write 30-day medians.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import shapely
from rasterio.warp import transform_bounds
from rasterio.windows import Window, bounds

from benchmarks import series
from benchmarks.calls import RSCLASS
from benchmarks.http_server import FileServer
from benchmarks.peers.libraries import PYTHON
from benchmarks.process import Command, Timing, measure
from benchmarks.workloads import FOLDER, workload

DELAY_SECONDS, BLOCK = 0.05, 512
CASES = {
    "series-http": Window(0, 0, series.SIDE, series.SIDE),
    "series-http-window": Window(600, 300, 800, 600),
}
PEER_THREADS = (8, 32)  # the faster counts; Dask's default, one for each core, mostly waits


def write_cogs(folder: Path) -> None:
    for path in workload("series").images:
        if (day := folder / path.stem[-10:]).joinpath("scl.tif").exists():
            continue
        day.mkdir(parents=True, exist_ok=True)
        with rasterio.open(path) as scene:
            layers = dict(zip(scene.descriptions, scene.read(), strict=True))
        layers["scl"] = np.where(layers["B2"] == 0, 9, 4).astype("uint8")
        layout = {"driver": "COG", "compress": "deflate", "blocksize": BLOCK, "overviews": "none"}
        for name, values in layers.items():
            profile = {"count": 1, "dtype": values.dtype, "nodata": 0, **layout, **series.GRID}
            with rasterio.open(day / f"{name}.tif", "w", predictor="yes", **profile) as raster:
                raster.write(values, 1)


def item(day: Path, url: str) -> dict:
    with rasterio.open(day / "scl.tif") as raster:
        box = transform_bounds(raster.crs, 4326, *raster.bounds)
        placed = {"proj:shape": raster.shape, "proj:transform": raster.transform[:6]}
        placed["proj:epsg"] = raster.crs.to_epsg()
    assets = {}
    for name in (*series.SeriesRecipe().bands, "scl"):
        stored = {"data_type": "uint8"} if name == "scl" else {"data_type": "uint16", "scale": 1e-4}
        href = f"{url}/{day.name}/{name}.tif"
        described = {
            "type": "image/tiff",
            "roles": ["data"],
            "raster:bands": [stored | {"nodata": 0}],
        }
        assets[name] = {"href": href, **described}
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "stac_extensions": ["https://stac-extensions.github.io/projection/v1.1.0/schema.json"],
        "id": day.name,
        "bbox": box,
        "geometry": shapely.box(*box).__geo_interface__,
        "properties": {"datetime": f"{day.name}T08:00:00Z", "platform": "sentinel-2a", **placed},
        "assets": assets,
        "links": [],
    }


def bytes_needed(folder: Path, window: Window) -> int:
    """Of the blocks that the window touches, in every file."""
    rows, columns = (range(a // BLOCK, -(-b // BLOCK)) for a, b in window.toranges())
    total = 0
    for path in folder.glob("*/*.tif"):
        with rasterio.open(path) as raster:
            total += sum(raster.block_size(1, row, column) for row in rows for column in columns)
    return total


def agreement(ours: Path, theirs: Path) -> float:
    """The share of values within one count, since halves may be rounded either way."""
    with rasterio.open(ours) as first, rasterio.open(theirs) as second:
        pairs = ((first.read(n).astype(int), second.read(n)) for n in first.indexes)
        return float(np.mean([(abs(a - b) <= 1).mean() for a, b in pairs]))


def run_case(name: str, server: FileServer, scratch: Path) -> None:
    window, needed = CASES[name], bytes_needed(server.folder, CASES[name])
    items, ours, theirs = (scratch / file for file in ("items.json", "ours.tif", "theirs.tif"))
    features = [item(day, server.url) for day in sorted(server.folder.iterdir())]
    items.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    corners = list(map(str, bounds(window, series.GRID["transform"])))

    def timed(label: str, command: Command) -> Timing:
        timing = measure(command, server.sent.clear, inputs=list(server.folder.glob("*/*")))
        share = sum(length for *_, length in server.sent) / needed
        print(
            f"  {label}: {timing.seconds:.2f} s, {timing.peak_mb:.0f} MB, {share:.3f} x the bytes"
        )
        return timing

    print(f"{name}: {needed / 1e6:.0f} MB needed")
    options = ["--every", "30d", "--bounds", *corners, "--co", "COMPRESS=NONE", "--overwrite"]
    own = timed("rsclass", [RSCLASS, "composite", items, "-o", ours, *options])
    script = Path(__file__).with_name("peers") / "scripts" / "odc_series.py"
    best = min(
        timed(f"odc-stac, {n} threads", [PYTHON, script, items, theirs, str(n), *corners]).seconds
        for n in PEER_THREADS
    )
    print(f"  {best / own.seconds:.2f} x as fast; {agreement(ours, theirs):.2%} of values agree")


def main() -> None:
    write_cogs(folder := FOLDER / "series-http")
    with FileServer(folder, DELAY_SECONDS) as server, TemporaryDirectory(dir=FOLDER) as scratch:
        for name in sys.argv[1:] or CASES:
            run_case(name, server, Path(scratch))


if __name__ == "__main__":
    main()
