"""Files that are tiles of one image."""

import numpy as np
import pytest
from affine import Affine
from image_files import NODATA, classify, grid, read_scene, train
from rasterio.warp import transform
from support import refusal, run, synthetic_scene, write_raster

IMAGE, TRUTH = synthetic_scene(bands=3, shape=(40, 60))
CORNERS = [(0, 0), (0, 30), (20, 0), (20, 30)]


def export(folder, corners=CORNERS, name="area", image=IMAGE, size=(20, 30), **profile):
    """As Earth Engine names and cuts them."""
    folder.mkdir(exist_ok=True)
    return [
        write_raster(
            folder / f"{name}-{row:010}-{column:010}.tif",
            image[:, row : row + size[0], column : column + size[1]],
            **grid(30, 30 * column, 30 * row),
            **profile,
        )
        for row, column in corners
    ]


@pytest.mark.parametrize("part", ["", "*.tif"])
def test_tiles_give_the_map_of_the_whole_image(tmp_path, part):
    export(tmp_path / "export")
    model = train(tmp_path, whole := write_raster(tmp_path / "whole.tif", IMAGE), TRUTH)
    pixels, messages = classify(tmp_path / "export" / part, model)
    np.testing.assert_array_equal(pixels, classify(whole, model)[0])
    assert "Mosaicking 4 tiles" in messages and "Warning" not in messages


def test_each_band_may_have_its_own_tiles(tmp_path):
    for name, band in zip(["B2", "B3", "B4"], IMAGE, strict=True):
        export(tmp_path, name=name, image=band[None])
    np.testing.assert_array_equal(read_scene(tmp_path)[0], IMAGE)


def test_a_missing_tile_is_nodata_and_is_said(tmp_path):
    model = train(tmp_path, write_raster(tmp_path / "whole.tif", IMAGE), TRUTH)
    pixels, messages = classify(export(tmp_path / "export", CORNERS[1:]), model)
    assert (pixels == NODATA).sum() == (pixels[:20, :30] == NODATA).sum() == 600
    assert "No tile covers 25.0%" in messages


@pytest.mark.parametrize("nodata", [None, 9])
def test_where_tiles_overlap_a_collar_gives_way(tmp_path, nodata):
    collared = IMAGE.copy()
    collared[..., 28:] = nodata or 0
    west = export(tmp_path, [(0, 0)], "west", collared, (40, 34), nodata=nodata)
    east = export(tmp_path, [(0, 26)], "east", IMAGE, (40, 34), nodata=nodata)
    values, valid = read_scene(west + east)
    np.testing.assert_array_equal(values, IMAGE)
    assert valid.all()


def test_a_tile_may_lie_in_the_next_zone(tmp_path):
    west = write_raster(tmp_path / "west.tif", IMAGE)
    [x], [y] = transform(32633, 32634, [500_000 + 1800], [5_000_000])
    placed = {"crs": 32634, "transform": Affine(30, 0, x, 0, -30, y)}
    east = write_raster(tmp_path / "east.tif", IMAGE + 1000, **placed)
    values, valid = read_scene([west, east])
    assert ((values[0] > 999) & valid).sum() == pytest.approx(TRUTH.size, rel=0.03)
    assert ((values[0] < 999) & valid).sum() == TRUTH.size


def test_dates_of_one_place_are_still_stacked(tmp_path):
    june = write_raster(tmp_path / "06.tif", IMAGE)
    july = write_raster(tmp_path / "07.tif", IMAGE, **grid(30, 90))
    assert len(read_scene([june, july])[0]) == 6


def test_two_bands_of_two_places_are_no_tiles(tmp_path):
    red = write_raster(tmp_path / "B4.tif", IMAGE[0])
    nir = write_raster(tmp_path / "B8.tif", IMAGE[1], **grid(30, 3000))
    assert "does not overlap" in refusal("info", red, nir)


def test_no_tile_is_overwritten(tmp_path):
    tiles = export(tmp_path)
    run("info", *tiles)
    assert "is an input" in refusal("cluster", *tiles, "-o", tiles[-1], "--overwrite")
