"""A map against points, polygons and rasters."""

import csv
import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from assessed import (
    along_row,
    by_name,
    own_map,
    points,
    spoiled,
    strips,
    truth_and_map,
    write_layer,
)
from pytest import approx
from sklearn import metrics
from support import SAMPLE, UTM, refusal, run, run_json, write_raster

from rsclass import settings
from rsclass.api.accuracy import accuracy
from rsclass.assessment import overlay
from rsclass.legend import LandClass, Legend


@pytest.fixture
def row(tmp_path):
    return own_map(tmp_path / "map.tif", [[1, 1, 2, 2, 3, 0, 255]])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32"])
@pytest.mark.parametrize("labelled", [0.05, 1])
def test_rasters_agree_with_scikit_learn(tmp_path, dtype, labelled):
    truth, mapped = truth_and_map((530, 70))
    truth[np.random.default_rng(5).random(truth.shape) > labelled] = 0
    mapped[:9] = 99
    write_raster(tmp_path / "map.tif", mapped.astype(dtype), nodata=99)
    write_raster(tmp_path / "truth.tif", truth.astype(dtype))
    found = run_json("accuracy", tmp_path / "map.tif", "-l", tmp_path / "truth.tif")
    both = truth[(truth > 0) & (mapped < 99)], mapped[(truth > 0) & (mapped < 99)]
    users, producers, f1, _ = metrics.precision_recall_fscore_support(*both)
    assert found["matrix"] == metrics.confusion_matrix(*both).T.tolist()
    assert found["kappa"] == approx(metrics.cohen_kappa_score(*both))
    for key, values in (("users_accuracy", users), ("producers_accuracy", producers), ("f1", f1)):
        assert [item[key] for item in found["classes"]] == approx(values)
    assert found["left_out"] == {"nodata": np.count_nonzero(truth[:9])}
    assert found["intervals"] == (None if labelled == 1 else "bootstrap")
    assert "area_ha" not in found["classes"][0]


def test_a_patch_across_windows_is_one_group_whatever_the_settings(tmp_path):
    truth = np.zeros((600, 20), np.uint8)
    truth[500:530, :5], truth[3:9, :5], truth[505:515, 10:] = 1, 1, 2
    files = (
        own_map(tmp_path / "m.tif", spoiled(truth, 1, 0)),
        write_raster(tmp_path / "t.tif", truth),
    )
    found = accuracy(*files).to_json()
    assert (found["groups"], found["samples"]) == (3, 280)
    assert "cannot validate them: water" in " ".join(found["cautions"])
    with settings.using(threads=1, tile_size=16):
        assert accuracy(*files).to_json() == found


def test_many_labelled_pixels_are_counted_without_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(overlay, "MOST_PATCH_PIXELS", 1)
    mapped = own_map(tmp_path / "m.tif", [[1, 2, 1, 1, 1]])
    truth = write_raster(tmp_path / "t.tif", np.array([[1, 1, 9, 9, 9]], np.uint8), nodata=9)
    found = accuracy(mapped, truth).to_json()
    assert (found["unit"], found["overall_accuracy"]) == ("pixels", 0.5)


def test_a_reference_on_another_grid(tmp_path):
    mapped = own_map(tmp_path / "map.tif", [[1, 1, 2, 1], [1, 1, 2, 2]])
    coarse = UTM["transform"] @ Affine.scale(2)
    truth = write_raster(tmp_path / "truth.tif", np.array([[1, 2]], np.uint8), transform=coarse)
    assert run_json("accuracy", mapped, "-l", truth)["matrix"] == [[4, 1, 0], [0, 3, 0], [0, 0, 0]]


def test_unclassified_is_wrong_and_nodata_is_left_out(tmp_path, row):
    labels = along_row(tmp_path / "l.gpkg", cover=[1, 2, 2, 9, 1, 1, 1, 1])
    found = run_json("accuracy", row, "-l", labels)
    assert (found["row_ids"], found["column_ids"]) == ([1, 2, 3, 9, 0], [1, 2, 3, 9])
    assert found["matrix"] == [[1, 1, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0], [0] * 4, [1, 0, 0, 0]]
    assert found["overall_accuracy"] == approx(2 / 6)
    assert by_name(found, "users_accuracy") == {"forest": 0.5, "water": 0.5, "town": 0, "9": None}
    assert by_name(found, "producers_accuracy")["town"] is None
    assert found["left_out"] == {"off_map": 1, "nodata": 1}
    shown = run("accuracy", row, "-l", labels)
    assert all(word in shown.stdout for word in ("unclassified", "n/a", "In the reference"))
    assert "lacks these classes of the reference: 9" in shown.stderr


