"""Formats, grids, nodata and masks."""

import json
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from image_files import NODATA, classify, grid, read_scene, train, write_bands
from rasterio import warp
from rasterio.control import GroundControlPoint
from support import UTM, read_raster, refusal, run, synthetic_scene, write_raster

IMAGE, TRUTH = synthetic_scene()


@pytest.fixture
def image(tmp_path):
    return write_raster(tmp_path / "image.tif", IMAGE)


@pytest.fixture
def model(tmp_path, image):
    return train(tmp_path, image, TRUTH)


@pytest.fixture
def clean(image, model):
    pixels, _ = classify(image, model)
    assert (pixels == TRUTH).mean() > 0.9
    return pixels


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("envi.bsq", {"driver": "ENVI"}),
        ("envi", {"driver": "ENVI", "interleave": "bip"}),
        ("erdas.img", {"driver": "HFA"}),
        ("j.jp2", {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}),
        ("cog.tif", {"driver": "COG"}),
        ("odd.data", {}),
        ("forêt d'été [2].tif", {"tiled": True, "blockxsize": 16, "blockysize": 16}),
        ("big-endian.tif", {"endianness": "big", "tiled": True}),
    ],
)
def test_formats_give_the_same_map(tmp_path, model, clean, name, profile):
    path = write_raster(tmp_path / name, IMAGE, **profile)
    np.testing.assert_array_equal(classify(path, model)[0], clean)


def test_vrt_and_zip_give_the_same_map(tmp_path, image, model, clean):
    rasterio.shutil.copy(image, tmp_path / "image.vrt", driver="VRT")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(image, "inner.tif")
    for path in (tmp_path / "image.vrt", f"/vsizip/{tmp_path}/a.zip/inner.tif"):
        np.testing.assert_array_equal(classify(path, model)[0], clean)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64", "float32", "float64"])
def test_types_give_the_same_map(tmp_path, model, clean, dtype):
    path = write_raster(tmp_path / "other.tif", IMAGE.astype(dtype))
    np.testing.assert_array_equal(classify(path, model)[0], clean)


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("strips.tif", {}),
        ("tiles.tif", {"tiled": True, "blockxsize": 32, "blockysize": 32}),
        ("planes.tif", {"tiled": True, "blockxsize": 32, "blockysize": 32, "interleave": "band"}),
        ("deflate.tif", {"compress": "deflate"}),
        ("envi.bsq", {"driver": "ENVI"}),
        ("esri.bil", {"driver": "EHdr"}),
        ("erdas.img", {"driver": "HFA"}),
        ("j.jp2", {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}),
    ],
)
def test_a_truncated_file_is_refused(tmp_path, model, name, profile):
    path = write_raster(tmp_path / name, IMAGE, **profile)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert name in refusal("classify", path, "--model", model, "-o", tmp_path / "out.tif")
    assert not list(tmp_path.glob("*out*"))


def test_a_vrt_whose_source_is_gone_is_refused(tmp_path, image, model):
    rasterio.shutil.copy(image, tmp_path / "image.vrt", driver="VRT")
    image.unlink()
    message = refusal(
        "classify", tmp_path / "image.vrt", "--model", model, "-o", tmp_path / "o.tif"
    )
    assert "image.vrt" in message and "image.tif" in message


def test_files_that_are_no_images_are_refused(tmp_path, clean):
    (tmp_path / "text.tif").write_text("<html>Please log in</html>")
    (tmp_path / "empty.tif").touch()
    (tmp_path / "folder").mkdir()
    write_raster(tmp_path / "radar.tif", IMAGE.astype("complex64"))
    with zipfile.ZipFile(tmp_path / "product.zip", "w") as archive:
        archive.writestr("a.txt", "")
        archive.writestr("b.txt", "")
    for name, cause in {
        "text.tif": "cannot be read as a raster",
        "empty.tif": "cannot be read as a raster",
        "folder": "no band files",
        "radar.tif": "complex",
        "product.zip": "no band files",
        "absent.tif": "does not exist",
        "map.tif": "is a class map",
    }.items():
        message = refusal("cluster", tmp_path / name, "-o", tmp_path / "out.tif")
        assert name in message and cause in message
    assert not list(tmp_path.glob("*out*"))


