import json
import pickle
import zipfile

import numpy as np
import pytest
from affine import Affine
from scipy import ndimage
from support import read_raster, refusal, run, run_json, synthetic_scene, write_raster

from rsclass import ExtraOutputs, classify, cluster, read_model, settings, train
from rsclass.api.mapping import model_source
from rsclass.features.request import parse_features
from rsclass.raster.opening import open_scene

NAMES = ["green", "red", "nir", "swir1", "swir2"]
SHAPE = (48, 70)


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    """image.tif with holes, labels.tif, dem.tif and soil.tif, in the working folder."""
    monkeypatch.chdir(tmp_path)
    image, truth = synthetic_scene(noise=25)
    image[2, 20:24, 30:41] = image[0, 0, 0] = 0
    rows = np.indices(SHAPE)[0]
    write_raster("image.tif", image, names=NAMES, nodata=0)
    write_raster("labels.tif", truth * (rows < 30).astype("uint16"), nodata=0)
    write_raster("dem.tif", (100 * truth + rows).astype("float32"))
    write_raster("soil.tif", np.array([0, 7, 300, 9, 2**25 + 1], "int32")[truth])
    return np.where(image.all(axis=0), image, np.nan), truth


def computed(features, image="image.tif"):
    """Each feature over the whole scene, by name, with NaN for nodata."""
    model = train(image, "labels.tif", features=[features]).model
    source = pickle.loads(pickle.dumps(model_source(model, open_scene(image))))
    tile = source.read(source.grid.window)
    return dict(zip(model.variables, np.where(tile.valid, tile.values, np.nan), strict=True))


def train_with(features, *options, image="image.tif"):
    return ["train", image, "-l", "labels.tif", "-o", "m.rsc", "--features", features, *options]


def classifying(*options, output="map.tif"):
    return ["classify", "image.tif", "--model", "m.rsc", "-o", output, "--overwrite", *options]


def test_indices_follow_their_formulas(scene):
    green, red, nir, swir1, swir2 = scene[0]
    found = computed("NDVI, ndwi,mndwi,ndbi,nbr,nd=1:red")
    pairs = [(nir, red), (green, nir), (green, swir1), (swir1, nir), (nir, swir2), (green, red)]
    assert list(found) == [*NAMES, "ndvi", "ndwi", "mndwi", "ndbi", "nbr", "nd(green:red)"]
    for layer, (a, b) in zip(list(found.values())[5:], pairs, strict=True):
        np.testing.assert_allclose(layer, (a - b) / (a + b), rtol=1e-6)


def test_indices_of_dark_pixels_stay_in_range(scene):
    image = np.nan_to_num(scene[0] - 120).astype("int16")
    image[1:3, 5, 5] = 0
    ndvi = computed("ndvi", write_raster("dark.tif", image, names=NAMES))["ndvi"]
    assert ndvi[5, 5] == 0 and np.nanmax(np.abs(ndvi)) == 1


@pytest.mark.parametrize(
    ("file", "names", "expected"),
    [
        ("a.tif", "B1 B2 B3 B4 B5 B7", "B4 and B3"),
        ("a.tif", "B02 B03 B04 B08 B8A B11", "B08 and B04"),
        ("LC08_scene.tif", "B2 B3 B4 B5 B6 B7", "B5 and B4"),
    ],
)
def test_sensors_are_known_by_their_bands(file, names, expected):
    write_raster(file, synthetic_scene(bands=6)[0], names=names.split())
    assert f"difference of {expected}" in run(*train_with("ndvi", image=file)).stderr


