"""Every signature rule and every combination of the chain, against `reference`."""

import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from reference import UNCLASSIFIED, Reference, chain
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from support import (
    DATA,
    needs_data,
    read_raster,
    refusal,
    run,
    run_json,
    synthetic_scene,
    write_scene,
)

import rsclass
from rsclass.methods import parametric
from rsclass.methods.regions import feature_space, with_hull
from rsclass.methods.signatures import Signature
from rsclass.samples import Moments

RULES = {
    "maxlike": ["maxlike"],
    "mahalanobis": ["mahalanobis"],
    "pooled": ["mahalanobis", "-p", "covariance=pooled"],
    "mindist": ["mindist"],
    "sam": ["sam"],
}
OPTIONS = list(
    itertools.product(["parametric", "order", "unclassified"], ["parametric", "unclassified"])
)


def prepared(folder, *train_options, **scene):
    image, labels = write_scene(folder, **scene)
    truth = read_raster(labels).ravel()
    values = np.atleast_3d(read_raster(image).T).T
    pixels = values.reshape(len(values), -1).T.astype(float)
    run("train", image, "-l", labels, "-o", folder / "model.rsc", *train_options)

    def classify(*options, extras=()):
        """Classes from 0, then each extra output, with pixels as rows."""
        more = [item for name in extras for item in (f"--{name}", folder / f"{name}.tif")]
        command = ["classify", image, "--model", folder / "model.rsc", "-o", folder / "map.tif"]
        run(*command, "--overwrite", *options, *more)
        layers = [read_raster(folder / f"{name}.tif") for name in extras]
        classes = read_raster(folder / "map.tif").ravel().astype(int) - 1
        return classes, *(layer.reshape(-1, len(pixels)).T.squeeze() for layer in layers)

    return SimpleNamespace(
        folder=folder,
        image=image,
        labels=labels,
        pixels=pixels,
        reference=Reference(pixels[truth > 0], truth[truth > 0]),
        classify=classify,
    )


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("rules"), "-p", "plane=2,4", labelled_rows=6, noise=20)


def chosen(table, classes):
    return table[np.arange(len(classes)), classes]


def test_signatures_hold_the_statistics_of_the_labelled_pixels(scene):
    signatures = run_json("info", scene.folder / "model.rsc")["signatures"]
    for signature, part in zip(signatures, scene.reference.parts, strict=True):
        assert signature["count"] == len(part)
        assert signature["minimum"] == part.min(axis=0).tolist()
        assert signature["maximum"] == part.max(axis=0).tolist()
        np.testing.assert_allclose(signature["mean"], part.mean(axis=0), rtol=1e-12)
        np.testing.assert_allclose(signature["covariance"], np.cov(part.T), rtol=1e-9)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("tile_size", "threads"), [(None, 1), (7, 3), (32, 2)])
def test_rule_and_its_distance(scene, rule, tile_size, threads):
    with rsclass.using(tile_size=tile_size):
        classes, distance = scene.classify("-m", *RULES[rule], "-j", threads, extras=["distance"])
    np.testing.assert_array_equal(
        classes, scene.reference.scores(rule, scene.pixels).argmax(axis=1)
    )
    expected = chosen(scene.reference.measure(rule, scene.pixels), classes)
    np.testing.assert_allclose(distance, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "int16", "uint32", "int64", "float32", "float64"]
)
def test_any_real_type(tmp_path, dtype):
    scene = prepared(tmp_path, dtype=dtype)
    hits, scores = (
        scene.reference.in_boxes(scene.pixels, 2),
        scene.reference.scores("maxlike", scene.pixels),
    )
    (classes,) = scene.classify("-m", "parallelepiped", "-p", "box=2sd")
    np.testing.assert_array_equal(classes, chain(hits, scores, "parametric", "parametric")[0])