def test_two_points_on_one_pixel_both_count(tmp_path, row):
    labels = points(tmp_path / "l.gpkg", [(0, 0), (0, 0)], cover=[1, 2])
    assert run_json("accuracy", row, "-l", labels)["matrix"][0] == [1, 1, 0]


def test_each_part_of_a_multipoint_is_a_sample(tmp_path, row):
    places = [UTM["transform"] @ (column + 0.5, 0.5) for column in range(4)]
    labels = write_layer(tmp_path / "l.gpkg", [shapely.multipoints(places)], cover=[1])
    found = run_json("accuracy", row, "-l", labels)
    assert (found["groups"], found["intervals"], found["overall_accuracy"]) == (4, "wilson", 0.5)


def test_text_is_paired_by_name_not_by_its_sorted_ids(tmp_path, row):
    labels = along_row(tmp_path / "l.gpkg", cover=["FOREST ", "beach", "Water", "2", "town"])
    found = run_json("accuracy", row, "-l", labels)
    assert (found["pairing"]["by"], found["overall_accuracy"]) == ("name", 0.8)
    assert list(by_name(found, "id").items())[2:] == [("town", 3), ("beach", 4)]


def test_conflicting_names_are_refused_until_the_user_chooses(tmp_path, row):
    names = ["forest", "forest", "water", "water", "town"]
    labels = along_row(tmp_path / "l.gpkg", id=[1, 1, 3, 3, 2], class_name=names)
    assert "2 is 'water' and 'town'" in refusal("accuracy", row, "-l", labels)
    assert run_json("accuracy", row, "-l", labels, "--match", "name")["overall_accuracy"] == 1
    assert run_json("accuracy", row, "-l", labels, "--match", "id")["overall_accuracy"] == 0.4


def test_one_name_under_two_ids_is_refused(tmp_path, row):
    labels = along_row(tmp_path / "l.gpkg", id=[1, 1, 7], class_name=["forest", "forest", "water"])
    assert "'water' is 2 and 7" in refusal("accuracy", row, "-l", labels)


def test_our_own_map_as_the_reference_has_no_unclassified_samples(tmp_path, row):
    other = own_map(tmp_path / "other.tif", [[1, 0, 2, 255, 1, 1, 1]])
    found = run_json("accuracy", row, "-l", other)
    assert (found["samples"], found["overall_accuracy"]) == (4, 0.5)


def test_clusters_are_refused_on_either_side(tmp_path, row):
    clusters = Legend.build([(1, None, None), (2, None, None)], clusters=True)
    other = own_map(tmp_path / "clusters.tif", [[1, 2]], clusters)
    assert "clusters" in refusal("accuracy", other, "-l", row)
    assert "clusters" in refusal("accuracy", row, "-l", other)


@pytest.mark.parametrize("large", [7, 70_000])
def test_zero_is_a_class_in_our_map(tmp_path, large):
    unclassified = 254 if large == 7 else 2**32 - 2
    mapped = own_map(tmp_path / "m.tif", [[0, large, unclassified]], {0: "a", large: "b"})
    found = run_json("accuracy", mapped, "-l", along_row(tmp_path / "l.gpkg", cover=[0, large, 0]))
    assert found["row_ids"] == [0, large, unclassified]
    assert found["matrix"] == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("nodata", "options", "first", "samples", "right"),
    [
        (None, [], 1, 3, 2),
        (255, [], 1, 3, 2),
        (0, [], 1, 2, 2),
        (None, ["--nodata", 0], 1, 2, 2),
        (None, [], 0, 3, 3),
        (255, [], 0, 3, 3),
    ],
)
def test_zero_in_another_programs_map(tmp_path, nodata, options, first, samples, right):
    mapped = write_raster(tmp_path / "m.tif", np.array([[0, 1, 2]], np.uint8), nodata=nodata)
    labels = along_row(tmp_path / "l.gpkg", cover=[first, 1, 2])
    found = run_json("accuracy", mapped, "-l", labels, *options)
    assert (found["samples"], np.trace(found["matrix"])) == (samples, right)