def test_coarse_bands_are_resampled_to_the_finest_grid(tmp_path):
    coarse, middle, fine = IMAGE[0, :8, :11], IMAGE[1, :24, :33], IMAGE[2, :48, :66]
    files = [
        write_raster(tmp_path / f"B{metres}.tif", band, **grid(metres))
        for band, metres in ((coarse, 60), (middle, 20), (fine, 10))
    ]
    values, valid = read_scene(files)
    expected = [np.kron(coarse, np.ones((6, 6))), np.kron(middle, np.ones((2, 2))), fine]
    np.testing.assert_array_equal(values, expected)
    assert valid.all()
    result = run("cluster", *files, "-o", tmp_path / "map.tif")
    assert "Resampled to the finest grid by nearest neighbour: B60, B20" in result.stderr


def test_outside_a_shifted_band_is_nodata(tmp_path):
    first = write_raster(tmp_path / "B1.tif", IMAGE[0])
    second = write_raster(tmp_path / "B2.tif", IMAGE[1], **grid(east=90, south=60))
    values, valid = read_scene([first, second])
    assert valid[2:, 3:].all() and valid.sum() == valid[2:, 3:].size
    np.testing.assert_array_equal(values[1, 2:, 3:], IMAGE[1, :-2, :-3])
    assert "only part" in run("cluster", first, second, "-o", tmp_path / "map.tif").stderr


def test_a_band_in_another_crs_is_read_where_gdal_places_it(tmp_path):
    first = write_raster(tmp_path / "B1.tif", IMAGE[0])
    other = {"crs": "EPSG:4326", "transform": Affine(0.0006, 0, 15.003, 0, -0.0004, 45.152)}
    second = write_raster(tmp_path / "B2.tif", IMAGE[1], **other)
    rows, columns = np.indices(TRUTH.shape).reshape(2, -1)
    places = warp.transform(
        UTM["crs"], other["crs"], *(UTM["transform"] @ (columns + 0.5, rows + 0.5))
    )
    with rasterio.open(second) as dataset:
        expected = np.array(list(dataset.sample(zip(*places, strict=True)))).reshape(TRUTH.shape)
    values, valid = read_scene([first, second])
    assert 0.5 < valid.mean() < 1
    assert (np.where(valid, values[1], 0) == expected).mean() > 0.999


def test_bands_that_cannot_be_aligned_are_refused(tmp_path, image):
    far = write_raster(tmp_path / "far.tif", IMAGE[0], **grid(east=90_000))
    bare = write_raster(tmp_path / "bare.tif", IMAGE[0, :9], crs=None, transform=None)
    assert "does not overlap" in refusal("cluster", image, far, "-o", tmp_path / "map.tif")
    assert "cannot be aligned" in refusal("cluster", image, bare, "-o", tmp_path / "map.tif")


def test_control_points_are_not_dropped_in_silence(tmp_path):
    corners = [(0, 0), (0, 70), (48, 0)]
    points = [GroundControlPoint(row, column, column, -row) for row, column in corners]
    path = write_raster(tmp_path / "raw.tif", IMAGE, transform=None, gcps=points)
    assert "only by control points" in run("cluster", path, "-o", tmp_path / "map.tif").stderr


def test_a_pixel_is_valid_only_if_all_the_bands_in_use_are(tmp_path):
    first, second = IMAGE[0].astype("float32"), IMAGE[1].astype("int16")
    first[5], second[:, 7] = -99999, -32768
    files = [
        write_raster(tmp_path / "B1.tif", first, nodata=-99999),
        write_raster(tmp_path / "B2.tif", second, nodata=-32768),
    ]
    np.testing.assert_array_equal(read_scene(files)[1], (first > 0) & (second > 0))
    np.testing.assert_array_equal(read_scene(files, bands=("B2",))[1], second > 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -9.22e18, -3.4e38])
@pytest.mark.parametrize("declared", [False, True])
def test_stand_ins_are_nodata(tmp_path, dtype, value, declared):
    values = IMAGE.astype(dtype)
    values[2, 10:14, 20:30] = value
    path = write_raster(tmp_path / "a.tif", values, nodata=value if declared else None)
    assert np.array_equal(read_scene(path)[1], np.abs(values[2]) < 300)