@pytest.mark.parametrize("rule", ["maxlike", "mahalanobis", "pooled"])
def test_probabilities_and_confidence_threshold(scene, rule):
    classes, probabilities, confidence = scene.classify(
        "-m", *RULES[rule], "--min-confidence", 0.9, extras=["probabilities", "confidence"]
    )
    expected = scene.reference.probabilities(rule, scene.pixels)
    np.testing.assert_allclose(probabilities, expected, atol=1e-7)
    np.testing.assert_allclose(confidence, expected.max(axis=1), atol=1e-7)
    sure = expected.max(axis=1) >= 0.9
    assert 0.05 < sure.mean() < 0.98
    np.testing.assert_array_equal(classes, np.where(sure, expected.argmax(axis=1), UNCLASSIFIED))


@pytest.mark.parametrize("rule", RULES)
def test_reject_uses_the_chosen_class_own_chi_square(scene, rule):
    classes, reason = scene.classify("-m", *RULES[rule], "--reject", 0.05, extras=["reason"])
    winners = scene.reference.scores(rule, scene.pixels).argmax(axis=1)
    outliers = scene.reference.outliers(scene.pixels, winners, 0.05)
    assert outliers.any()
    np.testing.assert_array_equal(classes, np.where(outliers, UNCLASSIFIED, winners))
    np.testing.assert_array_equal(reason, np.where(outliers, 4, 7))


@pytest.mark.parametrize("rule", RULES)
def test_max_distance_uses_the_rule_own_measure(scene, rule):
    winners = scene.reference.scores(rule, scene.pixels).argmax(axis=1)
    distance = chosen(scene.reference.measure(rule, scene.pixels), winners)
    limit = distance.mean()
    (classes,) = scene.classify("-m", *RULES[rule], "--max-distance", limit)
    np.testing.assert_array_equal(classes, np.where(distance > limit, UNCLASSIFIED, winners))


def test_priors_by_sample_and_from_a_file(scene):
    given = scene.folder / "priors.csv"
    given.write_text("class,prior\n1,70\n2,1\n4,20\n3,9\n")
    for option, priors in (("sample", scene.reference.counts), (given, [70, 1, 9, 20])):
        classes, probabilities = scene.classify("--priors", option, extras=["probabilities"])
        expected = scene.reference.probabilities("maxlike", scene.pixels, priors)
        np.testing.assert_array_equal(classes, expected.argmax(axis=1))
        np.testing.assert_allclose(probabilities, expected, atol=1e-7)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("regions", ["minmax", "1.5sd", "hulls"])
def test_every_chain(scene, regions, rule):
    if regions == "hulls":
        method, hits = ["feature-space"], scene.reference.in_hulls(scene.pixels, [1, 3])
    else:
        method = ["parallelepiped", "-p", f"box={regions}"]
        hits = scene.reference.in_boxes(scene.pixels, 1.5 if regions == "1.5sd" else None)
    assert {0, 1, 2} <= set(hits.sum(axis=1))
    scores = scene.reference.scores(rule, scene.pixels)
    for tile_size, (overlap, unclassified) in zip(itertools.cycle([None, 23, 40]), OPTIONS):
        options = [
            "--overlap",
            overlap,
            "--unclassified",
            unclassified,
            "--parametric",
            *RULES[rule],
        ]
        with rsclass.using(tile_size=tile_size):
            result = scene.classify("-m", *method, *options, extras=["reason"])
        np.testing.assert_array_equal(result, chain(hits, scores, overlap, unclassified))


def test_thresholds_apply_to_the_class_that_the_regions_chose(scene):
    options = [
        "-m",
        "parallelepiped",
        "--overlap",
        "order",
        "--reject",
        0.01,
        "--min-confidence",
        0.3,
    ]
    (classes,) = scene.classify(*options)
    probabilities = scene.reference.probabilities("maxlike", scene.pixels)
    winners, _ = chain(scene.reference.in_boxes(scene.pixels), probabilities, "order", "parametric")
    failed = scene.reference.outliers(scene.pixels, winners, 0.01) | (
        chosen(probabilities, winners) < 0.3
    )
    np.testing.assert_array_equal(classes, np.where(failed, UNCLASSIFIED, winners))


