import csv

import numpy as np
import pytest
from affine import Affine
from assessed import along_row, label_sample, own_map, spoiled, strips, truth_and_map
from pytest import approx
from scipy import stats
from support import UTM, refusal, run, run_json, write_raster, write_scene

from rsclass.assessment.class_map import read_class_map
from rsclass.assessment.overlay import overlay_labels
from rsclass.labels.raster import label_raster
from rsclass.raster.file import Raster


def maps(folder, **values):
    return [own_map(folder / f"{name}.tif", np.atleast_2d(own)) for name, own in values.items()]


def rows_right(counts, width=10):
    """Each row has so many pixels of class 1, and then class 2."""
    return np.where(np.arange(width) < np.array(counts)[:, None], 1, 2)


def test_points_get_the_sign_test_on_the_pixels_that_all_maps_cover(tmp_path):
    files = maps(tmp_path, a=[1] * 18 + [2] * 12 + [1] * 7, b=[2] * 18 + [1] * 18 + [255])
    found = run_json("compare", *files, "-l", along_row(tmp_path / "l.gpkg", cover=[1] * 37))
    (pair,) = found["pairs"]
    assert (pair["test"], pair["count"]) == ("sign (McNemar)", 30)
    assert (pair["z"], pair["difference"]) == (approx(1.10, abs=0.005), approx(6 / 36))
    assert [entry["samples"] for entry in found["maps"]] == [36, 36]
    assert "cannot tell it from b.tif" in found["conclusion"]


def test_polygons_get_wilcoxon_and_three_maps_get_holm(tmp_path):
    gaps = np.array([7, 6, 4, 1, 2, 3, -1, 2, -2, 5])
    files = maps(tmp_path, a=rows_right(gaps + 2), b=rows_right([2] * 10), c=rows_right([2] * 10))
    labels = strips(tmp_path / "l.gpkg", 10, cover=[1] * 10)
    two = run_json("compare", *files[1::-1], "-l", labels)
    assert (two["pairs"][0]["statistic"], two["pairs"][0]["significant"]) == (-44, True)
    assert two["conclusion"].startswith("a.tif is the more accurate")
    three = run_json("compare", *files, "-l", labels)["pairs"]
    assert three[0]["p_adjusted"] == approx(3 * two["pairs"][0]["p"])
    assert not three[0]["significant"] and "the same" in three[2]["verdict"]


def test_one_large_polygon_is_no_evidence(tmp_path):
    files = maps(tmp_path, a=rows_right([500, 500], 500), b=rows_right([0, 500], 500))
    found = run_json("compare", *files, "-l", strips(tmp_path / "l.gpkg", 500, cover=[1, 1]))
    assert not found["pairs"][0]["significant"]


def test_a_stratified_sample_is_compared_by_area_not_by_points(tmp_path):
    truth = np.repeat([1, 2], [9800, 200]).reshape(100, 100)
    spotty = np.where(np.arange(10_000).reshape(100, 100) % 4 == 0, 2, truth)
    strata, *files = maps(tmp_path, strata=truth, plain=np.ones_like(truth), spotty=spotty)
    run("sample", strata, "-o", tmp_path / "s.gpkg", "-n", 200, "--allocation", "equal")
    reference = label_sample(tmp_path / "s.gpkg", strata, truth, tmp_path / "done.gpkg")
    found = run_json("compare", *files, "-l", reference)
    assert found["maps"][0]["overall_accuracy"] == approx(0.98)
    assert found["conclusion"].startswith("plain.tif is the more accurate")
    assert found["pairs"][0]["customary"]["z"] < 0 < found["pairs"][0]["z"]


def test_a_whole_reference_map_is_paired_in_blocks(tmp_path):
    truth, good = truth_and_map((64, 64))
    files = maps(tmp_path, good=good, poor=spoiled(truth, 0.4, 7))
    found = run_json("compare", *files, "-l", write_raster(tmp_path / "t.tif", truth))
    assert (found["maps"][0]["unit"], found["maps"][0]["groups"]) == ("blocks", 256)
    assert found["maps"][0]["overall_accuracy"] == approx((good == truth).mean())
    assert found["pairs"][0]["verdict"].startswith("good.tif is more accurate")


@pytest.mark.parametrize("classes", [3, 120])
def test_blocks_count_every_labelled_pixel(tmp_path, classes):
    truth, *values = np.random.default_rng(0).integers(1, classes + 1, (3, 40, 600), "uint8")
    truth[:5] = 0
    names = dict.fromkeys(range(1, classes + 1))
    rasters = [Raster(own_map(tmp_path / f"{i}.tif", own, names)) for i, own in enumerate(values)]
    labels = label_raster(
        Raster(write_raster(tmp_path / "t.tif", truth, nodata=0)), rasters[0].grid
    )
    found = overlay_labels([read_class_map(raster, raster.grid) for raster in rasters], labels)
    down, across = np.indices(truth.shape) // 38
    keys = np.array([down * 16 + across, truth - 1, *(own - 1 for own in values)])[:, truth > 0]
    expected, counts = np.unique(keys, axis=1, return_counts=True)
    assert np.array_equal([found.groups, found.reference, *found.mapped], expected)
    assert np.array_equal(found.counts, counts)


