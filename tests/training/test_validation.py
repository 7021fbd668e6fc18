import numpy as np
import pytest
from fields import field_scene
from scipy import stats
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import NearestCentroid
from support import read_raster, refusal, run, run_json, write_raster

from rsclass.api.train import train
from rsclass.training.folds import ALWAYS_TRAINS, Folds, blocks, deal_folds
from rsclass.training.selection import best_of
from rsclass.training.validation import ClusteredMean, Validation


@pytest.fixture
def command(tmp_path):
    def make(**scene):
        image, labels = field_scene(tmp_path, **scene)
        return ["train", image, "-l", labels, "-o", tmp_path / "model.rsc", "--overwrite"]

    return make


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_leave_every_class_to_learn(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 12, 80) * 7
    classes = np.unique(random.geometric(0.5, 80), return_inverse=True)[1]
    folds = deal_folds(classes, groups, 4, seed)
    held = folds != ALWAYS_TRAINS
    for group in set(groups[held]):
        assert len(set(folds[held & (groups == group)])) == 1
    for fold in range(4):
        assert set(classes[folds != fold]) == set(classes)


def test_intervals_cover_the_truth_though_pixels_are_clustered():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        groups = np.arange(40).repeat(random.integers(5, 60, 40))
        hits = random.random(len(groups)) < random.beta(3, 1, 40)[groups]
        estimate = ClusteredMean.of(hits.astype(float), groups)
        covered += abs(estimate.mean - 0.75) <= estimate.margin()
    assert 0.91 <= covered / 400 <= 0.98


def test_the_matrix_matches_scikit_learn_on_the_same_folds(command):
    arguments = command(gap=8, own=4)
    validation = run_json(*arguments, "-m", "mindist", "--cv", 4)["validation"]
    samples = train(arguments[1], arguments[3]).samples
    split = PredefinedSplit(deal_folds(samples.classes, samples.groups, 4, 0))
    expected = cross_val_predict(NearestCentroid(), samples.values, samples.classes, cv=split)
    assert validation["matrix"] == confusion_matrix(expected, samples.classes).tolist()
    assert validation["overall_accuracy"] == pytest.approx(np.mean(expected == samples.classes))
    assert (validation["folds"], validation["groups"]) == (4, 36)


def test_a_learner_that_only_remembers_fields_scores_as_chance(command):
    result = run_json(*command(gap=0, own=40), "-m", "knn", "--cv", 5)
    assert result["validation"]["overall_accuracy"] < 0.6


@pytest.mark.parametrize("rules", [[], ["--context"]])
def test_the_score_is_that_of_the_maps_that_the_folds_models_make(command, tmp_path, rules):
    arguments = command(gap=5, own=0.5)
    validation = run_json(*arguments, "--cv", 2, *rules)["validation"]
    samples, labels = train(arguments[1], arguments[3]).samples, read_raster(arguments[3])
    folds = np.full(labels.shape, -1)
    folds[labels > 0] = deal_folds(samples.classes, samples.groups, 2, 0)
    mapped = np.zeros_like(labels)
    for fold in (0, 1):
        write_raster(arguments[3], labels * (folds != fold))
        run(*arguments, *rules)
        model, output = tmp_path / "model.rsc", tmp_path / f"{fold}.tif"
        run("classify", arguments[1], "--model", model, "-o", output)
        mapped[folds == fold] = read_raster(output)[folds == fold]
    expected = confusion_matrix(mapped[labels > 0], labels[labels > 0])
    assert validation["matrix"] == expected.tolist()


def test_a_coarser_level_is_scored_in_its_own_classes(command, tmp_path):
    legend = tmp_path / "legend.csv"
    legend.write_text("id,name,parent\n10,land,\n20,sea,\n1,a,10\n2,b,10\n3,c,20\n")
    options = [*command(gap=6), "--legend", legend, "--cv", 3]
    fine = np.array(run_json(*options)["validation"]["matrix"])
    coarse = run_json(*options, "--level", 1)["validation"]
    assert [item["name"] for item in coarse["classes"]] == ["land", "sea"]
    assert coarse["matrix"] == np.add.reduceat(np.add.reduceat(fine, [0, 2]), [0, 2], 1).tolist()