def test_another_programs_names_come_from_its_header_or_a_legend(tmp_path):
    values = np.array([[1, 2, 0]], np.uint8)
    labels = along_row(tmp_path / "l.gpkg", cover=["water", "forest", "forest"])
    envi = write_raster(tmp_path / "m.img", values, driver="ENVI")
    with (tmp_path / "m.hdr").open("a") as header:
        header.write("classes = 3\nclass names = {Unclassified, Water, Forest}\n")
    assert run_json("accuracy", envi, "-l", labels)["matrix"] == [[1, 0], [0, 1], [0, 1]]

    bare = write_raster(tmp_path / "bare.tif", values)
    assert "--legend" in refusal("accuracy", bare, "-l", labels)
    (tmp_path / "legend.csv").write_text("id,name\n1,water\n2,forest\n")
    found = run_json("accuracy", bare, "-l", labels, "--legend", tmp_path / "legend.csv")
    assert found["matrix"] == [[1, 0], [0, 1], [0, 1]]


def test_an_edited_map_is_refused(tmp_path):
    mapped = own_map(tmp_path / "m.tif", [[1, 8]])
    labels = along_row(tmp_path / "l.gpkg", cover=[1, 1])
    assert "value 8" in refusal("accuracy", mapped, "-l", labels)


@pytest.mark.parametrize(
    "cover",
    [
        [42, 42, 11, 11],
        ["pine", "pine", "lake", "lake"],
        [4, 4, 1, 1],
        ["wood", "wood", "wet", "wet"],
    ],
)
def test_a_coarser_level_forgives_confusion_within_a_parent(tmp_path, cover):
    wood, wet = LandClass(4, "wood", "#008000"), LandClass(1, "wet", "#000080")
    fine = [(11, "lake", wet), (41, "oak", wood), (42, "pine", wood)]
    legend = Legend(tuple(LandClass(i, name, "#101010", parent) for i, name, parent in fine))
    mapped = own_map(tmp_path / "m.tif", [[41, 42, 11, 41]], legend)
    labels = along_row(tmp_path / "l.gpkg", cover=cover)
    found = run_json("accuracy", mapped, "-l", labels, "--level", 1)
    assert (by_name(found, "id"), found["matrix"]) == ({"wet": 1, "wood": 4}, [[1, 0], [1, 2]])
    assert "no level 3" in refusal("accuracy", mapped, "-l", labels, "--level", 3)


def test_a_scheme_gives_levels_to_another_programs_map(tmp_path):
    mapped = write_raster(tmp_path / "m.tif", np.array([[41, 42, 11]], np.uint8))
    labels = along_row(tmp_path / "l.gpkg", cover=[42, 42, 42])
    found = run_json("accuracy", mapped, "-l", labels, "--legend", "anderson", "--level", 1)
    assert (found["column_ids"], found["matrix"]) == ([1, 4], [[0, 1], [0, 2]])


def test_polygons_get_no_areas_and_no_design(tmp_path):
    mapped = own_map(tmp_path / "m.tif", [[1, 1, 1, 2], [1, 1, 1, 1], [2, 2, 2, 2], [2, 1, 1, 1]])
    labels = strips(tmp_path / "l.gpkg", 4, cover=[1, 1, 2, 2])
    found = run_json("accuracy", mapped, "-l", labels)
    assert (found["samples"], found["groups"], found["intervals"]) == (16, 4, "bootstrap")
    assert found["overall_accuracy"] == 0.75 and found["overall_accuracy_ci95"] is None
    assert not any(key.startswith("area") for key in found["classes"][0])
    assert "sample of points" in refusal("accuracy", mapped, "-l", labels, "--design", "random")


def test_the_training_data_is_noticed_under_another_name(tmp_path):
    image, model, mapped = SAMPLE / "olinda.tif", tmp_path / "m.rsc", tmp_path / "m.tif"
    run("train", image, "-l", SAMPLE / "training.geojson", "-o", model)
    run("classify", image, "--model", model, "-o", mapped)
    copy = shutil.copy(SAMPLE / "training.geojson", tmp_path / "check.geojson")
    assert "IS THE TRAINING DATA" in run("accuracy", mapped, "-l", copy).stderr
    found = run_json("accuracy", mapped, "-l", SAMPLE / "validation.geojson")
    assert (found["reference_is_training"], found["samples"]) == (False, 136)
    assert "6 bands" in refusal("accuracy", image, "-l", copy)


