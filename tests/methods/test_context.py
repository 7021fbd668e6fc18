import numpy as np
import pytest
from skimage.draw import line
from support import read_raster, refusal, run, run_json, write_raster, write_scene

from rsclass import ExtraOutputs, Rules, classify, read_model, settings, train
from rsclass.errors import OptionError
from rsclass.methods.context import Context

FIELD, WOOD, RIVER, ROAD = 1, 2, 3, 4
SCHEME = "id,name,parent\n10,land,\n20,water,\n1,crop,10\n2,wood,10\n3,lake,20\n4,river,20\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def landscape():
    """Two covers that noise confuses, crossed by a river and a road one pixel wide."""
    truth = np.where(np.indices((90, 120))[1] < 60, FIELD, WOOD).astype("uint8")
    along = np.linspace(0, 119, 600)
    truth[np.rint(25 + 9 * np.sin(along / 8)).astype(int), np.rint(along).astype(int)] = RIVER
    truth[line(45, 0, 85, 119)] = ROAD
    means = np.array([[0, 0, 0], [100, 100, 100], [116, 100, 100], [108, 40, 100], [108, 100, 160]])
    image = np.moveaxis(means[truth] + np.random.default_rng(0).normal(0, 10, (90, 120, 3)), -1, 0)
    image[:, 2:9, 70:90] = np.nan
    write_raster("image.tif", image.astype("float32"))
    train("image.tif", write_raster("labels.tif", truth), "m.rsc")
    return truth


def mapped(*options):
    run("classify", "image.tif", "--model", "m.rsc", "-o", "map.tif", "--overwrite", *options)
    return read_raster("map.tif")


@pytest.mark.parametrize("method", ["smooth", "superpixels"])
def test_context_removes_noise_and_keeps_the_river_and_the_road(landscape, method):
    plain, revised = mapped(), mapped("--context-method", method)
    assert np.array_equal(plain == 255, revised == 255)
    covers = (landscape <= WOOD) & (plain != 255)
    assert np.mean((plain == landscape)[covers]) < 0.82
    assert np.mean((revised == landscape)[covers]) > 0.95
    for narrow in (RIVER, ROAD):
        assert np.mean(revised[landscape == narrow] == narrow) > 0.95
        assert np.mean(landscape[revised == narrow] == narrow) > 0.9


def test_smoothing_matches_a_plain_weighted_mean():
    random = np.random.default_rng(0)
    valid = np.pad(random.random((20, 22)) > 0.1, 16)
    own = (random.dirichlet([90, 90, 90], valid.shape).transpose(2, 0, 1) * valid).astype("float32")
    guide = (random.normal(0, 1.5, (2, *valid.shape)) * valid).astype("float32")
    context, expected = Context("smooth", 5, path_length=60), own.astype(float)
    for gap in (1, 2, 2):
        total, weights = 0, 1e-300
        for step in np.ndindex(3, 3):
            shift = (np.array(step) - 1) * gap
            others, seen = (np.roll(a, shift, (-2, -1)) for a in (guide, valid))
            weight = seen * np.exp(-((guide - others) ** 2).sum(0) / 2 / context.edge**2)
            weight = weight * 0.5 ** np.count_nonzero(shift)
            total, weights = total + weight * np.roll(expected, shift, (1, 2)), weights + weight
        expected = total / weights
    found = context.revise(own, guide, valid)
    np.testing.assert_allclose(found[:, valid], expected[:, valid], atol=1e-5)


@pytest.mark.parametrize("heading", [(0, 1), (1, 0), (1, 1), (1, -1)])
@pytest.mark.parametrize("classes", [1, 2])
def test_a_path_is_kept_from_its_length_on_even_with_no_edge(heading, classes):
    context = Context("smooth", 7)
    for length in (context.path_length - 1, context.path_length):
        path = tuple(60 + np.outer(heading, np.arange(length)))
        own = np.zeros((3, 130, 130), "float32")
        # A path of one class is kept however faint; one of several must reject the background.
        share = 0.55 if classes == 1 else 0.9
        own[0], own[0][path], own[1 + np.arange(length) % classes, *path] = 1, 1 - share, share
        revised = context.revise(own, np.zeros_like(own), np.ones((130, 130), bool))
        assert np.count_nonzero(revised.argmax(axis=0)) == length * (length == context.path_length)


@pytest.mark.parametrize("method", ["smooth", "superpixels"])
@pytest.mark.parametrize("features", ["", "mean=5,spatial"])
def test_context_is_the_same_at_any_tile_size_and_thread_count(landscape, method, features):
    model, results = train("image.tif", "labels.tif", features=[features]).model, []
    options = {"rules": Rules(context_method=method), "extras": ExtraOutputs(probabilities="p.tif")}
    for tile_size, threads in [(None, 1), (16, 3), (37, 2)]:
        with settings.using(tile_size=tile_size, threads=threads):
            classify("image.tif", model, "map.tif", overwrite=True, **options)
        results.append(np.vstack([read_raster("map.tif")[None], read_raster("p.tif")]))
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


