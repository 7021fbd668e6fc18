"""Sentinel-2 and Landsat products, laid out as they are delivered."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import NODATA, classify, grid, read_scene, train
from support import refusal, run, run_json, synthetic_scene, write_raster

from rsclass.errors import ImageError

SPECTRA, TRUTH = synthetic_scene(bands=13, shape=(36, 48))
COUNTS = SPECTRA * 20  # reflectance x 10,000
S2_BANDS = "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B10 B11 B12".split()
S2_METRES = dict(zip(S2_BANDS, [60, 10, 10, 10, 20, 20, 20, 10, 20, 60, 60, 20, 20], strict=True))
S2_LAND = [index for index, band in enumerate(S2_BANDS) if S2_METRES[band] < 60]
TILE = "T33TWL_20230601T100031"
OLI = "LC08_L2SP_190028_20230601_20230607_02_T1"
CLOUDY = np.indices(TRUTH.shape)[0] >= 24


def sentinel2(folder, *, offset=-1000, level="2A", suffix=".tif", **profile):
    root = folder / f"S2A_MSIL{level}_20230601T100031_N0509_R122_T33TWL_20230601T140000.SAFE"
    granule = root / "GRANULE" / f"L{level}_T33TWL_A041480_20230601T100030"

    def write(layer, values, metres):
        name = f"R{metres}m/{TILE}_{layer}_{metres}m" if level == "2A" else f"{TILE}_{layer}"
        path = granule / "IMG_DATA" / (name + suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_raster(path, values[..., :: metres // 10, :: metres // 10], **grid(metres), **profile)

    for band, values in zip(S2_BANDS, COUNTS, strict=True):
        copies = (10, 20, 60) if level == "2A" and band != "B08" else [S2_METRES[band]]
        for metres in copies:
            if metres >= S2_METRES[band] and (band, level) != ("B10", "2A"):
                write(band, values + np.uint16(-offset), metres)
    write("TCI", SPECTRA[:3].astype("uint8"), 10)
    if level == "2A":
        write("AOT", COUNTS[0], 10)
        write("SCL", np.where(CLOUDY, 9, 4).astype("uint8"), 20)
        write("SCL", np.full(TRUTH.shape, 4, "uint8"), 60)
    (granule / "QI_DATA").mkdir()
    for name in ("MSK_DETFOO_B02", "MSK_DETFOO_B03", f"{TILE}_PVI"):
        write_raster(granule / "QI_DATA" / f"{name}.tif", SPECTRA[0])
    (root / "DATASTRIP").mkdir()
    (root / "manifest.safe").write_text("<manifest/>")
    tag, whole = ("BOA", "BOA_QUANTIFICATION") if level == "2A" else ("RADIO", "QUANTIFICATION")
    offsets = (f'<{tag}_ADD_OFFSET band_id="{i}">{offset}</{tag}_ADD_OFFSET>' for i in range(13))
    (root / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Product xmlns:n1="urn:s2"><IMAGE_FILE>IMG_DATA/{TILE}_B02</IMAGE_FILE>'
        f'<{whole}_VALUE unit="none">10000</{whole}_VALUE>'
        "<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE>"
        f"{''.join(offsets) if offset else ''}</n1:Product>"
    )
    return root


def landsat(folder, name=OLI, metadata="txt"):
    """Band n holds COUNTS[n]."""
    folder.mkdir(exist_ok=True)
    is_oli, is_level_2 = name[3] in "89", "_L2" in name
    thermal = 10 if is_oli else 6
    for number in (*range(1, 8), *[10] * is_oli):
        prefix = ("ST_" if number == thermal else "SR_") * is_level_2
        write_raster(folder / f"{name}_{prefix}B{number}.TIF", COUNTS[number] * 4 + 7273)
    if not is_level_2:
        write_raster(folder / f"{name}_B8.TIF", np.tile(COUNTS[8], (2, 2)), **grid(15))
    for layer in ("QA_RADSAT", "SR_QA_AEROSOL", "ST_EMIS", "SZA"):
        write_raster(folder / f"{name}_{layer}.TIF", COUNTS[0])
    # The second is "clear" and yet in shadow.
    flags = np.where(CLOUDY, np.where(TRUTH == 1, 22280, 23888), 21824).astype("uint16")
    write_raster(folder / f"{name}_QA_PIXEL.TIF", flags, nodata=1)
    write_raster(folder / f"{name}_thumb_small.jpeg", SPECTRA[:3].astype("uint8"), driver="JPEG")
    (folder / f"{name}_ANG.txt").write_text("GROUP = FILE_HEADER")

    def terms(quantity, bands, scale, offset):
        pairs = (("MULT", scale), ("ADD", offset))
        return {f"{quantity}_{term}_BAND_{band}": value for term, value in pairs for band in bands}

    groups = {
        "IMAGE_ATTRIBUTES": {"SUN_ELEVATION": 30},
        "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": terms("REFLECTANCE", range(1, 8), 2.75e-5, -0.2),
        "LEVEL2_SURFACE_TEMPERATURE_PARAMETERS": terms(
            "TEMPERATURE", [f"ST_B{thermal}"], 0.00341802, 149
        ),
        "LEVEL1_RADIOMETRIC_RESCALING": terms("REFLECTANCE", range(1, 10), 2e-5, -0.1),
    }
    group, pair = {
        "txt": ("GROUP = {0}\n{1}END_GROUP = {0}\n", "  {0} = {1}\n"),
        "xml": ("<{0}>{1}</{0}>", "<{0}>{1}</{0}>"),
    }[metadata]
    inner = (group.format(g, "".join(map(pair.format, v, v.values()))) for g, v in groups.items())
    text = group.format("LANDSAT_METADATA_FILE", "".join(inner))
    (folder / f"{name}_MTL.{metadata}").write_text(text)
    return folder


def native(index):
    step = S2_METRES[S2_BANDS[index]] // 10
    return np.kron(COUNTS[index, ::step, ::step], np.ones((step, step))) / 10_000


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