def test_concave_regions_from_a_file_include_their_edges(scene):
    shapes = {
        1: [(80, 80), (170, 80), (170, 110), (110, 110), (110, 170), (80, 170)],
        3: [(100, 100), (130, 190), (190, 130)],
    }
    regions = [{"class": c, "bands": [1, 3], "polygon": corners} for c, corners in shapes.items()]
    (scene.folder / "regions.json").write_text(json.dumps({"regions": regions}))
    result = scene.classify(
        "-m", "feature-space", "--regions", scene.folder / "regions.json", extras=["reason"]
    )
    polygons = [shapely.Polygon(shapes.get(c)) for c in (1, 2, 3, 4)]
    hits = np.column_stack([shapely.intersects_xy(p, scene.pixels[:, [0, 2]]) for p in polygons])
    scores = scene.reference.scores("maxlike", scene.pixels)
    np.testing.assert_array_equal(result, chain(hits, scores, "parametric", "parametric"))


def test_rule_options_given_to_train_are_the_defaults_of_classify(tmp_path):
    scene = prepared(tmp_path, "-m", "parallelepiped", "--overlap", "unclassified", "-p", "box=2sd")
    hits, scores = (
        scene.reference.in_boxes(scene.pixels, 2),
        scene.reference.scores("maxlike", scene.pixels),
    )
    np.testing.assert_array_equal(
        scene.classify()[0], chain(hits, scores, "unclassified", "parametric")[0]
    )
    np.testing.assert_array_equal(
        scene.classify("--overlap", "order")[0], chain(hits, scores, "order", "parametric")[0]
    )
    np.testing.assert_array_equal(scene.classify("-m", "maxlike")[0], scores.argmax(axis=1))


@pytest.mark.parametrize("bands", [1, 2, 7, 200])
def test_bands_on_very_different_scales(bands):
    image, truth = synthetic_scene(3, bands, (30, 60), "float64")
    values, classes = image.reshape(bands, -1).T, truth.ravel()
    expected = Reference(values, classes).probabilities("maxlike", values)
    values = (values + 1e5) * np.logspace(-6, 4, bands)
    signatures = [Signature.of(c, Moments.of(values[classes == c + 1])) for c in range(3)]
    found = parametric.maxlike(signatures).predict(values.T.copy(), probabilities=True)
    np.testing.assert_array_equal(found.winners, expected.argmax(axis=1))
    np.testing.assert_allclose(found.probabilities.T, expected, atol=1e-8)


@pytest.mark.parametrize("bands", [2, 7, 200])
@pytest.mark.parametrize("rule", ["maxlike", "mindist", "sam"])
def test_pixels_too_near_a_boundary_for_float32(rule, bands):
    image, truth = synthetic_scene(2, bands, (30, 60), "float64")
    values, classes = image.reshape(bands, -1).T, truth.ravel()
    reference = Reference(values, classes)
    first, second = values[classes == 1][:100], values[classes == 2][:100]
    for _ in range(30):
        middle = (first + second) / 2
        is_first = (reference.scores(rule, middle).argmax(axis=1) == 0)[:, None]
        first, second = np.where(is_first, middle, first), np.where(is_first, second, middle)
    pixels = np.vstack([first, second])
    signatures = [Signature.of(c, Moments.of(values[classes == c + 1])) for c in range(2)]
    found = getattr(parametric, rule)(signatures).predict(pixels.T.copy()).winners
    np.testing.assert_array_equal(found, reference.scores(rule, pixels).argmax(axis=1))


def test_flat_spectra_whose_rounding_adds_up():
    random, centres = np.random.default_rng(0), np.repeat([[0.1, 0.1], [0.5, -0.3]], 250, axis=1)
    apart = centres[1] - centres[0]
    pixels = random.uniform(-30, 30, (500, 1)) + random.normal(0.5, 1e-3, (500, 1)) * apart
    nearest = np.square(pixels[:, None] - centres).sum(axis=2).argmin(axis=1)
    found = parametric.nearest_centre(centres).predict(pixels.T.copy()).winners
    np.testing.assert_array_equal(found, nearest)


