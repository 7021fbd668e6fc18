"""What a map holds: codes, colours, sidecars, areas and layout."""

import json
import math
from xml.etree.ElementTree import parse

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from image_files import classify, train
from matplotlib.image import imread
from rasterio import warp
from support import UTM, refusal, run, run_json, synthetic_scene, write_raster

from rsclass.raster.file import Raster
from rsclass.raster.maps import MapCodes
from rsclass.report.quicklook import map_picture

IMAGE, TRUTH = synthetic_scene(noise=2)


@pytest.fixture
def image(tmp_path):
    """With a pixel of nodata and one like no class, in the top left corner."""
    values = IMAGE.copy()
    values[:, 0, 0], values[:2, 0, 1] = 9999, 900
    return write_raster(tmp_path / "image.tif", values, nodata=9999)


@pytest.fixture
def model(tmp_path):
    return train(tmp_path, write_raster(tmp_path / "training.tif", IMAGE), TRUTH)


@pytest.mark.parametrize(
    ("ids", "dtype", "unclassified"),
    [
        ([1, 2, 7, 254], "uint8", 0),
        ([0, 1, 2, 253], "uint8", 254),
        ([0, 1, 2, 254], "uint16", 65534),
        ([1, 2, 3, 255], "uint16", 0),
        ([1, 2, 3, 65535], "uint32", 0),
        ([-5, 1, 2, 3], "int16", 0),
        ([-5, 0, 2, 2**31 - 3], "int32", 2**31 - 2),
    ],
)
def test_ids_are_kept_in_the_smallest_type(tmp_path, image, ids, dtype, unclassified):
    expected = np.array(ids, "int32")[TRUTH - 1]
    labels = write_raster(tmp_path / "labels.tif", expected, nodata=-99)
    model = train(tmp_path, write_raster(tmp_path / "training.tif", IMAGE), labels)
    pixels, _ = classify(image, model, "--max-distance", 50)
    expected = expected.astype(dtype)
    expected[0, :2] = np.iinfo(dtype).max, unclassified
    np.testing.assert_array_equal(pixels, expected, strict=True)
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.nodata == np.iinfo(dtype).max
        assert int(dataset.tags()["RSCLASS_UNCLASSIFIED"]) == unclassified
        assert (dataset.crs, dataset.transform) == (UTM["crs"], UTM["transform"])
        assert dataset.profile["tiled"] and dataset.profile["compress"] == "deflate"


@pytest.mark.parametrize("options", [(), ("--cog",)])
def test_gdal_reads_the_names_and_colours(tmp_path, image, options):
    names = ["water", "forêt & <bois>", '=1+"2"', "$a_b$"]
    owners = TRUTH[0].tolist()
    places = [UTM["transform"] @ (x + 0.5, y + 0.5) for y in (5, 6) for x in range(len(owners))]
    points = [
        {
            "type": "Feature",
            "properties": {"id": 2 * owner, "name": names[owner - 1]},
            "geometry": {"type": "Point", "coordinates": place},
        }
        for owner, place in zip(owners * 2, places, strict=True)
    ]
    crs = {"type": "name", "properties": {"name": UTM["crs"]}}
    labels = tmp_path / "labels.geojson"
    labels.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": points}))
    model = train(tmp_path, image, labels, "--field", "id", "--name-field", "name")
    pixels, _ = classify(image, model, "--quicklook", tmp_path / "map.png", *options)
    classes = run_json("info", tmp_path / "map.tif")["classes"]

    # A VRT shows all that GDAL has understood of a file and its sidecar.
    rasterio.shutil.copy(tmp_path / "map.tif", tmp_path / "seen.vrt", driver="VRT")
    band = parse(tmp_path / "seen.vrt").find("VRTRasterBand")
    assert [category.text for category in band.iter("Category")][2::2] == names
    colours = [[int(entry.get(f"c{i}")) for i in (1, 2, 3)] for entry in band.iter("Entry")]
    style = parse(tmp_path / "map.qml").iter("paletteEntry")
    for item, row, entry in zip(classes, band.iter("Row"), style, strict=True):
        rgb = list(bytes.fromhex(item["colour"][1:]))
        cells = [item["id"], (pixels == item["id"]).sum(), item["name"], *rgb, 255]
        assert [cell.text for cell in row] == list(map(str, cells))
        assert colours[item["id"]] == rgb
        assert (entry.get("label"), entry.get("color")) == (item["name"], item["colour"])
        drawn = np.rint(imread(tmp_path / "map.png")[..., :3] * 255)
        assert (drawn == rgb).all(axis=-1).mean() > 0.1


def test_the_picture_shows_nodata_clear_and_unclassified_black(tmp_path, image, model):
    classify(image, model, "--max-distance", 50)
    codes = MapCodes.tagged_in(Raster(tmp_path / "map.tif"))
    corner = map_picture(tmp_path / "map.tif", codes)[0, :3].tolist()
    assert corner == [[0, 0, 0, 0], [0, 0, 0, 255], [*codes.legend[0].rgb, 255]]


def test_a_thinned_picture_is_what_gdal_would_show(tmp_path, image, model):
    classify(image, model)
    codes = MapCodes.tagged_in(Raster(tmp_path / "map.tif"))
    with rasterio.open(tmp_path / "map.tif") as dataset:
        expected = [dataset.colormap(1)[code] for code in dataset.read(1, out_shape=(7, 10)).flat]
    assert np.array_equal(map_picture(tmp_path / "map.tif", codes, 10).reshape(-1, 4), expected)


