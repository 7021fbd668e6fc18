from itertools import product

import numpy as np
import pytest
from fields import field_scene
from sklearn.ensemble import RandomForestClassifier
from support import read_raster, run, run_json, write_raster

import rsclass
from rsclass import train
from rsclass.training import auto
from rsclass.training.candidates import Candidate, Size, candidates_for
from rsclass.training.ensemble_selection import (
    Library,
    error_products,
    greedy_shares,
    select_ensemble,
    trust,
)
from rsclass.training.folds import deal_folds

TRUTH = np.arange(3000) % 2


def library(noise, costs=1, burdens=0, recipe=0):
    """Two-class candidates, each of which sees the truth through its row of `noise`."""
    second = 1 / (1 + np.exp(-2 * (2 * TRUTH - 1 + np.array(noise))))
    probabilities = np.stack([1 - second, second], axis=1)
    costs, burdens = np.ones(len(noise)) * costs, np.ones(len(noise)) * burdens
    recipe = np.eye(len(noise))[recipe]
    return Library(probabilities, costs, burdens, recipe, TRUTH, np.arange(3000), np.ones(3000))


def noise(count):
    return np.random.default_rng(0).normal(size=(count, 3000))


def test_independent_errors_are_combined_and_a_poor_member_is_not():
    shares = select_ensemble(library(noise(4) * [[1], [1], [1], [30]]), 1, 0)
    assert shares[:3] == pytest.approx(0.7 / 3 + np.array([0.3, 0, 0]), abs=0.1)
    assert shares[3] <= 0.05


def test_the_greedy_pair_has_the_least_brier_score_of_its_two_members():
    held = library(noise(2) * [[1], [1.3]])

    def brier(first):
        return np.mean((held.mixed(np.array([first, 1 - first]))[1] - TRUTH) ** 2)

    shares = greedy_shares(error_products(held).sum(axis=0), held.burdens)
    assert shares[0] == pytest.approx(min(np.linspace(0, 1, 201), key=brier), abs=0.03)


def test_a_dear_member_must_earn_its_cost():
    first, second = noise(2)
    nearly_the_same, independent = [first, first + 0.1 * second], [first, second]
    assert select_ensemble(library(nearly_the_same, [10, 1], recipe=1), 1, 0).tolist() == [0, 1]
    assert select_ensemble(library(nearly_the_same, [1, 10]), 1, 0).tolist() == [1, 0]
    assert select_ensemble(library(independent, [10, 1]), 1, 0).min() > 0.3


def test_validation_takes_over_from_the_recipe_as_groups_grow():
    held = library(noise(2) * [[1], [30]], recipe=1)
    says = [trust(TRUTH, np.arange(3000) % (2 * each)) for each in (1, 5, 20, 200)]
    recipe_shares = [select_ensemble(held, say, 0)[-1] for say in says]
    assert recipe_shares == pytest.approx([1, 1, 0.65, 0.3], abs=0.06)


@pytest.mark.parametrize(("burden", "members"), [(0, 8), (0.3, 3)])
def test_the_members_are_few_and_can_be_fitted_within_the_budget(burden, members):
    shares = select_ensemble(library(noise(12), burdens=burden), 1, 0)
    assert members - 1 <= np.count_nonzero(shares[1:]) <= members  # beside the recipe


@pytest.mark.parametrize("pixels", [300, 30_000])
@pytest.mark.parametrize("budget", [5, 60, 600])
def test_the_plan_keeps_within_the_budget(pixels, budget):
    size = Size(pixels, 8, 6)
    known = candidates_for(size)
    count, chosen, work = auto.plan_search(known, size, 5, budget, say=1)
    assert 0 < work < budget
    assert chosen[:2] == [candidate for candidate in known if candidate.prior]
    if (pixels, budget) == (300, 600):
        assert (count, chosen) == (pixels, known)


def test_thinning_loses_no_class():
    classes = np.minimum(np.arange(30_000) % 6, 4)
    classes[:2] = 5
    folds = deal_folds(classes, np.arange(30_000), 5, 0)
    rows = auto._thinned(classes, folds, 0.01, 0)
    assert all(len(set(classes[rows][folds[rows] != fold])) == 6 for fold in range(5))