def test_unclear_bands_are_never_guessed():
    write_raster("a.tif", synthetic_scene(bands=7)[0], names=[f"B{i}" for i in range(1, 8)])
    assert "ndvi,nir=BAND,red=BAND" in refusal(*train_with("ndvi", image="a.tif"))
    # Numbers count the image's bands, as they do for -b.
    typed = train_with("ndvi,red=4,nir=B5", "-b", "3-6", image="a.tif")
    assert "difference of B5 and B4" in run(*typed).stderr


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("width", [3, 9])
def test_windows_match_scipy_and_leave_nodata_out(scene, width):
    nir, found = scene[0][2], computed(f"mean=5,mean={width},texture={width}")
    for kind, function in (("mean", np.nanmean), ("texture", np.nanstd)):
        expected = ndimage.generic_filter(nir, function, width, mode="constant", cval=np.nan)
        np.testing.assert_allclose(found[f"{kind}{width}(nir)"], expected + 0 * nir, rtol=1e-6)


def test_patches_are_weighted_windows_that_stop_at_edges():
    random = np.random.default_rng(0)
    left = np.indices(SHAPE)[1] < 35
    image = (np.where(left, 20_000, 30_000) + random.normal(0, 3, (7, *SHAPE))).astype("float32")
    found = computed("patch-mean=7,patch-texture=7,texture=7", write_raster("a.tif", image))
    last, tent = image[-1].astype(float), np.array([1, 2, 3, 4, 3, 2, 1]) / 16
    mean, square = (ndimage.correlate(last**n, np.outer(tent, tent)) for n in (1, 2))
    inside = np.s_[3:-3, 3:32]
    np.testing.assert_allclose(found["patch-mean7(band 7)"][inside], mean[inside], rtol=1e-6)
    texture = found["patch-texture7(band 7)"]
    np.testing.assert_allclose(texture[inside], np.sqrt(square - mean**2)[inside], rtol=2e-3)
    assert np.abs(found["patch-mean7(band 7)"] - last).max() < 20
    assert texture.max() < 0.05 * found["texture7(band 7)"].max()


def test_spatial_takes_components_only_of_many_bands():
    assert list(computed("spatial"))[::5] == [
        "green",
        "patch-mean11(green)",
        "patch-texture11(green)",
    ]
    names = list(computed("spatial", write_raster("a.tif", synthetic_scene(bands=16)[0])))
    assert names[::15] == ["PC1", "patch-mean11(PC1)", "patch-texture11(PC1)"]


def test_components_match_scikit_learn_and_replace_the_bands(scene):
    from sklearn.decomposition import PCA

    found, valid = computed("pca=2,mean=3"), np.isfinite(scene[0][0])
    assert list(found) == ["PC1", "PC2", "mean3(PC1)", "mean3(PC2)"]
    pixels = scene[0][:, valid].T
    expected = PCA(2).fit_transform((pixels - pixels.mean(axis=0)) / pixels.std(axis=0, ddof=1))
    np.testing.assert_allclose([found["PC1"][valid], found["PC2"][valid]], expected.T, atol=1e-5)


def test_a_constant_band_gives_no_features_and_is_not_needed_later(scene):
    image = read_raster("image.tif")
    padded = np.concatenate([np.full((1, *SHAPE), 9, "uint16"), image])
    write_raster("six.tif", padded, names=["flat", *NAMES], nodata=0)
    run(*train_with("ndvi,mean=3", image="six.tif"))
    assert read_model("m.rsc").variables == [*NAMES, "ndvi", *(f"mean3({n})" for n in NAMES)]
    run(*classifying())
    assert np.mean(read_raster("map.tif") == scene[1]) > 0.9


def test_the_map_is_the_same_at_any_tile_size_and_thread_count():
    features = ["ndvi,pca=4,mean=7,texture=3,spatial", "raster=dem.tif"]
    model, results = train("image.tif", "labels.tif", features=features).model, []
    for tile_size, threads in [(None, 1), (16, 3), (23, 2)]:
        with settings.using(tile_size=tile_size, threads=threads):
            classify(
                "image.tif", model, "map.tif", extras=ExtraOutputs(distance="d.tif"), overwrite=True
            )
        results.append(np.stack([read_raster("map.tif"), read_raster("d.tif")]))
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