def test_pixels_too_near_a_polygon_for_float32():
    random = np.random.default_rng(0)
    cloud = random.normal(20_000, 300, (50, 2))
    signature = with_hull(Signature(0, cloud.mean(axis=0)), cloud, (0, 1))
    hull = shapely.convex_hull(shapely.multipoints(cloud))
    on_edge = shapely.line_interpolate_point(hull.exterior, random.random(500), normalized=True)
    pixels = shapely.get_coordinates(on_edge) + random.normal(0, 1e-4, (500, 2))
    hits = feature_space([signature]).hits(pixels.T.copy())
    np.testing.assert_array_equal(hits[0, :500], shapely.intersects_xy(hull, pixels))


def test_posteriors_of_a_class_signatures_add():
    image, truth = synthetic_scene(5, 3, (30, 61), "float64", noise=25)
    values, parts = image.reshape(3, -1).T, truth.ravel()
    owners, priors = np.array([0, 0, 0, 1, 1]), np.array([0.3, 0.7])
    signatures = [Signature.of(o, Moments.of(values[parts == i + 1])) for i, o in enumerate(owners)]
    logs = np.array(
        [
            np.log(s.count) + multivariate_normal(s.mean, s.covariance).logpdf(values)
            for s in signatures
        ]
    )
    totals = [
        logsumexp(logs[owners == c], axis=0)
        + np.log(priors[c] / np.isin(parts - 1, np.flatnonzero(owners == c)).sum())
        for c in range(2)
    ]
    found = parametric.maxlike(signatures, priors).predict(values.T.copy(), probabilities=True)
    np.testing.assert_allclose(
        found.probabilities, np.exp(totals - logsumexp(totals, axis=0)), atol=1e-12
    )


def test_ties_go_to_the_earlier_class_and_zeros_have_no_angle():
    signatures = [Signature(0, np.array([1.0, 3.0])), Signature(1, np.array([3.0, 1.0]))]
    pixels = np.array([[2.0, 0.0, 5.0], [2.0, 0.0, 1.0]])
    assert parametric.mindist(signatures).predict(pixels).winners.tolist() == [0, 0, 1]
    assert parametric.sam(signatures).predict(pixels).winners.tolist()[1:] == [2, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-m", "mindist", "--min-confidence", 0.5], "mindist has none"),
        (["-m", "sam", "--probabilities", "p.tif"], "sam has none"),
        (["--overlap", "order"], "applies to -m parallelepiped"),
        (["-m", "mindist", "--priors", "sample"], "--priors needs probabilities"),
        (["-m", "forest"], "train with -m forest"),
        (["-m", "mahalanobis", "-p", "covarience=pooled"], "Did you mean 'covariance'"),
        (["-m", "parallelepiped", "-p", "box=wide"], "minmax or such as 2sd"),
        (["--reject", 5], "probability such as 0.01"),
    ],
)
def test_options_that_cannot_apply_are_refused(scene, tmp_path, options, cause):
    model = scene.folder / "model.rsc"
    assert cause in refusal(
        "classify", scene.image, "--model", model, "-o", tmp_path / "m.tif", *options
    )
    assert not list(tmp_path.iterdir())


@needs_data
def test_maximum_likelihood_agrees_with_grass(tmp_path):
    from benchmarks.peers import grass

    if grass.version() is None:
        pytest.skip("GRASS is not installed")
    bands = sorted((DATA / "nc-landsat7").glob("lsat7_2000_*.tif"))
    labels = DATA / "nc-landsat7" / "landsat96_labelled_pixels.tif"
    run("train", *bands, "-l", labels, "-o", tmp_path / "model.rsc")
    run("classify", *bands, "--model", tmp_path / "model.rsc", "-o", tmp_path / "map.tif")
    ours, theirs = read_raster(tmp_path / "map.tif"), grass.maximum_likelihood(bands, labels)
    valid = ours != 255
    assert valid.sum() == 135_092
    assert (ours == theirs)[valid].mean() >= 0.9999
