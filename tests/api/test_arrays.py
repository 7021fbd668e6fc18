import tempfile

import numpy as np
import pytest
import rasterio
from scipy.stats import multivariate_normal
from support import SAMPLE, read_raster, run, synthetic_scene, write_raster

import rsclass

IMAGE, TRUTH = synthetic_scene()
LABELS = np.where(np.arange(len(TRUTH))[:, None] < 16, TRUTH, 0)
PIXELS = IMAGE.reshape(len(IMAGE), -1).T


@pytest.fixture(scope="module")
def model():
    return rsclass.train_array(IMAGE, LABELS)


def test_arrays_give_maximum_likelihood_with_no_file(monkeypatch):
    def mapped():
        model = rsclass.train_array(IMAGE, LABELS * 10)
        return rsclass.classify_array(IMAGE, model, layers=["probabilities"])

    mapped()  # compiling a kernel does write a file
    monkeypatch.delattr(tempfile, "mkdtemp")
    result = mapped()
    classes = (IMAGE[:, number == LABELS] for number in range(1, 5))
    densities = np.array([multivariate_normal(c.mean(1), np.cov(c)).pdf(PIXELS) for c in classes])
    assert np.array_equal(result.classes.ravel(), 10 * (densities.argmax(axis=0) + 1))
    expected = densities / densities.sum(axis=0)
    assert np.allclose(result.probabilities.reshape(4, -1), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--reject 0.05", {"rules": rsclass.Rules(reject=0.05)}),
        ("--features texture=5", {"features": ["texture=5"]}),
        ("--context", {"rules": rsclass.Rules(context=True)}),
    ],
)
def test_arrays_give_what_the_commands_write(tmp_path, monkeypatch, words, options):
    monkeypatch.chdir(tmp_path)
    image = IMAGE.copy()
    image[2, 20:25, 30:40] = 999
    write_raster("image.tif", image, nodata=999), write_raster("labels.tif", LABELS)
    layers = ["probabilities", "confidence", "distance", "reason"]
    run("train", "image.tif", "-l", "labels.tif", "-o", "model.rsc", *words.split())
    outputs = [word for name in layers for word in (f"--{name}", f"{name}.tif")]
    run("classify", "image.tif", "--model", "model.rsc", "-o", "classes.tif", *outputs)

    model = rsclass.train_array(image, LABELS, nodata=999, **options)
    with rsclass.using(tile_size=32):
        result = rsclass.classify_array(image, model, nodata=999, layers=layers)
    assert (result.classes[20:25, 30:40] == result.nodata).all()
    assert np.array_equal(result.classes, read_raster("classes.tif"))
    for name in layers:
        assert np.allclose(getattr(result, name), read_raster(f"{name}.tif"), equal_nan=True)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float64", ">u2"])
def test_any_numeric_type_and_memory_order(model, dtype):
    image = np.asfortranarray(IMAGE.astype(dtype))
    image.flags.writeable = False
    expected = rsclass.classify_array(IMAGE, model).classes
    assert np.array_equal(rsclass.classify_array(image, model).classes, expected)


def test_masked_values_and_nan_are_nodata(model):
    image = np.ma.masked_array(IMAGE.astype(float))
    image[1, 3, 4], image[4, 5, 6] = np.ma.masked, np.nan
    result = rsclass.classify_array(image, model)
    assert np.argwhere(result.classes == result.nodata).tolist() == [[3, 4], [5, 6]]
    table = rsclass.classify_pixels(image.reshape(5, -1).T, model)
    assert np.array_equal(table.classes, result.classes.ravel())


def test_a_fourth_band_of_bytes_is_a_band():
    image = IMAGE[:4].astype("uint8")
    image[3] = np.where(image[3] > 110, 255, 0)
    assert len(rsclass.train_array(image, LABELS).bands) == 4


def test_named_bands_are_matched_in_any_order():
    model = rsclass.train_array(IMAGE, LABELS, band_names=list("abcde"))
    turned = rsclass.classify_array(IMAGE[::-1], model, band_names=list("edcba"))
    assert np.array_equal(turned.classes, rsclass.classify_array(IMAGE, model).classes)


@pytest.mark.parametrize("count", [1, 100, 5000])
def test_a_table_of_pixels_keeps_its_rows(model, count):
    rows = np.arange(count) * 7 % len(PIXELS)
    whole = rsclass.classify_array(IMAGE, model, layers=["probabilities"])
    table = rsclass.classify_pixels(PIXELS[rows], model, layers=["probabilities"])
    assert np.array_equal(table.classes, whole.classes.ravel()[rows])
    assert np.array_equal(table.probabilities, whole.probabilities.reshape(4, -1).T[rows])


def test_rows_of_zeros_are_pixels_like_any_other(model):
    result = rsclass.classify_pixels(np.zeros((50, 5)), model)
    assert set(result.classes.tolist()) <= set(model.legend.ids)


def test_an_array_on_a_grid_serves_any_function(tmp_path):
    labels = SAMPLE / "training.geojson"
    with rasterio.open(SAMPLE / "olinda.tif") as file:
        with rsclass.as_image(file.read(), transform=file.transform, crs=file.crs) as image:
            ours = rsclass.train(image, labels).model
        theirs = rsclass.train(file.name, labels).model
    for first, second in zip(ours.signatures, theirs.signatures, strict=True):
        assert first.count == second.count
        assert np.allclose(first.mean, second.mean)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: rsclass.classify_array(np.moveaxis(IMAGE, 0, -1), m), "must come first"),
        (lambda m: rsclass.classify_array(PIXELS, m), "classify_pixels"),
        (lambda m: rsclass.classify_array(IMAGE[:3], m), "needs 5 bands"),
        (lambda m: rsclass.classify_array(IMAGE * 100, m), "other units"),
        (lambda m: rsclass.classify_array(IMAGE * np.nan, m), "no pixel that is valid"),
        (lambda m: rsclass.classify_array(IMAGE, m, nodata=-1), "cannot hold"),
        (lambda m: rsclass.classify_array(IMAGE, m, band_names=["a"]), "1 band names for 5"),
        (lambda m: rsclass.classify_array(IMAGE, m, layers=["probability"]), "Did you mean"),
        (lambda m: rsclass.classify_array("scene.tif", m), "array of numbers"),
        (lambda m: rsclass.classify_pixels(PIXELS.T, m), r"not \(pixels, 5\)"),
        (lambda m: rsclass.classify_pixels(PIXELS, m, rules=rsclass.Rules(context=True)), "image"),
        (lambda m: rsclass.train_array(IMAGE, LABELS.T), "rows, columns"),
    ],
)
def test_mistakes_are_explained(model, call, cause):
    with pytest.raises(rsclass.RsclassError, match=cause):
        call(model)
