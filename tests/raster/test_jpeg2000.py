"""Small windows of JPEG 2000, against the whole tiles that GDAL decodes."""

from zipfile import ZipFile

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from image_files import grid
from rasterio.windows import Window
from support import UTM, write_raster

import rsclass
from rsclass.errors import ImageError
from rsclass.raster import file, jpeg2000, patches
from rsclass.raster.opening import open_image
from rsclass.raster.tile import SparseSource

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.integers(0, 50, (700, 1300)).cumsum(axis=1) % 4000 + 1
LOSSLESS = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
TILES = {"blockxsize": 640, "blockysize": 640}


def write(path, values=VALUES, dtype="uint16", **profile):
    write_raster(path, values.astype(dtype), **grid(10), **LOSSLESS | TILES | profile)
    return str(path)


@pytest.mark.parametrize(
    ("dtype", "profile"),
    [
        ("uint16", {"nbits": 15}),
        ("int16", {"blockxsize": 2048, "blockysize": 2048}),
        ("uint8", {"reversible": False, "quality": 20}),
    ],
)
def test_a_window_equals_gdals(tmp_path, dtype, profile):
    path = write(tmp_path / "a.jp2", VALUES - 2000 * (dtype == "int16"), dtype, **profile)
    with rasterio.open(path) as raster:
        whole = raster.read()
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, "a.jp2")
    for box in (0, 0, 1, 1), (630, 635, 20, 9), (1200, 690, 100, 10), (77, 301, 512, 32):
        window = Window(*box)
        out = np.empty((1, window.height, window.width), dtype)
        assert jpeg2000.read_window(f"/vsizip/{tmp_path}/a.zip/a.jp2", window, out)
        assert np.array_equal(out, whole[:, *window.toslices()])


def test_one_huge_tile_is_left_to_gdal(tmp_path):
    path = write(tmp_path / "a.jp2", np.ones((2100, 2100)), blockxsize=4096, blockysize=4096)
    assert not jpeg2000.read_window(path, Window(0, 0, 5, 5), np.empty((1, 5, 5), "uint16"))
    assert (SparseSource(open_image(path).uninspected()).read(Window(0, 0, 5, 5)).values == 1).all()


def test_a_file_cut_short_is_refused_by_name(tmp_path):
    path = write(whole := tmp_path / "a.jp2")
    scene = SparseSource(open_image(path).uninspected())
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 3])
    with pytest.raises(ImageError, match=r"a\.jp2 is truncated or damaged"):
        scene.read(Window(1290, 690, 5, 5))


@pytest.mark.parametrize(("polygons", "decodes_tiles"), [(2, False), (60, True)])
def test_training_decodes_tiles_only_for_many_labels(
    tmp_path, monkeypatch, polygons, decodes_tiles
):
    layers = VALUES, VALUES[::-1], VALUES[:, ::-1]
    bands = [write(tmp_path / f"B{n}.jp2", values) for n, values in enumerate(layers, 2)]
    write_raster(stack := tmp_path / "stack.tif", np.array(layers, "uint16"), **grid(10))
    columns = np.linspace(100, 1100, polygons).astype(int)
    x, y = grid(10)["transform"] @ (columns, RANDOM.integers(0, 600, polygons))
    boxes, ids = shapely.to_wkb(shapely.box(x, y - 80, x + 80, y)), np.arange(polygons) % 2 + 1
    labels, kind = tmp_path / "a.gpkg", {"geometry_type": "Polygon", "crs": UTM["crs"]}
    pyogrio.raw.write(labels, boxes, [ids], ["class"], **kind)
    rsclass.train(stack, labels, tmp_path / "stack.rsc", save_samples=tmp_path / "stack.csv")

    monkeypatch.setattr(patches, "_is_large", lambda grid: True)
    tiles, read_layers = [], file.read_layers
    monkeypatch.setattr(file, "read_layers", lambda *all_: tiles.append(read_layers(*all_)))
    rsclass.train(bands, labels, tmp_path / "bands.rsc", save_samples=tmp_path / "bands.csv")
    ours, theirs = ((tmp_path / f"{n}.csv").read_text().splitlines() for n in ("bands", "stack"))
    assert ours[1:] == theirs[1:] and len(ours) == 1 + 64 * polygons
    assert bool(tiles) == decodes_tiles
