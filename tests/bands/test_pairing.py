"""Like is paired with like, from whatever the files say of their bands."""

import numpy as np
import pytest
import rasterio
from image_files import classify, train, write_bands
from rasterio.enums import ColorInterp
from support import refusal, run_json, synthetic_scene, write_raster

from rsclass.bands import Band, pair_bands
from rsclass.bands.sensors import sensor_named_in

IMAGE, TRUTH = synthetic_scene(bands=6)
OLI = np.vstack([IMAGE[3:4], IMAGE])
MSI = IMAGE[[5, 0, 1, 2, 0, 1, 2, 3, 4, 5]]
COLOURS = "blue green red nir swir1 swir2".split()


@pytest.mark.parametrize(
    ("name", "sensor"),
    [
        ("clip_LC08_L2SP_022049_20131118_20200918_02_T1_SR_B5_utm.tif", "Landsat OLI"),
        ("LE70220491999322EDC01_stack.gtif", "Landsat TM"),
        ("landsat5_band4.tif", "Landsat TM"),
        ("LM02_L1TP_033034_19780615_B7.TIF", "Landsat 1-3 MSS"),
        ("2020-06-01, Sentinel-2B L1C, B04.tiff", "Sentinel-2"),
        ("HLS.S30.T33TWL.2023152T100031.v2.0.B05.tif", "Sentinel-2"),
        ("HLS.L30.T33TWL.2023152T100031.v2.0.B05.tif", "Landsat OLI"),
        ("landsat8_and_sentinel2.tif", None),
        ("CLASS2_AL8.tif", None),
    ],
)
def test_the_sensor_in_a_file_name(name, sensor):
    assert sensor_named_in(name) == sensor


@pytest.mark.parametrize(
    ("values", "names", "pattern"),
    [
        (OLI, "1234567", "LC08_2013_B{}_clip.tif"),
        (MSI, "01 02 03 04 05 06 07 08 11 12".split(), "Sentinel-2B L1C, B{}.tiff"),
        (IMAGE, "blue green red nir08 swir16 swir22".split(), "{}.tif"),
        (IMAGE, "blue green red nir swir_1 swir_2".split(), "scene_{}.tif"),
        (IMAGE, [480, 560, 660, 830, 1640, 2210], "scene_{}nm.tif"),
    ],
)
def test_a_landsat_7_model_finds_its_bands(tmp_path, values, names, pattern):
    files = write_bands(tmp_path / "etm", IMAGE, "123457", "LE07_1999_B{}.tif")
    expected, _ = classify(files, model := train(tmp_path, files, TRUTH))
    other = sorted(write_bands(tmp_path / "other", values, names, pattern))
    np.testing.assert_array_equal(classify(other, model)[0], expected)


def test_a_band_that_the_other_sensor_lacks_is_not_replaced():
    wanted = [Band(f"B{number}", sensor="Sentinel-2") for number in (4, 5, 8)]
    offered = [Band(f"B{number}", sensor="Landsat OLI") for number in range(1, 8)]
    assert pair_bands(wanted, offered) == [3, None, 4]


def test_narrow_bands_never_pair_with_a_neighbour():
    def cube(centres):
        return [Band(f"band {n} ({centre} Nanometers)") for n, centre in enumerate(centres, 1)]

    assert pair_bands(cube([700, 710, 730]), cube([690, 701, 720, 730])) == [1, None, 3]


def test_wavelengths_and_bad_bands_in_an_envi_header(tmp_path):
    def cube(name, order, bad=()):
        path = write_raster(tmp_path / f"{name}.bsq", IMAGE[order], driver="ENVI")
        with path.with_suffix(".hdr").open("a") as header:
            header.write(f"wavelength = {{{', '.join(str(500 + 10 * at) for at in order)}}}\n")
            header.write(f"bbl = {{{', '.join(str(int(at not in bad)) for at in order)}}}\n")
        return path

    full = cube("full", [0, 1, 2, 3, 4, 5], bad=[2])
    assert [band["used"] for band in run_json("info", full)["bands"]].index(False) == 2
    expected, _ = classify(full, model := train(tmp_path, full, TRUTH))
    np.testing.assert_array_equal(classify(cube("cut", [5, 4, 3, 1, 0]), model)[0], expected)


def test_colour_tags_in_another_order(tmp_path):
    def tagged(name, order):
        path = write_raster(tmp_path / name, IMAGE[[*order, 3]])
        with rasterio.open(path, "r+") as dataset:
            dataset.colorinterp = [ColorInterp[COLOURS[at]] for at in order] + [
                ColorInterp.undefined
            ]
        return path

    expected, _ = classify(bgr := tagged("a.tif", [0, 1, 2]), model := train(tmp_path, bgr, TRUTH))
    np.testing.assert_array_equal(classify(tagged("b.tif", [2, 1, 0]), model)[0], expected)


def test_colour_files_in_shell_order_against_an_unnamed_stack(tmp_path):
    model = train(tmp_path, write_raster(tmp_path / "stack.tif", IMAGE), TRUTH)
    files = sorted(write_bands(tmp_path / "bands", IMAGE, COLOURS))
    assert "alphabetical" in refusal("classify", *files, "--model", model, "-o", tmp_path / "m.tif")


def test_an_index_named_like_a_preview_is_a_band(tmp_path):
    image = write_raster(tmp_path / "a.tif", IMAGE[:3], names=["VCI", "TCI", "PVI"])
    assert all(band["used"] for band in run_json("info", image)["bands"])
