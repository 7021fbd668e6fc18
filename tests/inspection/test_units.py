"""An image in other units than the model's is refused, and one in other weather is not."""

import re

import numpy as np
import pytest
import rasterio
from image_files import classify, train
from support import DATA, needs_data, read_raster, refusal, run, synthetic_scene, write_raster

# Blue to SWIR 2 of water, forest, grass and soil.
SPECTRA = [
    [4, 5, 3, 2, 1, 1],
    [3, 5, 3, 30, 14, 6],
    [5, 9, 7, 38, 25, 12],
    [10, 14, 18, 25, 35, 28],
]
TRUTH = synthetic_scene()[1]
NOISE = np.random.default_rng(0).normal(1, 0.1, (6, *TRUTH.shape))
REFLECTANCE = np.moveaxis(np.array(SPECTRA)[TRUTH - 1], -1, 0) / 100 * NOISE

# From reflectance to what is stored.
UNITS = {
    "reflectance": (1, 0, "float32"),
    "x10000": (10_000, 0, "int16"),
    "sentinel-2": (10_000, 1000, "uint16"),
    "landsat": (1 / 2.75e-5, 0.2 / 2.75e-5, "uint16"),
    "8-bit": (255, 0, "uint8"),
}


def stored(path, reflectance, units, **profile):
    scale, offset, dtype = UNITS[units]
    values = reflectance * scale + offset
    if dtype != "float32":
        values = np.rint(values).clip(1, np.iinfo(dtype).max - 1)
    return write_raster(path, values.astype(dtype), **profile)


def refused(image, model, *options):
    output = model.with_name("refused.tif")
    message = refusal("classify", image, "--model", model, "-o", output, *options)
    assert not output.exists()
    return message


def check_every_other_unit(folder, model, units, reflectance, **profile):
    """Each is refused with both ranges, and with the options that undo it."""
    for other in sorted(UNITS.keys() - {units}):
        message = refused(stored(folder / "other.tif", reflectance, other, **profile), model)
        assert len(re.findall(r"from \S+ to \S+", message)) == 2
        flags = dict(re.findall(r"--(scale|offset) (-?\d\S*)", message))
        scale = UNITS[units][0] / UNITS[other][0]
        assert float(flags.get("scale", 1)) == pytest.approx(scale)
        assert float(flags.get("offset", 0)) == pytest.approx(
            UNITS[units][1] - scale * UNITS[other][1]
        )


@pytest.mark.parametrize("units", UNITS)
def test_other_units_are_refused_with_the_remedy(tmp_path, units):
    model = train(tmp_path, stored(tmp_path / "a.tif", REFLECTANCE, units), TRUTH)
    check_every_other_unit(tmp_path, model, units, REFLECTANCE)


@pytest.mark.parametrize("features", ["nd=4:3,mean=3", "pca=3", "pca=2,mean=3"])
def test_derived_features_do_not_blind_the_check(tmp_path, features):
    image = stored(tmp_path / "a.tif", REFLECTANCE, "x10000")
    model = train(tmp_path, image, TRUTH, "--features", features)
    check_every_other_unit(tmp_path, model, "x10000", REFLECTANCE)
    assert (classify(image, model)[0] == TRUTH).mean() > 0.95


@pytest.mark.parametrize("features", ["nd=4:3", "pca=3"])
def test_clusters_of_standardised_features_are_checked_too(tmp_path, features):
    image, model = stored(tmp_path / "a.tif", REFLECTANCE, "x10000"), tmp_path / "clusters.rsc"
    clusters = tmp_path / "clusters.tif"
    run("cluster", image, "-k", 4, "--features", features, "-o", clusters, "--save-model", model)
    check_every_other_unit(tmp_path, model, "x10000", REFLECTANCE)
    assert np.array_equal(classify(image, model)[0], read_raster(clusters))


@pytest.mark.parametrize("units", UNITS)
def test_cloud_and_water_run(tmp_path, units):
    model = train(tmp_path, stored(tmp_path / "a.tif", REFLECTANCE, units), TRUTH)
    water, cloud = np.tile(REFLECTANCE[..., :10], 7), 0.6 * NOISE
    for scene in (water, cloud):
        said = classify(stored(tmp_path / "b.tif", scene, units), model)[1]
        assert ("Warning: About 100%" in said) == (scene is cloud)


def test_declared_units_the_options_and_trust(tmp_path):
    model = train(tmp_path, stored(tmp_path / "a.tif", REFLECTANCE, "reflectance"), TRUTH)
    image = stored(tmp_path / "b.tif", REFLECTANCE, "sentinel-2")
    assert (classify(image, model, "--scale", 1e-4, "--offset", -0.1)[0] == TRUTH).all()
    assert (classify(image, model, "--trust-units")[0] == TRUTH).mean() < 0.5
    with rasterio.open(image, "r+") as dataset:
        dataset.scales, dataset.offsets = [1e-4] * 6, [-0.1] * 6
    assert (classify(image, model)[0] == TRUTH).all()
    assert "--scale 0.0001 --offset -0.1 " in refused(image, model, "--scale", 1e-4)


