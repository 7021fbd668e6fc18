import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, SAMPLE, needs_data, read_raster, refusal, run, run_json, write_raster

from benchmarks.unmixing import by_nnls, by_slsqp
from rsclass import settings
from rsclass.api.unmix import unmix
from rsclass.errors import ModelError
from rsclass.methods.unmixing import Unmixer
from rsclass.model.file import read_model

NAMES = ["leaf", "water", "soil"]
BANDS = ["blue", "green", "red", "nir", "swir1"]
SPECTRA = np.array(
    [[300, 600, 400, 4200, 1800], [500, 400, 250, 120, 60], [1100, 1500, 1900, 2500, 3300]], float
)
COLUMNS = "leaf,water,soil\n" + "".join(",".join(map(str, row)) + "\n" for row in SPECTRA.T)


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """The fractions of image.tif, which is an exact mixture of spectra.csv."""
    monkeypatch.chdir(tmp_path)
    fractions = np.random.default_rng(0).dirichlet([0.5] * 3, (37, 50))
    write_raster("image.tif", np.moveaxis(fractions @ SPECTRA, -1, 0), names=BANDS)
    (tmp_path / "spectra.csv").write_text(COLUMNS)
    return np.moveaxis(fractions, -1, 0)


def command(*more, image="image.tif", endmembers="spectra.csv"):
    return "unmix", image, "--endmembers", endmembers, "-o", "out.tif", *more


@given(st.integers(2, 12), st.integers(0, 20), st.integers(-4, 4), st.integers(0, 1000))
def test_fractions_equal_scipys_inside_on_and_outside_the_simplex(count, spare, power, seed):
    random = np.random.default_rng(seed)
    endmembers = random.normal(size=(count, count + spare)).cumsum(axis=1) * 10.0**power
    weights = random.random((40, count)) * (random.random((40, count)) < 0.6)
    weights[:, 0] += 1e-20
    pixels = weights / weights.sum(axis=1, keepdims=True) @ endmembers
    reach = 10.0 ** random.uniform(power - 3, power + 2, (25, 1))
    pixels[15:] += random.normal(size=pixels[15:].shape) * reach
    fractions, residuals = Unmixer.of(endmembers, "abcdefghijkl"[:count]).unmix(pixels.T.copy())
    expected = np.array([by_nnls(endmembers, pixel) for pixel in pixels])
    np.testing.assert_allclose(fractions.T, expected, atol=1e-8)
    assert fractions.min() >= 0
    left = np.sqrt(((expected @ endmembers - pixels) ** 2).mean(axis=1))
    np.testing.assert_allclose(residuals, left, rtol=1e-6, atol=1e-6 * 10.0**power)


def test_fractions_equal_a_general_constrained_solver():
    pixels = np.random.default_rng(1).uniform(0, 4000, (30, 5))
    fractions, _ = Unmixer.of(SPECTRA, NAMES).unmix(pixels.T.copy())
    np.testing.assert_allclose(fractions.T, [by_slsqp(SPECTRA, p) for p in pixels], atol=1e-6)


@pytest.mark.parametrize(
    ("endmembers", "complaint"),
    [
        (SPECTRA[:1], "two endmembers"),
        (SPECTRA[:, :1], "at most 2 endmembers"),
        (SPECTRA[[0, 1, 0]], "endmembers a, c, one is a copy"),
        (np.vstack([SPECTRA, SPECTRA[1:].mean(axis=0)]), "endmembers b, c, d, one"),
    ],
)
def test_endmembers_without_one_answer_are_refused(endmembers, complaint):
    with pytest.raises(ModelError, match=complaint):
        Unmixer.of(endmembers, "abcd"[: len(endmembers)])


def test_a_mixture_comes_apart(truth):
    result = run_json(*command())
    with rasterio.open("out.tif") as dataset:
        assert dataset.descriptions == (*NAMES, "residual")
        assert dataset.transform == Affine(30, 0, 500_000, 0, -30, 5_000_000)
        np.testing.assert_allclose(dataset.read([1, 2, 3]), truth, atol=1e-6)
        assert dataset.read(4).max() < 1e-3
    areas = [item["area_ha"] for item in result["classes"]]
    np.testing.assert_allclose(areas, truth.sum(axis=(1, 2)) * 0.09, rtol=1e-6)
    assert "already exists" in refusal(*command())