def test_categories_are_indicators_and_ignore_scaling(scene):
    coarse = read_raster("soil.tif")[::2, ::2]
    write_raster("soil.tif", coarse, transform=Affine(60, 0, 500_000, 0, -60, 5_000_000))
    found, codes = computed("category=soil.tif"), coarse.repeat(2, 0).repeat(2, 1)
    assert list(found)[5:] == ["soil=7", "soil=9", "soil=300", f"soil={2**25 + 1}"]
    np.testing.assert_array_equal(found["soil=300"], (codes == 300) + 0 * scene[0][0])
    run(*train_with("category=soil.tif,raster=dem.tif", "--scale", 0.01))
    model = read_model("m.rsc")
    first = dict(zip(model.variables, model.signatures[0].maximum, strict=True))
    assert (first["soil=7"], first["dem"]) == (1, 129)


def test_a_new_category_is_reported_and_nodata_spreads():
    run(*train_with("category=soil.tif"))
    soil = read_raster("soil.tif")
    soil[40:, :10], soil[40:, 60:] = 55, -1
    write_raster("other.tif", soil, nodata=-1)
    result = run(*classifying("--feature-raster", "soil=other.tif"))
    assert result.stderr.count("never saw, such as 55") == 1
    assert (read_raster("map.tif")[40:, 60:] == 255).all()


def test_another_scene_needs_its_own_extra_raster(scene):
    run(*train_with("raster=dem.tif"))
    away = {"transform": Affine(30, 0, 700_000, 0, -30, 5_000_000)}
    write_raster("image.tif", read_raster("image.tif"), names=NAMES, nodata=0, **away)
    write_raster("there.tif", read_raster("dem.tif"), **away)
    assert "--feature-raster dem=FILE" in refusal(*classifying())
    assert "Did you mean 'dem'" in refusal(*classifying("--feature-raster", "dems=there.tif"))
    run(*classifying("--feature-raster", "dem=there.tif"))
    assert np.mean(read_raster("map.tif") == scene[1]) > 0.95

    write_raster("there.tif", read_raster("dem.tif") / 1000, **away)
    assert "--trust-units" in refusal(*classifying("--feature-raster", "dem=there.tif"))
    run(*classifying("--feature-raster", "dem=there.tif", "--trust-units"))
    write_raster("there.tif", read_raster("dem.tif") * 1000, **away)
    assert "units" in refusal(*classifying("--feature-raster", "dem=there.tif"))
    write_raster("there.tif", read_raster("image.tif"), **away)
    assert "has 5 bands" in refusal(*classifying("--feature-raster", "dem=there.tif"))


def test_the_training_s_own_raster_may_leave_the_range_of_its_sample():
    height = read_raster("dem.tif")
    height[:2, :2] = 10 * height.max()  # too small a peak for the recorded range
    write_raster("dem.tif", height)
    run(*train_with("raster=dem.tif"))
    peak = run(*classifying("--bounds", 500_000, 4_999_940, 500_060, 5_000_000))
    assert "The model may know no such values" in peak.stderr


def test_a_missing_extra_raster_is_explained(tmp_path):
    run(*train_with("raster=dem.tif"))
    (tmp_path / "dem.tif").unlink()
    assert "--feature-raster dem=FILE" in refusal(*classifying())


def test_extra_rasters_are_never_overwritten(tmp_path):
    before, features = (tmp_path / "dem.tif").read_bytes(), ["--features", "raster=dem.tif"]
    run(*train_with("raster=dem.tif"))
    for command in (
        classifying(output="dem.tif"),
        classifying("--confidence", "dem.tif"),
        ["cluster", "image.tif", "-o", "dem.tif", "--overwrite", *features],
        [
            "cluster",
            "image.tif",
            "-o",
            "c.tif",
            "--save-model",
            "dem.tif",
            "--overwrite",
            *features,
        ],
        ["train", "image.tif", "-l", "labels.tif", "-o", "dem.tif", "--overwrite", *features],
    ):
        assert "is an input" in refusal(*command)
    assert (tmp_path / "dem.tif").read_bytes() == before