def equal_area_hectares(crs, transform, columns):
    """Of a stripe of the scene, by PROJ's equal-area projection of its outline."""
    outline = shapely.box(columns[0], 0, columns[-1] + 1, len(TRUTH)).segmentize(0.1)
    xs, ys = transform @ tuple(shapely.get_coordinates(outline).T)
    return shapely.Polygon(zip(*warp.transform(crs, "EPSG:6933", xs, ys), strict=True)).area / 1e4


@pytest.mark.parametrize(
    ("crs", "transform", "tolerance"),
    [
        ("EPSG:4326", Affine(0.001, 0, 10, 0, -0.001, 60), 1e-6),
        ("EPSG:4326", Affine(1, 0, -30, 0, -1, 80), 1e-3),
        ("EPSG:3857", Affine(500, 0, 1e6, 0, -500, 8e6), 1e-5),
        ("EPSG:3857", Affine(30, 0, 1e6, 0, -30, 0), 1e-5),
        ("EPSG:2264", Affine(100, 0, 2e6, 0, -100, 7e5), 1e-3),  # feet
        ("EPSG:32633", UTM["transform"] @ Affine.rotation(25), 1e-3),
        ("EPSG:32633", Affine(30, 0, 500_000, 0, 20, 5e6), 1e-3),  # south up
    ],
)
def test_areas_are_true_hectares(tmp_path, model, crs, transform, tolerance):
    image = write_raster(tmp_path / "a.tif", IMAGE, crs=crs, transform=transform)
    result = run_json("classify", image, "--model", model, "-o", tmp_path / "map.tif")
    for item in result["classes"]:
        expected = equal_area_hectares(crs, transform, np.flatnonzero(TRUTH[0] == item["id"]))
        assert math.isclose(item["area_ha"], expected, rel_tol=tolerance)
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.crs == crs and dataset.transform.almost_equals(transform)


def test_with_no_crs_there_are_only_pixels(tmp_path, model):
    image = write_raster(tmp_path / "a.tif", IMAGE, crs=None, transform=None)
    result = run_json("classify", image, "--model", model, "-o", tmp_path / "map.tif")
    assert [(item["pixels"], item["area_ha"]) for item in result["classes"]] == [
        (count, None) for count in np.bincount(TRUTH.ravel())[1:]
    ]
    assert not Raster(tmp_path / "map.tif").grid.is_georeferenced


def test_a_cog_has_overviews_that_keep_classes(tmp_path):
    labels = write_raster(tmp_path / "labels.tif", TRUTH * 50)
    model = train(tmp_path, write_raster(tmp_path / "a.tif", IMAGE), labels)
    image = write_raster(tmp_path / "a.tif", np.tile(IMAGE[..., :69], (1, 12, 16)))
    plain, _ = classify(image, model)
    np.testing.assert_array_equal(classify(image, model, "--cog")[0], plain)
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert dataset.overviews(1) == [2, 4]
    with rasterio.open(tmp_path / "map.tif", overview_level=1) as dataset:
        assert np.unique(dataset.read()).tolist() == [50, 100, 150, 200]
    assert sorted(p.name for p in tmp_path.glob("*map*")) == [
        "map.qml",
        "map.tif",
        "map.tif.aux.xml",
    ]


@pytest.mark.parametrize("options", [(), ("--cog",), ("--co", "TILED=NO")])
@pytest.mark.parametrize("compression", ["zstd", "lzw", "none"])
def test_creation_options_change_no_pixel(tmp_path, image, model, options, compression):
    plain, _ = classify(image, model)
    assert np.array_equal(
        classify(image, model, "--co", f"compress={compression}", *options)[0], plain
    )
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.profile.get("compress", "none") == compression


@pytest.mark.parametrize(
    "options",
    [
        ("--co", "COMPRESS=JPEG"),
        ("--co", "COMPRES=LZW"),
        ("--co", "NBITS=1"),
        ("--co", "BLOCKXSIZE=7"),
        ("--co", "PREDICTOR=3"),
        ("--co", "RESAMPLING=AVERAGE", "--cog"),
    ],
)
def test_harmful_creation_options_are_refused(tmp_path, image, model, options):
    assert "--co" in refusal(
        "classify", image, "--model", model, "-o", tmp_path / "o.tif", *options
    )
    assert not list(tmp_path.glob("*o.*"))


def test_a_replaced_map_keeps_no_stale_sidecar(tmp_path, image, model):
    classify(image, model)
    for name in ("map.tif.ovr", "map.tif.msk", "map.tif.aux.xml", "map.qml", "map.tfw"):
        (tmp_path / name).write_text("stale")
    classify(image, model)
    assert not [path for path in tmp_path.glob("map*") if path.read_bytes() == b"stale"]


def test_nothing_is_overwritten_unasked(tmp_path, image, model):
    command = "classify", image, "--model", model, "-o"
    run(*command, tmp_path / "map.tif")
    (tmp_path / "mine.qml").write_text("<!DOCTYPE qgis><qgis/>")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for options, cause in (
        ([tmp_path / "map.tif"], "--overwrite"),
        ([tmp_path / "mine.tif"], "mine.qml already exists"),
        ([image, "--overwrite"], "is an input"),
        ([model, "--overwrite"], "is an input"),
        ([tmp_path / "a.tif", "--distance", tmp_path / "a.tif"], "same name"),
        ([tmp_path / "absent" / "a.tif"], "no folder"),
        ([tmp_path / "a.png"], "ends in .tif"),
    ):
        assert cause in refusal(*command, *options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    (tmp_path / "map.tif").unlink()
    run(*command, tmp_path / "map.tif")  # our own sidecars stand in nobody's way