def test_csv_holds_every_figure_and_no_formula(tmp_path):
    mapped = own_map(tmp_path / "m.tif", [[1, 1, 2]], {1: "=1+1", 2: "água, doce"})
    labels = along_row(tmp_path / "l.gpkg", cover=[1, 2, 2])
    run("accuracy", mapped, "-l", labels, "--csv", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream))
    values = {(r["measure"], r["class"], r["reference_id"]): r["value"] for r in rows}
    assert float(values["overall_accuracy", "", ""]) == 2 / 3
    assert values["producers_accuracy", "água, doce", ""] == "0.5"
    assert values["count", "'=1+1", "2"] == "1"


def test_a_threshold_fails_the_build_and_leaves_nothing(tmp_path, row):
    labels = along_row(tmp_path / "l.gpkg", cover=[1, 1, 2, 2, 1])
    command = "accuracy", row, "-l", labels, "--csv", tmp_path / "a.csv", "--json"
    before = set(tmp_path.iterdir())
    message = refusal(*command, "--report", tmp_path / "a.html", "--min-accuracy", 0.81)
    assert "0.8, below the 0.81" in message
    assert set(tmp_path.iterdir()) == before
    assert "fraction" in refusal(*command, "--min-accuracy", 80)
    run(*command, "--min-accuracy", 0.8)
    assert "already exists" in refusal(*command)
    (table := tmp_path / "l.csv").write_text("x,y,cover\n500015,4999985,1\n")
    assert "is an input" in refusal("accuracy", row, "-l", table, "--csv", table, "--overwrite")


def test_labels_that_all_lie_on_nodata(tmp_path, row):
    labels = points(tmp_path / "l.gpkg", [(0, 6)], cover=[1])
    assert "No label" in refusal("accuracy", row, "-l", labels)
    assert "needs a reference" in refusal("accuracy", row)


def test_damaged_provenance_is_named(tmp_path, row):
    with rasterio.open(row, "r+") as dataset:
        dataset.update_tags(RSCLASS_PROVENANCE="{")
    labels = along_row(tmp_path / "l.gpkg", cover=[1])
    assert "damaged" in refusal("accuracy", row, "-l", labels)


def test_a_reference_raster_with_whole_windows_empty(tmp_path):
    mapped, truth = np.ones((600, 1100), "uint8"), np.zeros((600, 1100), "uint8")
    mapped[:, 1000:], truth[:2, :5], truth[-2:, -5:], truth[9, :5] = 2, 1, 2, 2
    paths = write_raster(tmp_path / "m.tif", mapped), write_raster(tmp_path / "t.tif", truth)
    result = run_json("accuracy", paths[0], "-l", paths[1])
    assert (result["matrix"], result["groups"]) == ([[10, 5], [0, 10]], 3)
    points = tmp_path / "points.csv"  # the first is beside a window that has none
    points.write_text("x,y,class\n515375,4999985,1\n532985,4999985,2\n")
    assert run_json("accuracy", paths[0], "-l", points)["matrix"] == [[1, 0], [0, 1]]


@pytest.mark.parametrize("given", [True, False])
def test_maps_of_0_2_0_say_in_their_provenance_whether_ids_were_given(tmp_path, given):
    mapped = own_map(tmp_path / "m.tif", [[1, 1, 2]])
    with rasterio.open(mapped, "r+") as dataset:
        legend = json.loads(dataset.tags()["RSCLASS_LEGEND"])
        del legend["ids_given"]
        dataset.update_tags(
            RSCLASS_LEGEND=json.dumps(legend),
            RSCLASS_PROVENANCE=json.dumps({"training": {"ids_from_labels": given}}),
        )
    labels = along_row(tmp_path / "l.gpkg", cover=[2, 2, 1])
    result = run("accuracy", mapped, "-l", labels, status=0 if given else 1)
    assert ("trained on text labels" in result.stderr) != given