@pytest.mark.parametrize(
    "text",
    [
        "wavelength (nm);leaf;water;soil\n"
        + "".join(
            f"{480 + 100 * i},5;{a:g};{b:g};{c:g}\n" for i, (a, b, c) in enumerate(SPECTRA.T)
        ),
        "band,leaf,water,soil\n"
        + "".join(f"{BANDS[i]},{a},{b},{c}\n" for i, (a, b, c) in list(enumerate(SPECTRA.T))[::-1]),
        "name,nir,red,green,blue,swir1\n"
        + "".join(
            f"{name},{','.join(map(str, row[[3, 2, 1, 0, 4]]))}\n"
            for name, row in zip(NAMES, SPECTRA, strict=True)
        ),
    ],
    ids=["wavelengths", "bands in another order", "a row each"],
)
def test_tables_in_any_layout(truth, tmp_path, text):
    (tmp_path / "spectra.csv").write_text(text)
    assert [item["name"] for item in run_json(*command())["classes"]] == NAMES
    np.testing.assert_allclose(read_raster("out.tif")[:3], truth, atol=1e-6)


def test_other_units_are_refused_with_the_factor(truth, tmp_path):
    write_raster("small.tif", read_raster("image.tif") / 10_000)
    message = refusal(*command(image="small.tif"))
    assert "other units" in message
    assert float(message.split("--endmember-scale ")[1].split()[0]) == pytest.approx(1e-4, rel=0.1)
    assert not (tmp_path / "out.tif").exists()
    assert "other units" in refusal(*command("--endmember-scale", 0.4))
    run(*command("--endmember-scale", 1e-4, image="small.tif"))
    np.testing.assert_allclose(read_raster("out.tif")[:3], truth, atol=1e-6)
    trusted = run(*command("--trust-units", "--overwrite", "--endmember-scale", 0.4))
    assert "The fit is poor" in trusted.stderr


def test_nodata_and_wild_pixels_stay_empty(truth):
    image = read_raster("image.tif")
    image[2, :5], image[0, 20, 20] = np.nan, 1e17
    write_raster("holed.tif", image, crs="EPSG:4326", transform=Affine(0.01, 0, 9, 0, -0.01, 60))
    assert "1 pixels are too far" in run(*command(image="holed.tif")).stderr
    truth[:, :5] = truth[:, 20, 20] = np.nan
    np.testing.assert_allclose(read_raster("out.tif")[:3], truth, atol=1e-6)


def test_any_tile_size_gives_the_same_pixels(truth):
    unmix("image.tif", "spectra.csv", "whole.tif")
    with settings.using(tile_size=16, threads=2):
        unmix("image.tif", "spectra.csv", "tiled.tif")
    np.testing.assert_array_equal(read_raster("whole.tif"), read_raster("tiled.tif"))


def test_spectra_of_one_name_add_up(truth, tmp_path):
    (tmp_path / "spectra.csv").write_text(COLUMNS.replace("soil", "leaf"))
    run(*command())
    np.testing.assert_allclose(read_raster("out.tif")[0], truth[0] + truth[2], atol=1e-6)


def test_inputs_are_kept_and_bands_must_match(truth):
    assert "is an input" in refusal(*command()[:-1], "spectra.csv", "--overwrite")
    write_raster("four.tif", read_raster("image.tif")[:4])
    assert "needs 5 bands" in refusal(*command(image="four.tif"))


def test_a_models_means_serve_also_over_open_water(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = SAMPLE / "olinda.tif"
    run("train", image, "-l", SAMPLE / "training.geojson", "-o", "model.rsc")
    sea = read_raster(image)[:, -30:, -30:]
    write_raster("sea.tif", sea)
    result = run_json(*command(image="sea.tif", endmembers="model.rsc"))
    assert result["classes"][0]["mean_fraction"] > 0.9
    means = np.array([signature.mean for signature in read_model("model.rsc").signatures])
    np.testing.assert_allclose(
        read_raster("out.tif")[:6, 3, 4], by_nnls(means, sea[:, 3, 4]), atol=1e-6
    )


@needs_data
def test_jasper_ridge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = DATA / "jasper-ridge"
    files = {"image": folder / "jasper.img", "endmembers": folder / "endmembers.csv"}
    assert "other units" in refusal(*command(**files))
    assert "check the units" in run(*command("--endmember-scale", 10_000, **files)).stderr
    assert "Warning" not in run(*command("--endmember-scale", 5000, "--overwrite", **files)).stderr
    endmembers = np.loadtxt(files["endmembers"], delimiter=",", skiprows=1).T * 5000
    expected = [by_nnls(endmembers, x) for x in read_raster(files["image"]).reshape(198, -1).T]
    np.testing.assert_allclose(read_raster("out.tif")[:4].reshape(4, -1).T, expected, atol=1e-7)
