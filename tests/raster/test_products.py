"""Sentinel-2 and Landsat products, in folders and archives."""

import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import NODATA, classify, grid, read_scene, train, write_bands
from product_files import (
    CLOUDY,
    COUNTS,
    OLI,
    S2_LAND,
    SPECTRA,
    TILE,
    TRUTH,
    landsat,
    native,
    sentinel2,
)
from support import DATA, needs_data, read_raster, refusal, run, run_json, write_raster

from rsclass.errors import ImageError
from rsclass.raster.opening import open_dates
from rsclass.raster.options import ImageOptions


def names_in_use(*arguments):
    return [band["name"] for band in run_json("info", *arguments)["bands"] if band["used"]]


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"offset": 0},
        {"level": "1C"},
        {"suffix": ".jp2", "driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100},
    ],
)
def test_sentinel2_gives_the_reflectance_of_its_land_bands(tmp_path, layout):
    values, valid = read_scene(sentinel2(tmp_path, **layout))
    np.testing.assert_allclose(values, [native(index) for index in S2_LAND], atol=1e-12)
    np.testing.assert_array_equal(valid, ~CLOUDY | ("level" in layout))


@pytest.mark.parametrize(
    "part",
    [
        "..",
        "*",
        "**/*.tif",
        "MTD_MSIL2A.xml",
        "GRANULE",
        "GRANULE/*/IMG_DATA",
        "GRANULE/*/IMG_DATA/*/*_B*",
    ],
)
def test_any_way_to_name_a_sentinel2_product(tmp_path, part):
    root = sentinel2(tmp_path)
    for found, expected in zip(read_scene(root / part), read_scene(root), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_some_files_of_a_product_keep_its_units_and_mask(tmp_path):
    values, valid = read_scene(sentinel2(tmp_path) / "GRANULE/*/IMG_DATA/R10m/*")
    np.testing.assert_allclose(values, COUNTS[[1, 2, 3, 7]] / 10_000)
    np.testing.assert_array_equal(valid, ~CLOUDY)


def test_a_model_carries_across_the_change_of_offset(tmp_path):
    old, new = sentinel2(tmp_path / "old", offset=0), sentinel2(tmp_path / "new")
    model = train(tmp_path, old, write_raster(tmp_path / "labels.tif", TRUTH, **grid(10)))
    pixels, messages = classify(new, model)
    np.testing.assert_array_equal(pixels, classify(old, model)[0])
    assert (pixels[CLOUDY] == NODATA).all() and (pixels == TRUTH)[~CLOUDY].mean() > 0.95
    assert "scale 0.0001 and offset -0.1 from MTD_MSIL2A.xml" in messages
    assert f"masked by {TILE}_SCL_20m.tif" in messages


def test_a_product_is_named_as_such_and_not_by_a_band_file(tmp_path):
    product, name = sentinel2(tmp_path), f"the Sentinel-2 product {TILE}"
    model = train(tmp_path, product, write_raster(tmp_path / "labels.tif", TRUTH, **grid(10)))
    assert run_json("info", model)["provenance"]["images"] == [name]
    said = run("classify", product, "--model", model, "-o", tmp_path / "named.tif").output
    assert name in run("info", tmp_path / "named.tif").stdout
    assert "B02" not in said


def test_each_default_can_be_overridden(tmp_path):
    root = sentinel2(tmp_path)
    assert "spectral bands: B1 coastal, B9 vapour" in run("info", root).stderr
    assert names_in_use(root, "-b", "coastal,B04,nir") == ["B1 coastal", "B4 red", "B8 nir"]
    values, valid = read_scene(root, bands=("red",), scale=1, keep_clouds=True)
    assert np.array_equal(values[0], COUNTS[3] + 1000) and valid.all()


def test_a_neighbours_metadata_is_not_used(tmp_path):
    root = sentinel2(tmp_path)
    metadata = root / "MTD_MSIL2A.xml"
    metadata.write_text(metadata.read_text().replace("20230601", "20190601"))
    assert "lacks its MTD" in run("info", root).stderr
    np.testing.assert_array_equal(read_scene(root)[0][0], COUNTS[1] + 1000)


@pytest.mark.parametrize("metadata", ["txt", "xml"])
@pytest.mark.parametrize("part", ["", "*", "*.TIF", "*_SR_B?.TIF", "*_MTL.*"])
def test_landsat_level_2_gives_surface_reflectance(tmp_path, metadata, part):
    values, valid = read_scene(landsat(tmp_path, metadata=metadata) / part)
    np.testing.assert_allclose(values, (COUNTS[2:8] * 4 + 7273) * 2.75e-5 - 0.2)
    np.testing.assert_array_equal(valid, ~CLOUDY)


def test_landsat_level_1_is_corrected_for_the_sun_and_has_no_pan(tmp_path):
    values, _ = read_scene(landsat(tmp_path, OLI.replace("L2SP", "L1TP")))
    np.testing.assert_allclose(values, ((COUNTS[2:8] * 4 + 7273) * 2e-5 - 0.1) / 0.5)


def test_landsat_thermal_is_in_kelvin_and_zero_is_fill(tmp_path):
    stored = np.where(TRUTH == 2, 0, 44_000).astype("uint16")
    write_raster(landsat(tmp_path) / f"{OLI}_ST_B10.TIF", stored)
    values, valid = read_scene(tmp_path, bands=("red", "thermal"))
    np.testing.assert_array_equal(valid, ~CLOUDY & (TRUTH != 2))
    np.testing.assert_allclose(values[1, valid], 299.39288)


def test_another_sensors_bands_are_paired_by_wavelength(tmp_path):
    model = train(tmp_path, landsat(tmp_path / "oli"), TRUTH)
    etm = landsat(tmp_path / "etm", OLI.replace("LC08", "LE07"))
    assert names_in_use(etm) == ["B1 blue", "B2 green", "B3 red", "B4 nir", "B5 swir1", "B7 swir2"]
    assert "B3 red, B4 nir, B5 swir1, B7 swir2" in classify(etm, model, "--trust-units")[1]
    said = classify(sentinel2(tmp_path), model, "--trust-units")[1]
    assert "B4 red, B8A narrow nir, B11 swir1, B12 swir2" in said


def test_a_folder_of_two_products_is_refused(tmp_path):
    landsat(landsat(tmp_path), OLI.replace("20230601", "20230516"))
    assert "several products" in refusal("info", tmp_path)
    assert len(read_scene(tmp_path / f"{OLI}_MTL.txt")[0]) == 6


def test_a_map_left_in_the_product_is_no_band_and_no_file_is_overwritten(tmp_path):
    for _ in range(2):
        run("cluster", landsat(tmp_path), "-o", tmp_path / "map.tif", "--overwrite")
    for name in (f"{OLI}_QA_PIXEL.TIF", f"{OLI}_ST_EMIS.TIF", f"{OLI}_MTL.txt"):
        assert "is an input" in refusal("cluster", tmp_path, "-o", tmp_path / name, "--overwrite")


@pytest.fixture(scope="module", params=["MTL.txt", "MTL.xml", "MTD"])
def product(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("product")
    root = sentinel2(folder) if request.param == "MTD" else landsat(folder, OLI, request.param[-3:])
    [metadata] = root.glob(f"*{request.param}*")
    return root, metadata, metadata.read_bytes(), read_scene(root)[0]


@given(share=st.floats(0, 1))
def test_truncated_metadata_is_refused_or_harmless(product, share):
    root, metadata, content, expected = product
    metadata.write_bytes(content[: int(share * len(content))])
    try:
        np.testing.assert_array_equal(read_scene(root)[0], expected)
    except ImageError as error:
        assert metadata.name in str(error)


@given(share=st.floats(0, 1), junk=st.binary(max_size=4) | st.sampled_from([b"e999", b"<", b"="]))
def test_damaged_metadata_never_crashes(product, share, junk):
    root, metadata, content, _ = product
    at = int(share * len(content))
    metadata.write_bytes(content[:at] + junk + content[at + 1 :])
    try:
        assert np.isfinite(read_scene(root)[0]).all()
    except ImageError as error:
        assert metadata.name in str(error)


@pytest.mark.parametrize("ending", ["txt", "xml"])
def test_info_takes_the_metadata_file_for_its_product(tmp_path, ending):
    folder = landsat(tmp_path / "scene", metadata=ending)
    assert run_json("info", folder / f"{OLI}_MTL.{ending}") == run_json("info", folder)


def assert_same_scene(found, expected):
    (values, valid), (right_values, right_valid) = read_scene(found), read_scene(expected)
    np.testing.assert_array_equal(valid, right_valid)
    np.testing.assert_array_equal(values[:, valid], right_values[:, valid])
    assert not valid.all()


@pytest.mark.parametrize(
    ("write", "kind"), [(sentinel2, "zip"), (landsat, "zip"), (landsat, "tar"), (landsat, "gztar")]
)
def test_a_product_opens_as_it_is_downloaded(tmp_path, write, kind):
    root = write(tmp_path / "unpacked")
    archive = shutil.make_archive(tmp_path / "scène (1)", kind, tmp_path / "unpacked")
    assert_same_scene(archive, root)
    assert_same_scene(f"/vsi{kind[-3:]}/{archive}", root)
    assert run_json("info", archive)["bands"][1]["scale"] < 1e-3
    assert "is an input" in refusal("cluster", archive, "-o", archive, "--overwrite")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("kept", [10240, 12288, 20_000])
def test_a_broken_download_is_refused(tmp_path, kind, kept):
    archive = shutil.make_archive(tmp_path / "scene", kind, landsat(tmp_path / "unpacked"))
    os.truncate(archive, kept)
    assert "truncated or damaged" in refusal("info", archive)


def test_an_archive_of_plain_band_files_is_like_their_folder(tmp_path):
    write_bands(tmp_path / "bands", SPECTRA[:3], ["B2", "B10", "B3"])
    archive = shutil.make_archive(tmp_path / "a", "zip", tmp_path, "bands")
    np.testing.assert_array_equal(read_scene(archive)[0], SPECTRA[[0, 2, 1]])


def test_a_folder_of_downloads_gives_each_date_its_own_units(tmp_path):
    for day, offset in (("20210601", 0), ("20230601", -1000)):
        root = sentinel2(tmp_path / day, offset=offset, day=day)
        shutil.make_archive(tmp_path / "season" / root.stem, "zip", root.parent)
    images, plain = open_dates(tmp_path / "season", ImageOptions())
    found = [(str(i.bands[1].date), i.bands[1].offset, len(i.masks)) for i in images]
    assert (found, plain) == ([("2021-06-01", 0, 1), ("2023-06-01", -0.1, 1)], [])
    assert "several products" in refusal("info", tmp_path / "season")


def test_two_processings_of_one_acquisition_are_not_mixed_up(tmp_path):
    old = sentinel2(tmp_path / "old", offset=0)
    old = old.rename(old.with_name(old.name.replace("N0509", "N0209")))
    values, valid = read_scene([old, sentinel2(tmp_path / "new")])
    np.testing.assert_allclose(values[0, valid], native(1)[valid])


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("LT51900281990150XXX00", "B1 blue,B2 green,B3 red,B4 nir,B5 swir1,B7 swir2"),
        ("LC81900282014150LGN00", "B2 blue,B3 green,B4 red,B5 nir,B6 swir1,B7 swir2"),
        ("renamed", "B1,B2,B3,B4,B5,B6,B7"),
    ],
)
def test_an_mtl_file_from_before_the_collections_leads_to_its_bands(tmp_path, name, used):
    files = write_bands(tmp_path, SPECTRA[:7], range(1, 8), name + "_B{}.TIF")
    text = "".join(f'FILE_NAME_BAND_{n} = "{file.name}"\n' for n, file in enumerate(files, 1))
    (metadata := tmp_path / f"{name}_MTL.txt").write_text(text)
    assert names_in_use(metadata) == used.split(",")
    np.testing.assert_array_equal(read_scene(metadata)[0][-1], SPECTRA[6])