def test_maps_on_different_grids_are_read_on_the_finest(tmp_path):
    coarse = own_map(tmp_path / "c.tif", [[1, 2]], transform=UTM["transform"] @ Affine.scale(2))
    (fine,) = maps(tmp_path, f=[[1, 2, 2, 2]] * 2)
    labels = along_row(tmp_path / "l.gpkg", cover=[1, 2, 2, 2])
    found = run_json("compare", coarse, fine, "-l", labels)
    assert [entry["overall_accuracy"] for entry in found["maps"]] == [0.75, 1]


def test_independent_references_get_mann_whitney_and_kruskal_wallis(tmp_path):
    scores = {"a": [9, 8, 10, 9, 7, 8], "b": [3, 4, 2, 5, 4], "c": [8, 6, 9, 10]}
    files = maps(tmp_path, **{name: rows_right(own) for name, own in scores.items()})
    labels = [
        part
        for name, own in scores.items()
        for part in ("-l", strips(tmp_path / f"{name}.gpkg", 10, cover=[1] * len(own)))
    ]
    found = run_json("compare", *files, *labels, "--independent")
    assert found["omnibus"]["p"] == approx(stats.kruskal(*scores.values()).pvalue)
    assert found["pairs"][0]["p"] == approx(stats.mannwhitneyu(scores["a"], scores["b"]).pvalue)
    assert "not all alike" in run("compare", *files, *labels, "--independent").stdout
    assert "its own -l" in refusal("compare", *files, *labels[:2], "--independent")


def test_methods_are_overlay_validated(tmp_path):
    image, _ = write_scene(tmp_path, classes=2, shape=(12, 40))
    truth = np.repeat([[1, 2]], 20, axis=1).repeat(12, axis=0).astype(np.uint8)
    truth[1::2] = 0
    labels = write_raster(tmp_path / "strips.tif", truth)
    command = "compare", image, "-l", labels, "-m", "maxlike", "-m", "sam", "--cv", 3
    found = run_json(*command, "--csv", tmp_path / "m.csv", "--report", tmp_path / "m.html")
    assert [(m["name"], m["folds"]) for m in found["methods"]] == [("maxlike", 3), ("sam", 3)]
    assert found["pairs"][0]["test"] == "Wilcoxon signed-rank"
    assert "same 3 folds" in (tmp_path / "m.html").read_text(encoding="utf-8")
    assert "does not apply to methods" in refusal(*command, "--level", 1)


def test_summaries_gather_into_one_table(tmp_path):
    files = maps(tmp_path, a=[1, 1, 2, 2], b=[1, 2, 2, 3], c=[2, 2, 2, 1])
    labels = along_row(tmp_path / "l.gpkg", cover=[1, 1, 2, 2])
    (tmp_path / "a.json").write_text(run("accuracy", files[0], "-l", labels, "--json").stdout)
    for file in files[1:]:
        run("accuracy", file, "-l", labels, "--csv", file.with_suffix(".csv"))
    stacked = tmp_path / "stacked.csv"
    stacked.write_bytes((tmp_path / "b.csv").read_bytes() + (tmp_path / "c.csv").read_bytes())
    run("compare", tmp_path / "a.json", stacked, "--csv", tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["name"] for row in rows] == list(map(str, files))
    assert [row["overall_accuracy"] for row in rows] == ["1.0", "0.5", "0.25"]
    assert [row["town: users_accuracy"] for row in rows] == ["", "0.0", ""]


@pytest.mark.parametrize("text", ["", "[1]", '{"map": "a"}', '{"map": 1, "classes": 2}'])
def test_json_that_is_no_summary(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert "a.json is not what" in refusal("compare", tmp_path / "a.json")


def test_bad_combinations(tmp_path):
    a, b = maps(tmp_path, a=[1], b=[2])
    labels = along_row(tmp_path / "l.gpkg", cover=[1])
    assert "a.tif is given twice" in refusal("compare", a, a, "-l", labels)
    assert "two maps or more" in refusal("compare")
    assert "needs a reference" in refusal("compare", a, b)
    assert "one kind" in refusal("compare", a, tmp_path / "m.rsc", "-l", labels)
    assert "only to methods" in refusal("compare", a, b, "-l", labels, "--cv", 3)


def test_a_class_that_one_map_lacks_has_one_row(tmp_path):
    whole = own_map(tmp_path / "a.tif", np.array([[1, 1, 2, 2]]), {1: "crop", 2: "lake"})
    part = own_map(tmp_path / "b.tif", np.array([[1, 1, 1, 1]]), {1: "crop"})
    shown = run("compare", whole, part, "-l", along_row(tmp_path / "l.gpkg", cover=[1, 1, 2, 2]))
    rows = [line.split() for line in shown.stdout.split("\n\n")[1].splitlines()[2:]]
    assert rows == [["crop", "1.000", "0.667"], ["lake", "1.000", "0.000"]]