def test_the_score_is_not_that_of_the_luckiest_candidate(monkeypatch, tmp_path):
    many = [Candidate("knn", f"k={k} weights=uniform", prior=k == 5) for k in range(1, 30, 2)]
    monkeypatch.setattr(auto, "candidates_for", lambda *job: many)
    best, typical, reported = [], [], []
    for seed in range(8):
        values = np.random.default_rng(seed).normal(size=(60, 2))
        table = np.column_stack([TRUTH[:60] + 1, values])
        np.savetxt(tmp_path / "t.csv", table, "%g", ",", header="class,red,nir", comments="")
        found = train(tmp_path / "t.csv", method="auto", seed=seed).to_json()
        best.append(found["leaderboard"][0]["accuracy"])
        typical.append(np.mean([row["accuracy"] for row in found["leaderboard"]]))
        reported.append(found["learner"]["held_out_accuracy"])
    # The labels are noise, so choosing can gain nothing on the typical candidate.
    assert np.mean(reported) < np.mean(typical) + 0.03 < np.mean(best)


@pytest.fixture
def command(tmp_path):
    image, labels = field_scene(tmp_path, gap=12, own=4)
    return ["train", image, "-l", labels, "-m", "auto", "-o", tmp_path / "m.rsc", "--overwrite"]