def test_a_file_that_describes_an_unknown_product_gets_a_remedy(tmp_path):
    (path := tmp_path / "METADATA.XML").write_text("<EnMAP/>")
    assert "give its folder or its band files" in refusal("info", path)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_band_that_the_metadata_calls_missing_is_left_out(tmp_path):
    name = OLI.replace("L2SP", "L1TP")
    landsat(tmp_path, name)
    edit(tmp_path / f"{name}_MTL.txt", "MULT_BAND_3 = 2e-05", "MULT_BAND_3 = NULL")
    assert "B3 green is left out" in run("info", tmp_path).stderr
    assert "B3 green" not in names_in_use(tmp_path)


def test_a_sun_below_the_horizon_corrects_nothing(tmp_path):
    name = OLI.replace("L2SP", "L1TP")
    edit(landsat(tmp_path, name) / f"{name}_MTL.txt", "ELEVATION = 30", "ELEVATION = -30")
    np.testing.assert_allclose(read_scene(tmp_path)[0], (COUNTS[2:8] * 4 + 7273) * 2e-5 - 0.1)


@needs_data
@pytest.mark.parametrize(
    ("scene", "count", "scale"),
    [("005037_19720823", 4, 2.31e-3), ("007019_19771009", 3, 2.2535e-3 / 0.310592)],
)
def test_real_mss_metadata(tmp_path, scene, count, scale):
    [metadata] = (DATA / "landsat-metadata/mss").glob(f"*{scene}*")
    write_bands(tmp_path, SPECTRA[:4], range(4, 8), metadata.name.replace("MTL.xml", "B{}.TIF"))
    bands = run_json("info", shutil.copy(metadata, tmp_path))["bands"]
    assert (len(bands), bands[-1]["name"]) == (count, "B7 nir")
    assert bands[-1]["scale"] == pytest.approx(scale, rel=1e-5)