def test_a_map_of_a_few_large_patches_is_validated_in_blocks(tmp_path):
    random = np.random.default_rng(0)
    truth = np.repeat([1, 2], 5000).reshape(100, 100).astype("uint8")
    image = write_raster(tmp_path / "i.tif", random.normal(truth, 0.5).astype("float32"))
    labels = write_raster(tmp_path / "l.tif", truth)
    found = run_json("train", image, "-l", labels, "-o", tmp_path / "m.rsc", "--cv", 5)
    assert found["validation"]["held_out"] == "blocks"
    assert found["validation"]["overall_accuracy"] == pytest.approx(0.841, abs=0.01)  # Phi(1)


def test_a_weak_method_does_not_blame_the_labels_for_its_own_errors(command):
    arguments = command(gap=60)
    image = read_raster(arguments[1])
    # Four fields of class 1 are of a second kind, on the far side of class 2.
    image[:, :20, :5] += np.array([-120, 120, 0, 0], "float32")[:, None, None]
    write_raster(arguments[1], image)
    result = run_json(*arguments, "-m", "mindist", "--cv", 6)
    assert result["validation"]["overall_accuracy"] < 0.9
    assert result["suspects"] == []


def test_plain_train_gives_counts_an_accuracy_and_advice(command):
    plain, asked = run(*command()).stdout, run_json(*command(), "--cv", 5)["validation"]
    assert f"Cross-validated accuracy: {asked['overall_accuracy']:.1%}" in plain
    assert plain.count(" 192 ") == 3 and "-m auto" in plain
    assert "mean" not in plain and "mean" in run(*command(), "-v").stdout
    assert "--cv 5 to measure" in run(*command(), "-m", "mlp", "-p", "epochs=1").stdout


def test_only_signature_rules_warn_of_covariances(command):
    arguments = command()
    labels = read_raster(arguments[3])
    labels[-1, :3] = 9
    write_raster(arguments[3], labels)
    assert "singular covariance" in run(*arguments).stderr
    assert "covariance" not in run(*arguments, "-m", "forest").stderr


def test_validation_leaves_the_model_as_it_was(command, tmp_path):
    run(*command())
    plain = (tmp_path / "model.rsc").read_bytes()
    run(*command(), "--cv", 3, "--learning-curve")
    assert (tmp_path / "model.rsc").read_bytes() == plain


@pytest.mark.parametrize("priors", ["equal", "sample"])
def test_capped_classes_score_as_all_their_pixels_would(tmp_path, priors):
    random = np.random.default_rng(0)
    truth = np.where(random.random((400, 400)) < 0.05, 2, 1).astype("uint8")
    image = write_raster(tmp_path / "i.tif", random.normal(truth, 0.8).astype("float32"))
    labels, model = write_raster(tmp_path / "l.tif", truth), tmp_path / "m.rsc"
    options = ["--cv-block", 1200, "--priors", priors]
    validation = run_json("train", image, "-l", labels, "-o", model, *options)["validation"]
    run("classify", image, "--model", model, "-o", tmp_path / "map.tif")
    mapped = read_raster(tmp_path / "map.tif")
    assert (validation["samples"], validation["capped"]) == (10_000, True)
    assert validation["overall_accuracy"] == pytest.approx(np.mean(mapped == truth), abs=0.02)
    common = validation["classes"][0]["users_accuracy"]
    assert common == pytest.approx(np.mean(truth[mapped == 1] == 1), abs=0.01)


def test_trials_do_not_speak_of_their_own_subclasses(command):
    said = run(*command(), "-p", "subclasses=50", "--cv", 3).stderr
    assert said.count("A subclass needs") == 1


def test_rejected_pixels_count_as_errors(command):
    validation = run_json(*command(), "--cv", 3, "--reject", 0.5)["validation"]
    assert sum(validation["unclassified"]) > 100
    assert validation["overall_accuracy"] == np.trace(validation["matrix"]) / (36 * 16)


def test_a_class_in_one_place_is_learnt_but_not_scored(command):
    arguments = command()
    labels = read_raster(arguments[3])
    labels[:4, :4] = 9
    write_raster(arguments[3], labels)
    assert "Class 9 cannot be validated" in run(*arguments, "--cv", 3).stderr
    rare = run_json(*arguments, "--cv", 3)["validation"]["classes"][-1]
    assert (rare["id"], rare["samples"], rare["producers_accuracy"]) == (9, 0, None)
    labels[-4:, -4:] = 8
    write_raster(arguments[3], labels)
    assert "Classes 8, 9 cannot be validated: each lies" in run(*arguments, "--cv", 3).stderr