@pytest.mark.filterwarnings("error", "ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_model_is_the_same_on_any_number_of_threads(command, tmp_path):
    first = run(*command, "-p", "budget=3", "-j", 1)
    content = (tmp_path / "m.rsc").read_bytes()
    result = run_json(*command, "-p", "budget=3", "-j", 3)
    assert (tmp_path / "m.rsc").read_bytes() == content
    assert "Warning" not in first.stderr and "Mpx/s" in first.stdout
    assert sum(row["share"] for row in result["leaderboard"]) == pytest.approx(1)

    run("classify", command[1], "--model", tmp_path / "m.rsc", "-o", tmp_path / "map.tif")
    labels = read_raster(command[3])
    assert np.mean((read_raster(tmp_path / "map.tif") == labels)[labels > 0]) > 0.8


def test_the_whole_search_can_be_cross_validated_and_reported(command, tmp_path):
    result = run_json(*command, "-p", "budget=1", "--cv", 2, "--report", tmp_path / "r.html")
    assert result["validation"]["folds"] == 2
    assert len(result["learning_curve"]["points"]) > 2
    assert "Choice of model" in (tmp_path / "r.html").read_text("utf-8")


def mapped(folder, image, *options):
    output = folder / "map.tif"
    run("classify", image, "--model", folder / "m.rsc", "-o", output, "--overwrite", *options)
    return read_raster(output)


def test_one_place_for_each_class_is_enough(command, tmp_path):
    image, labels = field_scene(tmp_path, rows=1, columns=3)
    assert "Label more places" in run(*command).stderr
    labels = read_raster(labels)
    assert (mapped(tmp_path, image) == labels)[labels > 0].all()


def test_one_pixel_for_each_class_is_enough(command, tmp_path):
    image, labels = field_scene(tmp_path)
    truth = read_raster(labels)
    points = np.zeros_like(truth)
    points[..., 1, [1, 6, 11]] = 1, 2, 3
    write_raster(labels, points, nodata=0)
    run(*command)
    assert np.mean((mapped(tmp_path, image) == truth)[truth > 0]) > 0.95


def test_context_is_the_default_unless_the_user_says_otherwise(command, tmp_path):
    image, _ = field_scene(tmp_path, gap=7, own=0)
    run(*command)
    plain, with_context = mapped(tmp_path, image, "--no-context"), mapped(tmp_path, image)
    assert not np.array_equal(plain, with_context)
    np.testing.assert_array_equal(mapped(tmp_path, image, "--context"), with_context)
    with rsclass.using(tile_size=16):
        np.testing.assert_array_equal(mapped(tmp_path, image, "-j", 2), with_context)

    pixels = read_raster(image).reshape(4, -1).T
    np.testing.assert_array_equal(
        rsclass.classify_pixels(pixels, tmp_path / "m.rsc").classes, plain.ravel()
    )
    run(*command, "--no-context")
    np.testing.assert_array_equal(mapped(tmp_path, image), plain)


def test_context_is_dropped_where_neighbours_say_nothing(tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(1, 4, (40, 40), np.uint8)
    image = write_raster(tmp_path / "a.tif", random.normal(truth, 0.6, (3, 40, 40)).astype("f4"))
    labels = write_raster(tmp_path / "labels.tif", truth, nodata=0)
    options = "-m", "auto", "-p", "budget=1", "-o", tmp_path / "m.rsc"
    assert "goes without" in run("train", image, "-l", labels, *options).stderr
    np.testing.assert_array_equal(mapped(tmp_path, image), mapped(tmp_path, image, "--no-context"))


def test_the_model_also_gives_the_map_of_plain_maxlike(command, tmp_path):
    image, labels = field_scene(tmp_path, gap=7)
    run(*command)
    from_auto = mapped(tmp_path, image, "-m", "maxlike")
    run("train", image, "-l", labels, "-o", tmp_path / "m.rsc", "--overwrite")
    np.testing.assert_array_equal(from_auto, mapped(tmp_path, image))


def test_a_river_survives_and_a_shore_has_no_fringe(tmp_path):
    random = np.random.default_rng(0)
    water, forest, town = [20, 15, 8, 5], [25, 20, 120, 60], [90, 95, 100, 130]
    truth = np.ones((90, 90), np.uint8)
    truth[:, 20:], truth[:, 60:] = 2, 3
    truth[(45 + 6 * np.sin(np.arange(90) / 9)).astype(int), np.arange(90)] = 1
    image = np.array([water, forest, town], float).T[:, truth - 1]
    image += random.normal(size=image.shape) * np.array([2, 7, 14])[truth - 1]
    labels = np.zeros_like(truth)
    for row, column in product((5, 20, 70), (5, 35, 75)):
        labels[row : row + 5, column : column + 5] = truth[row, column]
    image = write_raster(tmp_path / "a.tif", image.astype("float32"))
    labels = write_raster(tmp_path / "labels.tif", labels, nodata=0)
    run("train", image, "-l", labels, "-m", "auto", "-o", tmp_path / "m.rsc")
    right = mapped(tmp_path, image).squeeze() == truth
    assert right[truth == 1].all()
    assert right.mean() > 0.998


def test_embeddings_of_64_signed_bytes(tmp_path):
    """Unit vectors, stored as AlphaEarth's are: 127.5 times the signed root, and -128 for none."""
    random = np.random.default_rng(0)
    truth = np.kron(np.arange(36).reshape(6, 6) % 4, np.ones((8, 8), int))
    vectors = random.normal(size=(64, 4))[:, truth] + 2 * random.normal(size=(64, 48, 48))
    vectors /= np.linalg.norm(vectors, axis=0)
    stored = np.round(127.5 * np.sign(vectors) * np.abs(vectors) ** 0.5).astype("int8")
    stored[:, 40:, 40:] = -128
    names = [f"A{band:02}" for band in range(64)]
    image = write_raster(tmp_path / "a.tif", stored, names=names, nodata=-128)
    labels = np.where((np.indices(truth.shape) % 8 == 3).all(axis=0), truth + 1, 0)
    labels = write_raster(tmp_path / "labels.tif", labels.astype("uint8"), nodata=0)
    run("train", image, "-l", labels, "-m", "auto", "-o", tmp_path / "m.rsc")
    found, known = mapped(tmp_path, image).squeeze(), stored[0] > -128
    marked = known & (read_raster(labels).squeeze() > 0)
    forest = RandomForestClassifier(random_state=0).fit(stored[:, marked].T, truth[marked])
    assert np.mean((found == truth + 1)[known]) > forest.score(stored[:, known].T, truth[known])
    assert not np.isin(found[~known], truth + 1).any()


def test_the_order_of_dates_is_used(tmp_path):
    """The classes have the same values at any phase, but only one of them drops suddenly."""
    random = np.random.default_rng(0)

    def table(name, count, columns):
        smooth = np.sin(2 * np.pi * (np.arange(16) / 16 + random.random((count, 1))))
        smooth += random.normal(0, 0.1, smooth.shape)
        classes = np.arange(count) % 2
        rolled = [np.roll(np.sort(row), random.integers(16)) for row in smooth]
        values = np.where(classes[:, None], rolled, smooth)
        header, rows = ",".join(["class", *columns]), np.column_stack([classes + 1, values])
        np.savetxt(tmp_path / name, rows, "%g", ",", header=header, comments="")
        return tmp_path / name

    def accuracy(columns):
        model = tmp_path / "m.rsc"
        options = "-m", "auto", "-p", "budget=1", "-o", model, "--overwrite"
        run("train", table("a.csv", 100, columns), *options)
        return run_json("accuracy", model, "-l", table("b.csv", 400, columns))["overall_accuracy"]

    dated = accuracy([f"NDVI_t{period:02}" for period in range(1, 17)])
    assert 1 - dated < (1 - accuracy([f"x{number}" for number in range(16)])) / 2
