from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import read_raster, refusal, run, run_json, write_raster, write_scene

from rsclass.model.file import read_model


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path)
    train("model.rsc")


def train(output, *more, labels="labels.tif", image="image.tif"):
    run("train", image, "-l", labels, "-o", output, "--overwrite", *more)
    return read_model(output)


def editing(*edits, model="model.rsc"):
    return "signatures", "edit", model, "-o", "new.rsc", "--overwrite", *edits


def edit(*edits, model="model.rsc"):
    run(*editing(*edits, model=model))
    return read_model("new.rsc")


def classify(model, *more, image="image.tif"):
    run("classify", image, "--model", model, "-o", "map.tif", "--overwrite", *more)
    return read_raster("map.tif")


def relabelled(table):
    return write_raster("other.tif", np.array(table, "uint16")[read_raster("labels.tif")])


@pytest.mark.parametrize(
    ("edits", "table"),
    [
        (["--merge", 2, 4], [0, 1, 2, 3, 2]),
        (["--merge", 3, 4, "--merge", 1, 3], [0, 1, 2, 1, 1]),
        (["--delete", 1, "--renumber", 4, 40], [0, 0, 2, 3, 40]),
    ],
)
def test_an_edit_equals_training_on_edited_labels(edits, table):
    edited, trained = edit(*edits), train("trained.rsc", labels=relabelled(table))
    assert edited.legend.ids == trained.legend.ids
    assert edited.legend.names == trained.legend.names
    for ours, theirs in zip(edited.signatures, trained.signatures, strict=True):
        for name in ("count", "mean", "covariance", "minimum", "maximum"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_array_equal(classify("new.rsc"), classify("trained.rsc"))


def test_merged_subclasses_add_their_posteriors():
    Path("priors.csv").write_text("class,prior\n1,1\n2,2\n3,3\n4,4\n")
    train("model.rsc", "--priors", "priors.csv")
    model = edit("--merge", 1, 2, "--keep-subclasses", "--delete", 4)
    assert [signature.class_index for signature in model.signatures] == [0, 0, 1]
    assert model.rules.priors == pytest.approx({"1": 0.5, "3": 0.5})
    pixels = np.moveaxis(read_raster("image.tif"), 0, -1)
    a, b, c = (
        stats.multivariate_normal(s.mean, s.covariance).pdf(pixels) for s in model.signatures
    )
    mixture = np.average([a, b], axis=0, weights=[s.count for s in model.signatures[:2]])
    np.testing.assert_array_equal(classify("new.rsc"), np.where(mixture >= c, 1, 3))


def test_order_and_boxes_steer_the_parallelepiped():
    chain = ("-m", "parallelepiped", "--overlap", "order", "--unclassified", "unclassified")
    model = edit("--order", "3,1", "--box", 3, 2, 0, 120.5)
    assert model.legend.ids == [3, 1, 2, 4]
    pixels = np.moveaxis(read_raster("image.tif"), 0, -1)
    expected = np.zeros(pixels.shape[:2])
    for class_id in (4, 2, 1, 3):
        own = pixels[read_raster("labels.tif") == class_id].astype(float)
        low, high = own.min(axis=0), own.max(axis=0)
        if class_id == 3:
            low[1], high[1] = 0, 120.5
        expected[((low <= pixels) & (pixels <= high)).all(axis=-1)] = class_id
    np.testing.assert_array_equal(classify("new.rsc", *chain), expected)


def test_priors_are_stored():
    Path("priors.csv").write_text("class,prior\n1,90\n2,1\n3,1\n4,8\n")
    edit("--priors", "priors.csv")
    weighted = classify("model.rsc", "--priors", "priors.csv")
    np.testing.assert_array_equal(classify("new.rsc"), weighted)
    assert (weighted != classify("model.rsc")).any()


def test_a_learner_survives_new_ids_names_and_colours():
    train("model.rsc", "-m", "bayes")
    model = edit("--renumber", 1, 9, "--rename", 1, "Água", "--colour", 1, "navy")
    assert (model.legend[0].name, model.legend[0].colour, model.method) == (
        "Água",
        "#000080",
        "bayes",
    )
    before = classify("model.rsc")
    np.testing.assert_array_equal(classify("new.rsc"), np.array([0, 9, 2, 3, 4])[before])
    Path("swap.csv").write_text("from,to\n1,2\n2,1\n")
    assert edit("--recode", "swap.csv").learner is not None
    np.testing.assert_array_equal(classify("new.rsc"), np.array([0, 2, 1, 3, 4])[before])


@pytest.mark.parametrize("edits", [("--merge", 1, 2), ("--delete", 4), ("--order", 2)])
def test_a_learner_is_dropped_only_on_request(edits):
    edit(*edits)
    expected = classify("new.rsc")
    train("learner.rsc", "-m", "bayes", "-p", "cap=900")
    assert "--drop-learner" in refusal(*editing(*edits, model="learner.rsc"))
    assert "left out" in run(*editing(*edits, "--drop-learner", model="learner.rsc")).stderr
    assert read_model("new.rsc").parameters == {}
    np.testing.assert_array_equal(classify("new.rsc"), expected)


@pytest.mark.parametrize(
    ("edits", "complaint"),
    [
        ((), "No edit"),
        (("--delete", "moss"), "There is no class '"),
        (("--delete", "1.2"), "class 1 has 1"),
        (("--merge", 1, 2, "--rename", 2, "x"), "merged away"),
        (("--merge", 1, 2, "--delete", 1), "also deleted"),
        (("--rename", 1, "x", "--rename", 2, "X"), "--merge"),
        (("--renumber", 1, 2), "Two classes have the id 2"),
        (("--colour", 1, "greenish"), "not a colour"),
        (("--box", 1, 1, 9, 2), "lower limit"),
        ([word for i in range(1, 5) for word in ("--delete", i)], "every class"),
    ],
)
def test_bad_edits_are_refused(edits, complaint):
    assert complaint in refusal(*editing(*edits))
    assert not Path("new.rsc").exists()


def test_the_model_read_is_never_replaced():
    command = ("signatures", "edit", "model.rsc", "--delete", 1, "-o", "model.rsc", "--overwrite")
    assert "is an input" in refusal(*command)


def two_lobes():
    """Class 1 lies on both sides of class 2, in a band whose units are tiny."""
    random = np.random.default_rng(0)
    lobes = np.broadcast_to(np.repeat([0, 1, 2], [10, 20, 30]), (40, 60))
    image = random.normal(0, 1, (2, 40, 60))
    image[0] = (image[0] + 8 * lobes) * 1e-4
    truth = np.where(lobes == 1, 2, 1).astype("uint8")
    return {"image": write_raster("lobes.tif", image), "labels": write_raster("truth.tif", truth)}


def test_subclasses_find_the_lobes_of_a_class():
    files = two_lobes()
    model = train("split.rsc", "-p", "subclasses=2", **files)
    first, second = model.signatures[:2]
    assert (first.count, second.count) == (400, 1200)
    assert (first.mean[0], second.mean[0]) == pytest.approx((0, 16e-4), abs=2e-5)
    train("whole.rsc", **files)
    split, whole = (
        np.mean(classify(name, image="lobes.tif") == read_raster("truth.tif"))
        for name in ("split.rsc", "whole.rsc")
    )
    assert whole < 0.995 < split
    rejoined = edit("--merge", "1.1", "1.2", model="split.rsc").signatures[0]
    np.testing.assert_allclose(
        rejoined.covariance, read_model("whole.rsc").signatures[0].covariance
    )
    assert edit("--delete", "1.1", model="split.rsc").signatures[0].count == 1200


def test_subclasses_are_seeded_large_enough_and_count_every_pixel():
    model = train("a.rsc", "-p", "subclasses=50")
    train("b.rsc", "-p", "subclasses=50")
    assert Path("a.rsc").read_bytes() == Path("b.rsc").read_bytes()
    assert min(signature.count for signature in model.signatures) >= 18
    capped = train("c.rsc", "-m", "bayes", "-p", "subclasses=3", "-p", "cap=100")
    assert len(capped.signatures) > 4
    assert sum(signature.count for signature in capped.signatures) == 16 * 70


def cluster():
    run("cluster", "image.tif", "-m", "kmeans", "-k", 8, "-o", "c.tif", "--save-model", "c.rsc")
    return read_raster("c.tif")


def naming(*more, labels="labels.tif"):
    return "signatures", "name", "c.rsc", "image.tif", "-l", labels, "-o", "named.rsc", *more


def test_clusters_take_the_majority_of_their_labels():
    clusters, labels = cluster(), read_raster("labels.tif")
    result = run_json(*naming("--save-table", "table.csv"))
    votes = np.array([np.bincount(labels[clusters == c], minlength=5)[1:] for c in range(1, 9)])
    assert [row["purity"] for row in result["clusters"]] == pytest.approx(
        votes.max(1) / votes.sum(1)
    )
    expected = votes.argmax(axis=1)[clusters - 1] + 1
    np.testing.assert_array_equal(classify("named.rsc"), expected)
    assert not edit("--recode", "table.csv", model="c.rsc").legend.clusters
    np.testing.assert_array_equal(classify("new.rsc"), expected)
    assert np.mean(classify("named.rsc", "-m", "maxlike") == expected) > 0.8


def test_unnamed_clusters_never_pass_for_a_class():
    clusters = cluster()
    labels = write_raster(
        "few.tif", np.select([clusters == 8, clusters == 7], [1, 2]).astype("uint8")
    )
    assert "do not name" in run(*naming(labels=labels)).stderr
    np.testing.assert_array_equal(
        classify("named.rsc"), np.array([0, 3, 4, 5, 6, 7, 8, 2, 1])[clusters]
    )
    run(*naming("--drop-unnamed", "--overwrite", labels=labels))
    assert set(np.unique(classify("named.rsc"))) == {1, 2}


def test_a_model_cannot_recode_to_unclassified():
    Path("table.csv").write_text("from,to\n1,unclassified\n")
    assert "--delete" in refusal(*editing("--recode", "table.csv"))
    assert edit("--recode", "table.csv", "--delete", 1).legend.ids == [2, 3, 4]
