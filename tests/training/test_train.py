import csv

import numpy as np
import pytest
from fields import field_scene
from support import read_raster, refusal, run, run_json

from rsclass import train_array
from rsclass.api import train as train_module
from rsclass.errors import OutputError


@pytest.fixture
def two_dates(tmp_path):
    """The same fields on two dates, in a list."""
    scenes = [field_scene(tmp_path, seed=seed, name=f"date{seed}") for seed in (1, 2)]
    lines = ["image,labels", *(f"{image.name},{labels.name}" for image, labels in scenes)]
    (tmp_path / "scenes.csv").write_text("\n".join(lines))
    return scenes


def test_several_scenes_are_pooled(two_dates, tmp_path):
    result = run_json("train", "--scenes", tmp_path / "scenes.csv", "-o", tmp_path / "m.rsc")
    pixels = np.hstack([read_raster(i)[:, read_raster(labels) == 2] for i, labels in two_dates])
    assert result["signatures"][1]["count"] == pixels.shape[1]
    np.testing.assert_allclose(result["signatures"][1]["mean"], pixels.mean(1, dtype=float))


def test_a_field_is_held_out_on_all_its_dates(two_dates, tmp_path):
    scenes = tmp_path / "scenes.csv"
    result = run_json("train", "--scenes", scenes, "-o", tmp_path / "m.rsc", "--cv", 3)
    assert (result["validation"]["groups"], result["validation"]["samples"]) == (36, 2 * 36 * 16)


def test_labels_serve_the_scenes_that_have_none(two_dates, tmp_path):
    (scenes := tmp_path / "bare.csv").write_text("image\ndate1.tif\ndate2.tif\n")
    command = ["train", "--scenes", scenes, "-o", tmp_path / "m.rsc"]
    assert "needs labels" in refusal(*command)
    assert run_json(*command, "-l", two_dates[0][1])["signatures"][0]["count"] == 2 * 12 * 16


def test_scenes_and_an_image_exclude_each_other(two_dates, tmp_path):
    output, scenes = ["-o", tmp_path / "m.rsc"], tmp_path / "scenes.csv"
    assert "either" in refusal("train", *output)
    assert "either" in refusal("train", two_dates[0][0], "--scenes", scenes, *output)


def test_the_list_of_scenes_is_never_overwritten(two_dates, tmp_path):
    scenes = tmp_path / "scenes.csv"
    options = ["-o", tmp_path / "m.rsc", "--save-samples", scenes, "--overwrite"]
    assert "is an input" in refusal("train", "--scenes", scenes, *options)


def test_saved_samples_train_and_validate_alike(two_dates, tmp_path):
    table, options = tmp_path / "samples.csv", ["-o", tmp_path / "m.rsc", "--overwrite", "--cv", 3]
    first = run_json(
        "train", "--scenes", tmp_path / "scenes.csv", "--save-samples", table, *options
    )
    second = run_json("train", table, *options)
    assert first["validation"]["held_out"] == "patches"
    assert second["validation"] == first["validation"] | {"held_out": "groups"}
    for ours, theirs in zip(first["signatures"], second["signatures"], strict=True):
        np.testing.assert_allclose(ours["covariance"], theirs["covariance"])


def test_a_plain_table_is_validated_by_row_and_says_so(tmp_path):
    rows = [
        f"{name},{level + i % 3},{i}" for name, level in (("a", 0), ("b", 50)) for i in range(9)
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(["class,red,nir", *rows]))
    command = ["train", table, "-o", tmp_path / "m.rsc", "--overwrite"]
    assert "3 folds of 18 single samples" in run(*command, "--cv", 3).stdout
    assert "needs coordinates" in refusal(*command, "--cv-block", 100)