def test_a_declared_nodata_that_float32_rounds_is_found(tmp_path):
    values = IMAGE.astype("float32")
    values[1, 3, 4] = -999.9
    valid = read_scene(write_raster(tmp_path / "a.tif", values, nodata=-999.9))[1]
    assert np.argwhere(~valid).tolist() == [[3, 4]]


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_band_is_nodata(image, internal):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(image, "r+") as dataset:
        dataset.write_mask(TRUTH != 2)
    np.testing.assert_array_equal(read_scene(image)[1], TRUTH != 2)


def test_alpha_is_a_mask_and_no_feature(tmp_path):
    rgba = IMAGE[:4].astype("uint8")
    rgba[3] = (TRUTH != 2) * 255
    values, valid = read_scene(write_raster(tmp_path / "rgba.tif", rgba))
    assert len(values) == 3 and np.array_equal(valid, TRUTH != 2)


def test_near_infrared_tagged_as_alpha_is_a_feature(tmp_path):
    values = np.tile(IMAGE[:4].astype("uint8"), (1, 8, 6))
    values[3, :20], values[3, 140:290, 160:310] = 0, 255  # water, and snow in the middle
    path = write_raster(tmp_path / "naip.tif", values)
    with rasterio.open(path) as dataset:
        assert dataset.colorinterp[3].name == "alpha"
    found, valid = read_scene(path)
    assert np.array_equal(found, values) and valid.all()


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("uint8", 0), ("uint8", 255), ("uint16", 65535), ("int16", -9999), ("float32", 255)],
)
def test_an_undeclared_border_is_nodata(tmp_path, model, clean, dtype, fill):
    border = np.add(*np.indices(TRUTH.shape)) < 30
    path = write_raster(tmp_path / "a.tif", np.where(border, fill, IMAGE.astype(int)).astype(dtype))
    pixels, messages = classify(path, model)
    np.testing.assert_array_equal(pixels, np.where(border, NODATA, clean))
    assert f"are {fill} in every band" in messages
    run("cluster", path, "-o", tmp_path / "clusters.tif")
    np.testing.assert_array_equal(read_raster(tmp_path / "clusters.tif") == NODATA, border)
    assert read_scene(path, nodata=np.nan)[1].all()


def test_a_white_roof_stays_valid(tmp_path):
    values = IMAGE.astype("uint8")
    values[:, 20:30, 20:30] = values[:, :3, 40:44] = 255
    assert read_scene(write_raster(tmp_path / "a.tif", values))[1].all()


def test_the_nodata_option_adds_to_the_declared_value(tmp_path):
    path = write_raster(tmp_path / "a.tif", IMAGE, nodata=120)
    expected = ~np.isin(IMAGE, (120, 130)).any(axis=0)
    np.testing.assert_array_equal(read_scene(path, nodata=130)[1], expected)


def test_an_image_with_no_valid_pixel_is_refused(tmp_path, model):
    path = write_raster(tmp_path / "void.tif", IMAGE * 0)
    assert "no pixel" in refusal("classify", path, "--model", model, "-o", tmp_path / "out.tif")


@pytest.mark.parametrize(
    ("options", "codes", "dropped"),
    [
        ((), 70, range(1, 70)),
        (("--exclude-values", "2,4"), 70, [2, 4]),
        (("--exclude-bits", "1,3-4"), 70, [v for v in range(70) if v & 0b11010]),
        (("--exclude-preset", "fmask"), 5, [2, 4]),
        (("--exclude-preset", "python-fmask"), 6, [0, 2, 3]),
        (("--exclude-preset", "scl"), 12, [0, 1, 3, 8, 9, 10]),
        (("--exclude-preset", "hls"), 70, [v for v in range(70) if v & 0b1110]),
        (("--exclude-preset", "qa-pixel"), 70, [v for v in range(70) if v % 32]),
    ],
)
def test_exclude_by_values_bits_or_preset(tmp_path, image, model, clean, options, codes, dropped):
    flags = np.indices(TRUTH.shape, "uint16")[1] % codes
    path = write_raster(tmp_path / "flags.tif", flags, nodata=0)
    pixels, _ = classify(image, model, "--exclude", path, *options)
    np.testing.assert_array_equal(pixels, np.where(np.isin(flags, dropped), NODATA, clean))