@needs_data
def test_a_real_level_2_product_in_a_tar(tmp_path):
    folder = DATA / "landsat-metadata/level2"
    values, valid = read_scene(shutil.make_archive(tmp_path / "a", "tar", folder), keep_clouds=True)
    stored = read_raster(next(folder.glob("raw_*.tif")))
    np.testing.assert_allclose(values[:, valid], stored[:, valid] * 2.75e-5 - 0.2)
    assert valid.sum() > 2000


def test_a_snap_product_has_the_names_units_and_nodata_of_its_dim_file(tmp_path):
    stored = np.where(CLOUDY, 7, COUNTS[:3]).astype("uint16")
    bands = {"B8": 842, "B4": 665, "sun_zenith": 0}
    write_bands(tmp_path / "a.data", stored, bands, "{}.img", driver="ENVI")
    entries = (
        f'<Data_File><DATA_FILE_PATH href="a.data/{name}.hdr"/><BAND_INDEX>{at}</BAND_INDEX>'
        f"</Data_File><Spectral_Band_Info><BAND_INDEX>{at}</BAND_INDEX><BAND_NAME>{name}</BAND_NAME>"
        f"<BAND_WAVELEN>{centre}</BAND_WAVELEN><SCALING_FACTOR>1.0E-4</SCALING_FACTOR>"
        "<SCALING_OFFSET>-0.1</SCALING_OFFSET><NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED>"
        "<NO_DATA_VALUE>7.0</NO_DATA_VALUE></Spectral_Band_Info>"
        for at, (name, centre) in enumerate(bands.items())
    )
    profile = "<METADATA_PROFILE>BEAM-DATAMODEL-V1</METADATA_PROFILE>"
    (dim := tmp_path / "a.dim").write_text(f"<Dimap>{profile}{''.join(entries)}</Dimap>")
    values, valid = read_scene(dim)
    assert names_in_use(dim) == ["B8", "B4"]
    np.testing.assert_array_equal(valid, ~CLOUDY)
    np.testing.assert_allclose(values[:, valid], COUNTS[:2, valid] * 1e-4 - 0.1, atol=1e-12)