def test_a_place_that_is_nearly_its_whole_class_is_never_held_out(command):
    arguments = command()
    labels = read_raster(arguments[3])
    labels[:9], labels[-1, -1] = 9, 9
    write_raster(arguments[3], labels)
    assert "Class 9 lies almost wholly" in run(*arguments, "--cv", 3).stderr
    assert run_json(*arguments, "--cv", 3)["validation"]["classes"][-1]["samples"] == 1


def test_one_place_for_each_class_is_refused(command, tmp_path):
    assert "--cv-block" in refusal(*command(rows=1, columns=3), "--cv", 5)
    assert not (tmp_path / "model.rsc").exists()


def test_blocks_keep_small_polygons_whole_and_cut_large_ones(tmp_path):
    image, labels = field_scene(tmp_path)
    samples = train(image, labels).samples
    found = blocks(samples, 330)
    assert len(set(found)) == 9
    assert all(len(set(found[samples.groups == group])) == 1 for group in range(36))

    halves = write_raster(labels, np.repeat([1, 2], 450).reshape(30, 30).astype("uint8"))
    result = run_json("train", image, "-l", halves, "-o", tmp_path / "m.rsc", "--cv-block", 300)
    assert (result["validation"]["held_out"], result["validation"]["groups"]) == ("blocks", 9)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--cv-block 30", "a pixel is 30"),
        ("--cv-block 5000", "one block"),
        ("--cv-block nan", "above 0"),
        ("-m mahalanobis --grid covarience=class", "Did you mean 'covariance'"),
        ("-m knn --grid k=1,3", "whole number"),
        ("-m knn --grid k=1 -p k=3", "both -p and --grid"),
        ("-m knn --grid cap=10 --grid cap=20", "cap cannot be searched"),
    ],
)
def test_bad_options_are_refused(command, options, complaint):
    assert complaint in refusal(*command(), *options.split())


def test_the_grid_keeps_the_best_parameters(command):
    options = ["-m", "parallelepiped", "--unclassified", "unclassified"]
    result = run_json(*command(), *options, "--grid", "box=0.5sd", "--grid", "box=4sd")
    assert result["parameters"] == {"box": "4sd"}
    assert [row["chosen"] for row in result["grid"]] == [True, False]
    alone = run_json(*command(), *options, "-p", "box=0.5sd", "--cv", 5)
    assert result["grid"][1]["accuracy"] == alone["validation"]["overall_accuracy"]


def test_the_score_of_a_grid_is_not_its_luckiest(tmp_path):
    samples = train(*field_scene(tmp_path)).samples
    rows, random = np.arange(len(samples)), np.random.default_rng(0)
    folds = Folds(samples.groups % 5, samples.groups)
    guesses = [
        Validation(samples, folds, rows, random.integers(0, 3, 36)[samples.groups])
        for _ in range(200)
    ]
    best, nested = best_of(guesses)
    assert guesses[best].accuracy.mean > 0.52
    assert nested.accuracy.mean < 0.45


def test_only_the_mislabelled_field_is_suspected(command):
    assert run_json(*command(), "--cv", 5)["suspects"] == []
    [found] = run_json(*command(wrong=[7]), "--cv", 5)["suspects"]
    assert (found["id"], found["looks_like_id"], found["samples"]) == (3, 2, 16)
    assert 500_150 < found["x"] < 500_270 and 4_999_730 < found["y"] < 4_999_850
    assert found["group"] in run(*command(wrong=[7]), "--cv", 5).stdout


@pytest.mark.parametrize(
    ("scene", "verdict"),
    [
        ({"gap": 60}, "level"),
        ({"gap": 40, "own": 12}, "helps"),
        ({"rows": 2, "columns": 3}, "unclear"),
    ],
)
def test_the_learning_curve_gives_a_verdict(command, scene, verdict):
    curve = run_json(*command(**scene), "--learning-curve", "--cv", 2 if "rows" in scene else 5)
    assert curve["learning_curve"]["verdict"] == verdict
    last = curve["learning_curve"]["points"][-1]
    assert last["accuracy"] == curve["validation"]["overall_accuracy"]


@pytest.mark.parametrize("groups", [2, 3, 4, 10, 30, 1000, 10**7])
@pytest.mark.parametrize("confidence", [0.9, 0.95])
def test_the_margin_is_students(groups, confidence):
    expected = stats.t.ppf((1 + confidence) / 2, groups - 1)
    assert ClusteredMean(0, 1, groups).margin(confidence) == pytest.approx(expected, rel=1e-6)