@pytest.mark.parametrize(
    ("preset", "code", "dtype"),
    [
        ("fmask", 66, "uint8"),
        ("scl", 64, "uint8"),
        ("hls", 21824, "uint16"),
        ("qa-pixel", 4, "uint8"),
    ],
)
def test_a_preset_that_does_not_fit_the_mask_is_refused(
    tmp_path, image, model, preset, code, dtype
):
    path = write_raster(tmp_path / "flags.tif", np.full(TRUTH.shape, code, dtype))
    options = "--exclude", path, "--exclude-preset", preset, "-o", tmp_path / "no.tif"
    assert f"not fit --exclude-preset {preset}" in refusal(
        "classify", image, "--model", model, *options
    )


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("Fmask", ("--exclude-preset", "scl"), "another kind of mask"),
        ("T33_QA60", ("--exclude-preset", "qa-pixel"), "another kind of mask"),
        ("HLS.Fmask", (), "holds quality flags"),
    ],
)
def test_a_quality_layer_needs_its_own_preset(tmp_path, image, name, options, cause):
    path = write_raster(tmp_path / f"{name}.tif", np.indices(TRUTH.shape, "uint16")[1] % 12)
    assert cause in refusal("info", image, "--exclude", path, *options)


@pytest.mark.parametrize(
    ("right", "wrong", "codes"),  # land, water, snow, shadow and cloud
    [("fmask", "python-fmask", [0, 1, 3, 2, 4]), ("python-fmask", "fmask", [1, 1, 4, 3, 2])],
)
def test_the_two_fmasks_are_told_apart(tmp_path, image, right, wrong, codes):
    kinds = np.digitize(np.indices(TRUTH.shape)[1], [35, 45, 47, 55])
    path = write_raster(tmp_path / "Fmask.tif", np.uint8(codes)[kinds])
    message = refusal("info", image, "--exclude", path, "--exclude-preset", wrong)
    assert f"Pass --exclude-preset {right}." in message
    valid = read_scene(image, exclude=path, exclude_preset=right)[1]
    np.testing.assert_array_equal(valid, kinds < 3)


@pytest.mark.parametrize(
    ("preset", "codes", "kept"),
    [
        ("fmask", [1, 1, 3, 2, 255], [0, 1, 2]),  # a lake in winter
        ("python-fmask", [0, 1, 5, 4, 4], [1, 2, 3, 4]),  # snow at the edge of a swath
    ],
)
def test_a_code_of_only_one_fmask_outweighs_the_shares(tmp_path, image, preset, codes, kept):
    kinds = np.digitize(np.indices(TRUTH.shape)[1], [35, 45, 47, 55])
    path = write_raster(tmp_path / "Fmask.tif", np.uint8(codes)[kinds])
    valid = read_scene(image, exclude=path, exclude_preset=preset)[1]
    np.testing.assert_array_equal(valid, np.isin(kinds, kept))


def test_one_odd_date_does_not_make_a_series_of_the_other_fmask(tmp_path):
    kinds = np.digitize(np.indices(TRUTH.shape)[1], [35, 45, 47, 55])
    for month, codes in enumerate([[1, 0, 3, 2, 3], [4, 0, 1, 2, 1]], 1):
        write_raster(tmp_path / f"scene_2024-0{month}-01.tif", IMAGE)
        write_raster(tmp_path / f"Fmask_2024-0{month}-01.tif", np.uint8(codes)[kinds])
    given = "composite", tmp_path / "scene_*", "--exclude", tmp_path / "Fmask_*", "--exclude-preset"
    run(*given, "fmask", "-o", tmp_path / "stack.tif")
    np.testing.assert_array_equal(read_raster(tmp_path / "stack.tif")[0, :, 0], IMAGE[0, :, 0])


def test_an_area_of_zeros_amid_a_code_for_nodata_does_not_keep_its_outside(tmp_path, image):
    flags = np.where(TRUTH == 1, 0, -9999).astype("int16")
    path = write_raster(tmp_path / "area.tif", flags, nodata=-9999)
    assert "keeps what is not 0" in refusal(
        "cluster", image, "--mask", path, "-o", tmp_path / "m.tif"
    )


@pytest.mark.parametrize("preset", ["fmask", "python-fmask", "hls"])
def test_a_preset_is_refused_for_a_plain_mask(tmp_path, image, preset):
    path = write_raster(tmp_path / "clouds.tif", np.uint8(TRUTH == 1))
    pond = tmp_path / "pond.geojson"
    pond.write_text(shapely.to_geojson(shapely.box(15, 45.15, 15.002, 45.152)))
    for others in (), ("--exclude", pond):
        options = "--exclude", path, *others, "--exclude-preset", preset
        assert "only 0 and 1" in refusal("info", image, *options)