@pytest.mark.parametrize(("most", "saved"), [(1000, 36 * 16), (100, 300)])
def test_samples_are_saved_past_the_learners_cap(tmp_path, monkeypatch, most, saved):
    monkeypatch.setattr(train_module, "MOST_SAVED_SAMPLES", most)
    (image, labels), table = field_scene(tmp_path), tmp_path / "samples.csv"
    options = ["-m", "knn", "-p", "cap=20", "--save-samples", table]
    result = run("train", image, "-l", labels, "-o", tmp_path / "m.rsc", *options)
    assert len(list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))) == saved
    assert ("it is capped" in result.stderr) == (saved < 36 * 16)


def test_each_subclass_has_the_hull_of_its_own_pixels():
    # Class 2 lies between the two halves of class 1.
    centres = np.repeat([200, 100, 20], 20)
    image = centres + np.random.default_rng(0).uniform(-5, 5, (2, 20, 60))
    labels = np.broadcast_to(np.where(centres == 100, 2, 1), (20, 60)).astype("uint8")
    model = train_array(image, labels, method="feature-space", parameters={"subclasses": 2})
    assert [round(own.mean[0], -1) for own in model.signatures[:2]] == [20, 200]
    for own in model.signatures:
        corners = own.regions[0].vertices
        assert np.array_equal(
            [corners.min(axis=0), corners.max(axis=0)], [own.minimum, own.maximum]
        )


def test_blocks_of_a_table_may_be_in_degrees(tmp_path):
    rows = [f"{'ab'[i % 2]},{-55 + i / 10},-12.5,{i % 2 * 50 + i % 7},{i % 5}" for i in range(40)]
    (table := tmp_path / "t.csv").write_text("\n".join(["label,longitude,latitude,red,nir", *rows]))
    result = run_json("train", table, "-o", tmp_path / "m.rsc", "--cv-block", 0.99)
    assert (result["validation"]["held_out"], result["validation"]["groups"]) == ("blocks", 4)
    assert result["variables"] == ["red", "nir"]


@pytest.mark.parametrize(
    ("options", "has_meaning"),
    [
        ("", False),
        ("-m parallelepiped", False),
        ("--reject 0.01", True),
        ("-m sam --max-distance 0.1", True),
        ("-m parallelepiped --unclassified unclassified", True),
    ],
)
def test_one_class_needs_a_rule_that_leaves_pixels_out(tmp_path, options, has_meaning):
    image, labels = field_scene(tmp_path, rows=1, columns=1)
    command = ["train", image, "-l", labels, "-o", tmp_path / "m.rsc", *options.split()]
    if has_meaning:
        assert len(run_json(*command)["classes"]) == 1
    else:
        assert "--reject" in refusal(*command)


@pytest.mark.parametrize(("k", "points"), [(25, 2), (90, 0)])
def test_the_report_does_without_fits_that_have_too_few_pixels(tmp_path, k, points):
    rows = [f"{'ab'[i % 2]},{i % 2 * 50 + i % 7},{i % 5}" for i in range(97)]
    (table := tmp_path / "t.csv").write_text("\n".join(["class,red,nir", *rows]))
    options = ["-m", "knn", "-p", f"k={k}", "--report", tmp_path / "r.html"]
    result = run_json("train", table, "-o", tmp_path / "m.rsc", *options)
    assert len(result.get("learning_curve", {"points": []})["points"]) == points
    assert (tmp_path / "r.html").exists()


def test_a_failed_extra_costs_neither_the_model_nor_the_other_extra(tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OutputError("There is no room.")

    monkeypatch.setattr(train_module, "write_sample_table", full_disk)
    image, labels = field_scene(tmp_path)
    model, table, page = (tmp_path / name for name in ("m.rsc", "s.csv", "r.html"))
    options = ["-o", model, "--save-samples", table, "--report", page]
    assert f"no room. The model is in {model}" in refusal("train", image, "-l", labels, *options)
    assert (model.exists(), table.exists(), page.exists()) == (True, False, True)


def test_a_cap_of_no_pixels_is_refused(two_dates, tmp_path):
    (image, labels), output = two_dates[0], tmp_path / "m.rsc"
    message = refusal("train", image, "-l", labels, "-m", "knn", "-p", "cap=0", "-o", output)
    assert "cap must be a whole number from 1" in message
