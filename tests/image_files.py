"""Helpers for the tests of what is read from images and written to maps."""

import numpy as np
from affine import Affine
from support import read_raster, run, write_raster

from rsclass.raster.opening import open_image
from rsclass.raster.options import ImageOptions

NODATA = 255  # of a map with few classes


def grid(metres=30, east=0, south=0):
    return {"transform": Affine(metres, 0, 500_000 + east, 0, -metres, 5_000_000 - south)}


def read_scene(paths, **options):
    """The values of the bands in use, and which pixels are valid."""
    scene = open_image(paths, ImageOptions(**options)).scene()
    tile = scene.read(scene.grid.window)
    return tile.values, tile.valid


def write_bands(folder, image, names, pattern="{}.tif", **profile):
    folder.mkdir(parents=True, exist_ok=True)
    pairs = zip(names, image, strict=True)
    return [write_raster(folder / pattern.format(name), band, **profile) for name, band in pairs]


def train(folder, image, truth, *options):
    """A model of `image` (a path or several), labelled all over by `truth`."""
    labels = write_raster(folder / "truth.tif", truth) if isinstance(truth, np.ndarray) else truth
    model = folder / "model.rsc"
    run("train", *_several(image), "-l", labels, "-o", model, "--overwrite", *options)
    return model


def classify(image, model, *options):
    """The map's pixels and the messages."""
    output = model.with_name("map.tif")
    result = run(
        "classify", *_several(image), "--model", model, "-o", output, "--overwrite", *options
    )
    return read_raster(output), result.stderr


def virtual_image(path, side, bands):
    """IMAGE stretched to any size, at no cost in disk."""
    sources = (
        f'<VRTRasterBand dataType="UInt16"><SimpleSource><SourceBand>{band % 5 + 1}</SourceBand>'
        '<SourceFilename relativeToVRT="1">image.tif</SourceFilename>'
        '<SrcRect xOff="0" yOff="0" xSize="70" ySize="48"/>'
        f'<DstRect xOff="0" yOff="0" xSize="{side}" ySize="{side}"/></SimpleSource></VRTRasterBand>'
        for band in range(bands)
    )
    size = f'rasterXSize="{side}" rasterYSize="{side}"'
    path.write_text(f"<VRTDataset {size}>{''.join(sources)}</VRTDataset>")
    return path


def _several(paths):
    return paths if isinstance(paths, list) else [paths]


def read_window(raster, window, indexes, dtype):
    out = np.empty((len(indexes), window.height, window.width), dtype)
    raster.read(raster.grid, window, indexes, out)
    return out