def test_outputs_and_thresholds_use_the_revised_probabilities(landscape):
    classes = mapped("--context", "--probabilities", "p.tif", "--confidence", "c.tif")
    probabilities, confidence, valid = read_raster("p.tif"), read_raster("c.tif"), classes != 255
    np.testing.assert_allclose(probabilities.sum(axis=0)[valid], 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities.argmax(axis=0)[valid] + 1, classes[valid])
    np.testing.assert_array_equal(probabilities.max(axis=0), confidence)
    cut = mapped("--context", "--min-confidence", 0.625)
    assert 0 in cut and np.array_equal(cut, np.where(confidence < 0.625, 0, classes))


def test_superpixels_follow_the_guide_and_vote_as_one():
    own = (
        np.random.default_rng(0).dirichlet([90] * 3, (60, 60)).transpose(2, 0, 1).astype("float32")
    )
    lake = np.hypot(*(np.indices((60, 60)) - 30)) < 13
    guide = np.float32(20) * lake[None]
    revised = Context("superpixels", 10, path_length=99).revise(
        own, guide, np.ones((60, 60), bool)
    )[0]
    votes = np.unique(revised)
    assert 25 <= len(votes) <= 50
    for vote in votes:
        assert own[0][revised == vote].mean() == pytest.approx(vote)
        assert len(set(lake[revised == vote])) == 1


def test_regions_still_decide_first(landscape):
    boxes = ["-m", "parallelepiped", "-p", "box=1sd", "--reason", "why.tif"]
    plain, revised = mapped(*boxes), mapped(*boxes, "--context")
    single = read_raster("why.tif") == 1
    assert single.any() and np.array_equal(plain[single], revised[single])
    assert np.mean(revised == landscape) > np.mean(plain == landscape) + 0.05


def test_context_is_a_flag_and_may_be_the_models_default(landscape):
    plain, nearest = mapped(), mapped("-m", "mindist")
    run("classify", "--context", "image.tif", "--model", "m.rsc", "-o", "flag.tif")
    run("train", "image.tif", "-l", "labels.tif", "-o", "m.rsc", "--overwrite", "--context")
    assert read_model("m.rsc").rules.context
    assert np.array_equal(mapped(), read_raster("flag.tif"))
    assert np.array_equal(mapped("--no-context"), plain)
    assert np.array_equal(mapped("-m", "mindist"), nearest)


@pytest.mark.parametrize("method", ["smooth", "superpixels"])
def test_one_class_one_band_and_one_pixel(tmp_path, method):
    image, labels = write_scene(tmp_path, classes=1, bands=1)
    train(image, labels, "m.rsc")
    write_raster("image.tif", read_raster(image)[:1, :1])
    assert mapped("--context-method", method).tolist() == [[1]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--context", "-m", "sam"], "rsclass smooth"),
        (["--context-size", 0], "from 1 to 31"),
        (["--context-method", "superpixels", "--context-size", 2], "from 3 to 32"),
        (["--level", 2], "no parents"),
        (["--feature-raster", "dem=a.tif"], "no extra raster"),
    ],
)
def test_bad_options_are_refused(landscape, options, cause):
    assert cause in refusal("classify", "image.tif", "--model", "m.rsc", "-o", "a.tif", *options)


@pytest.mark.parametrize("command", ["classify", "smooth", "accuracy"])
def test_level_0_is_a_usage_error(command):
    assert "'--level': 0 is not in the range" in run(command, "--level", 0, status=2).stderr


def test_level_0_is_refused_in_python():
    with pytest.raises(OptionError, match="from 1"):
        Rules(level=0)


@pytest.mark.parametrize("context", ["--context", "--no-context"])
def test_a_level_maps_parents_and_adds_their_probabilities(tmp_path, context):
    image, labels = write_scene(tmp_path, noise=30)
    (tmp_path / "legend.csv").write_text(SCHEME)
    run("train", image, "-l", labels, "--legend", "legend.csv", "-o", "m.rsc")
    fine = mapped(context, "--probabilities", "fine.tif")
    coarse = mapped(context, "--level", 1, "--probabilities", "p.tif", "--confidence", "c.tif")
    assert np.array_equal(coarse, np.array([0, 10, 10, 20, 20])[fine])
    totals = read_raster("fine.tif").reshape(2, 2, *fine.shape).sum(axis=1)
    np.testing.assert_allclose(read_raster("p.tif"), totals, atol=1e-6)
    confidence = read_raster("c.tif")
    np.testing.assert_allclose(confidence, np.where(coarse == 10, *totals), atol=1e-6)
    cut = mapped(context, "--level", 1, "--min-confidence", 0.75)
    assert 0 in cut and np.array_equal(cut, np.where(confidence < 0.75, 0, coarse))
    report = run_json("classify", image, "--model", "m.rsc", "-o", "b.tif", "--level", 1)
    assert [item["name"] for item in report["classes"]] == ["land", "water"]