@pytest.mark.parametrize("features", ["mean=3", "pca=3"])
def test_the_units_of_the_bands_are_still_checked(features):
    image = read_raster("image.tif") * 8
    write_raster("image.tif", image, names=NAMES, nodata=0)
    run(*train_with(features))
    write_raster("image.tif", image / 10_000, names=NAMES, nodata=0)
    assert "other units" in refusal(*classifying())


def test_clusters_do_not_depend_on_a_features_units():
    noise = np.random.default_rng(0).normal(size=SHAPE).astype("float32")
    maps = []
    for scale in (2.0**-10, 2.0**20):
        write_raster("dem.tif", noise * scale)
        options = {"k": 4, "method": "kmeans", "save_model": "m.rsc", "overwrite": True}
        cluster("image.tif", "c.tif", features=["mean=5,raster=dem.tif"], **options)
        maps.append(read_raster("c.tif"))
    assert np.array_equal(*maps)
    run(*classifying())
    assert np.array_equal(read_raster("map.tif"), maps[1])


def test_clustering_starts_from_a_model_with_the_same_features_only():
    command = ["cluster", "image.tif", "-m", "kmeans", "-k", 4, "-o", "c.tif", "--overwrite"]
    run(*train_with("mean=5"))
    assert run_json(*command, "--features", "mean=5", "-p", "init=m.rsc")["passes"] < 6
    assert "other features" in refusal(*command, "--features", "mean=3", "-p", "init=m.rsc")


def test_a_comma_may_be_part_of_a_path():
    request = parse_features("raster=Soil, 1990/a=b.tif,ndvi")
    assert (request.rasters, request.indices) == ([("raster", "Soil, 1990/a=b.tif")], ["ndvi"])


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ("ndvii", "Did you mean 'ndvi'"),
        ("mean", "mean=5"),
        ("mean=4", "odd window"),
        ("texture=99", "odd window"),
        ("pca=0", "pca=3"),
        ("ndvi=2", "takes no value"),
        ("nd=red", "two bands"),
        ("nd=red:blue", "does not name one band"),
        ("red=2", "no feature"),
        ("raster=none.tif", "does not exist"),
        ("raster=dem.tif,category=dem.tif", "must differ"),
        ("category=dem.tif", "the limit is 100"),
        ("category=image.tif", "one band"),
    ],
)
def test_bad_features_are_refused(features, cause):
    assert cause in refusal(*train_with(features))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["steps"], []),
        (["steps", 0, "kind"], "python"),
        (["steps", 0, "inputs"], [99]),
        (["steps", 0, "inputs"], [-1]),
        (["steps", 0, "spread"], 0),
        (["steps", 0, "centre"], "a"),
        (["steps", 0, "centre"], [1, 2]),
        (["steps", 2, "inputs"], [0]),
        (["steps", 3, "number"], 10**6 + 1),
        (["steps", 5, "number"], 2),
        (["components", "weights"], [[1.0]]),
        (["components", "biases"], [None, 1]),
        (["components"], None),
        (["steps", 3, "kind"], "patch-mean"),
        (["rasters"], []),
        (["rasters", 0, "path"], 3),
        (["rasters", 0, "ranges"], [1]),
    ],
)
def test_a_damaged_recipe_is_refused(path, value):
    run(*train_with("pca=2,ndvi,mean=3,raster=dem.tif"))
    with zipfile.ZipFile("m.rsc") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries["manifest.json"])
    part = manifest["features"]
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with zipfile.ZipFile("m.rsc", "w") as archive:
        for name, content in (entries | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    for command in (classifying(), ("info", "m.rsc")):
        assert refusal(*command).startswith("m.rsc is damaged")