@pytest.mark.parametrize(
    "options",
    [("--offset", "-1000"), ("--offset", "-20"), ("--scale", "1.1"), ("--scale", "0.0001")],
)
def test_a_conversion_given_to_train_is_not_forgotten(tmp_path, options):
    image = stored(tmp_path / "a.tif", REFLECTANCE, "sentinel-2")
    model = train(tmp_path, image, TRUTH, *options)
    assert " ".join(options) in refused(image, model)
    assert (classify(image, model, *options)[0] == TRUTH).all()


def test_an_image_that_needs_no_conversion_runs(tmp_path):
    image = stored(tmp_path / "a.tif", REFLECTANCE, "sentinel-2")
    model = train(tmp_path, image, TRUTH, "--scale", 1e-4, "--offset", -0.1)
    plain = stored(tmp_path / "b.tif", REFLECTANCE, "reflectance")
    assert (classify(plain, model)[0] == TRUTH).all()
    model = train(tmp_path, image, TRUTH, "--offset", -1000)
    older = stored(tmp_path / "b.tif", REFLECTANCE, "x10000")
    assert (classify(older, model, "--scale", 1)[0] == TRUTH).all()


def test_training_scenes_in_different_units_are_refused(tmp_path):
    write_raster(tmp_path / "labels.tif", TRUTH)
    for units in ("reflectance", "x10000"):
        stored(tmp_path / f"{units}.tif", REFLECTANCE, units)
    scenes = tmp_path / "scenes.csv"
    scenes.write_text("image,labels\nreflectance.tif,labels.tif\nx10000.tif,labels.tif\n")
    assert "other units" in refusal("train", "--scenes", scenes, "-o", tmp_path / "model.rsc")


@pytest.mark.parametrize("option", [("--scale", 0), ("--scale", 1e300), ("--offset", "nan")])
def test_a_conversion_that_destroys_the_values_is_refused(tmp_path, option):
    image = stored(tmp_path / "a.tif", REFLECTANCE, "x10000")
    assert "no usable values" in refusal("cluster", image, "-o", tmp_path / "map.tif", *option)


@pytest.mark.parametrize(
    ("layer", "other"),
    [
        ("index", lambda x: x * 1e4),
        ("radar", lambda x: 10 * np.log10(x)),
        ("nir", lambda x: x + 1000),
    ],
)
def test_one_band_in_other_units_is_named_and_gets_no_options(tmp_path, layer, other):
    red, nir = REFLECTANCE[2:4]
    bands = dict(zip(["blue", "green", "red", "nir"], REFLECTANCE * 1e4, strict=False))
    bands |= {"index": (nir - red) / (nir + red), "radar": REFLECTANCE[4] / 3}

    def stack(name, layers):
        return write_raster(tmp_path / name, np.float32(list(layers.values())), names=list(layers))

    model = train(tmp_path, stack("a.tif", bands), TRUTH)
    message = refused(stack("b.tif", bands | {layer: other(bands[layer])}), model)
    assert f"in {layer}, its values" in message and "--scale" not in message


def test_higher_ground_is_not_other_units(tmp_path):
    height = np.indices(TRUTH.shape)[:1] * 10 + 300
    image = write_raster(tmp_path / "a.tif", np.vstack([REFLECTANCE * 1e4, height]))
    higher = write_raster(tmp_path / "b.tif", np.vstack([REFLECTANCE * 1e4, height + 1000]))
    assert "Warning: About 100%" in classify(higher, train(tmp_path, image, TRUTH))[1]


LAND = [2, 3, 4, 5, 6, 7, 8, 9, 12, 13]


def real(name, bands, scale):
    with rasterio.open(DATA / name) as dataset:
        return dataset.read(bands) * scale, {"crs": dataset.crs, "transform": dataset.transform}


@needs_data
@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("site", ["slovenia", "chiapas", "chiapas in components"])
def test_real_scenes(tmp_path, site, units):
    if site == "slovenia":
        names = [f"slovenia-sentinel2/scene_{number}.tif" for number in (3, 4, 5, 1, 2)]
        labels, scenes = "slovenia-sentinel2/lulc.tif", [real(name, LAND, 1) for name in names]
    else:
        names = [
            f"chiapas-landsat7/LE7022049{d}_stack.gtif" for d in ("1999322EDC01", "2002106EDC00")
        ]
        labels = "chiapas-landsat7/training_data.gtif"
        scenes = [real(name, [1, 2, 3, 4, 5, 6], 1e-4) for name in names]
    (first, profile), *others = scenes
    image = stored(tmp_path / "a.tif", first, units, **profile)
    model = train(tmp_path, image, DATA / labels, *["--features", "pca=3"] * ("components" in site))
    check_every_other_unit(tmp_path, model, units, first, **profile)
    for other, _ in others:
        assert (classify(stored(tmp_path / "b.tif", other, units), model)[0] != 255).all()


@needs_data
def test_real_landsat_counts_get_the_right_remedy(tmp_path):
    [counts] = (DATA / "landsat-metadata" / "level2").glob("raw_*.tif")
    values = read_raster(counts)
    labels = np.uint8(values[3] > np.median(values[3])) + 1
    model = train(tmp_path, write_raster(tmp_path / "a.tif", values * 2.75e-5 - 0.2), labels)
    assert "--scale 2.75e-05 --offset -0.2 " in refused(counts, model)