def test_a_cloudless_fmask_drops_nothing(tmp_path, image):
    path = write_raster(tmp_path / "Fmask.tif", np.uint8(TRUTH == 1))
    assert read_scene(image, exclude=path, exclude_preset="fmask")[1].all()


@pytest.mark.parametrize(
    ("outside", "inside", "nodata"), [(0, 255, 255), (0, 1, 1), (255, 1, 255), (0, 1, 0)]
)
def test_a_mask_with_either_value_declared_as_nodata(tmp_path, image, outside, inside, nodata):
    flags = np.where(TRUTH == 1, inside, outside).astype("uint8")
    path = write_raster(tmp_path / "clouds.tif", flags, nodata=nodata)
    np.testing.assert_array_equal(read_scene(image, exclude=path)[1], TRUTH != 1)
    np.testing.assert_array_equal(read_scene(image, mask=path)[1], TRUTH == 1)


def test_several_masks_all_apply(tmp_path, image):
    rows, columns = np.indices(TRUTH.shape, "uint8")
    clouds = write_raster(tmp_path / "clouds.tif", columns % 5)
    lakes = write_raster(tmp_path / "lakes.tif", np.uint8(rows < 5) * 100)
    for side, inside in (("a", rows < 40), ("b", columns < 60)):
        write_raster(tmp_path / f"area_{side}.tif", np.uint8(inside))
    options = {"exclude": [clouds, lakes], "exclude_preset": "fmask", "mask": tmp_path / "area_*"}
    kept = (rows >= 5) & (rows < 40) & (columns < 60) & ~np.isin(columns % 5, [2, 4])
    np.testing.assert_array_equal(read_scene(image, **options)[1], kept)


def test_a_coarse_raster_and_a_polygon_mask_the_same_pixels(tmp_path, image, model, clean):
    inside = np.zeros(TRUTH.shape, bool)
    inside[10:30, 20:40] = True
    raster = write_raster(tmp_path / "mask.tif", inside[::2, ::2].astype("uint8"), **grid(60))
    corners = [UTM["transform"] @ p for p in ((20, 10), (40, 10), (40, 30), (20, 30), (20, 10))]
    outline = {"type": "Polygon", "coordinates": [corners]}
    polygon = tmp_path / "mask.geojson"
    polygon.write_text(json.dumps(warp.transform_geom(UTM["crs"], "EPSG:4326", outline)))
    for mask in (raster, polygon):
        assert np.array_equal(classify(image, model, "--mask", mask)[0] != NODATA, inside)
        assert np.array_equal(classify(image, model, "--exclude", mask)[0] == NODATA, inside)


def test_a_band_of_the_image_can_be_its_cloud_mask(tmp_path, clean):
    cloud = np.indices(TRUTH.shape)[0] >= 40
    stack = write_raster(tmp_path / "stack.tif", np.array([*IMAGE, cloud * 4], "uint16"))
    masking = "--exclude", stack, "--exclude-preset", "fmask"
    assert "--exclude-band" in refusal("cluster", stack, "-o", tmp_path / "out.tif", *masking)
    for training in ((*masking, "--exclude-band", 6), ()):
        model = train(tmp_path, stack, TRUTH, *training)
        pixels, _ = classify(stack, model, *masking, "--exclude-band", 6)
        np.testing.assert_array_equal(pixels == NODATA, cloud)
        assert (pixels == clean)[~cloud].mean() > 0.98


def test_bounds_crop_the_map_on_the_same_grid(tmp_path, image, model, clean):
    pixels, _ = classify(image, model, "--bounds", 500_310, 4_999_100, 500_900, 5_000_500)
    np.testing.assert_array_equal(pixels, clean[:30, 10:30])
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.transform == grid(east=300)["transform"]
    for bounds, cause in (((15, 45, 16, 46), "outside the image"), ((9, 0, 1, 5), "takes left")):
        assert cause in refusal("cluster", image, "-o", tmp_path / "out.tif", "--bounds", *bounds)


def test_a_folder_of_many_bands_is_read_in_natural_order(tmp_path):
    values = np.tile(IMAGE, (8, 1, 1))
    write_bands(tmp_path / "bands", values, range(1, 41), "B{}.tif")
    np.testing.assert_array_equal(read_scene(tmp_path / "bands")[0], values)
