import sqlite3
from contextlib import closing

import numpy as np
import pyogrio.raw
import pytest
import shapely
from distributed import LocalCluster
from scipy.spatial.distance import pdist
from support import SAMPLE, read_raster, refusal, run, run_json, write_raster

import rsclass
from rsclass.training.suggestion import _representatives


@pytest.fixture
def scene(tmp_path):
    """Fields of 10 x 10 pixels in three classes, of which the labels miss the rare third."""
    random = np.random.default_rng(0)
    truth = np.kron(random.choice([1, 2, 3], (8, 9), p=[0.45, 0.45, 0.1]), np.ones((10, 10), int))
    truth[:10, :20] = np.repeat([1, 2], 10)
    image = 100 + 40 * np.eye(4)[truth].transpose(2, 0, 1) + random.normal(0, 4, (4, 80, 90))
    image[:, 60:, :30] = np.nan
    labels = np.zeros_like(truth, "uint8")
    labels[:10, :20] = truth[:10, :20]
    image = write_raster(tmp_path / "image.tif", image.astype("float32"))
    labels = write_raster(tmp_path / "labels.tif", labels, nodata=0)
    run("train", image, "-l", labels, "-o", tmp_path / "m.rsc")
    options = ["--model", tmp_path / "m.rsc", "-l", labels, "-o", tmp_path / "next.gpkg"]
    return truth, ["suggest", image, *options, "--overwrite"]


def pixels(result):
    return np.array([(place["row"], place["column"]) for place in result["places"]]).T


def fill_in(form, classes):
    meta, _, shapes, columns = pyogrio.raw.read(form, layer="sample")
    columns[0] = np.array(classes, object)
    form.unlink()
    pyogrio.raw.write(
        form,
        shapes,
        columns,
        meta["fields"],
        layer="sample",
        geometry_type="Point",
        crs=meta["crs"],
    )


def test_places_are_new_apart_inside_patches_and_find_the_missing_class(scene):
    truth, command = scene
    rows, columns = pixels(run_json(*command, "-n", 12))
    assert len(rows) == 12 and pdist(np.column_stack([rows, columns])).min() > 5
    assert not ((rows < 10) & (columns < 20)).any() and not ((rows >= 59) & (columns <= 30)).any()
    for row, column in zip(rows, columns, strict=True):
        assert np.ptp(truth[row - 1 : row + 2, column - 1 : column + 2]) == 0
    assert truth[rows[0], columns[0]] == 3


def test_the_places_are_the_same_at_any_tile_size_and_are_those_of_the_form(scene, tmp_path):
    whole = run_json(*scene[1], "-j", 1)
    with rsclass.using(tile_size=17):
        assert run_json(*scene[1], "-j", 3) == whole
    meta, _, shapes, _ = pyogrio.raw.read(tmp_path / "next.gpkg", layer="sample")
    assert list(meta["fields"][:2]) == ["reference", "notes"]
    points = shapely.get_coordinates(shapely.from_wkb(shapes))
    assert points.tolist() == [[place["x"], place["y"]] for place in whole["places"]]
    with closing(sqlite3.connect(tmp_path / "next.gpkg")) as database:
        assert "ValueMap" in database.execute("SELECT styleQML FROM layer_styles").fetchone()[0]


def test_a_cluster_gives_the_same_places(scene):
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1}
    with LocalCluster(**options) as cluster, rsclass.using(scheduler=cluster.scheduler_address):
        remote = run_json(*scene[1])
    assert remote == run_json(*scene[1])


def test_train_reads_the_form_beside_a_label_raster(scene, tmp_path):
    (truth, command), form = scene, tmp_path / "next.gpkg"
    answers = truth[*pixels(run_json(*command))]
    fill_in(form, [None, *map(str, answers[1:])])
    options = ["-l", tmp_path / "labels.tif", "-l", form, "-m", "knn", "-p", "k=1", "--context"]
    result = run_json("train", command[1], *options, "--cv", 2, "-o", tmp_path / "second.rsc")
    counts = np.bincount(answers[1:], minlength=4)[1:] + np.array([100, 100, 0])
    assert [item["count"] for item in result["signatures"]] == counts.tolist()
    run("classify", command[1], "--model", tmp_path / "second.rsc", "-o", tmp_path / "map.tif")
    assert np.mean(read_raster(tmp_path / "map.tif")[:60] == truth[:60]) > 0.98
    assert "29 reference labels" in refusal(*command)


def test_train_reads_the_form_beside_polygons_with_other_columns(tmp_path):
    image, labels, form = SAMPLE / "olinda.tif", SAMPLE / "training.geojson", tmp_path / "next.gpkg"
    model = rsclass.train(image, labels).model
    fill = [place["mapped"] for place in rsclass.suggest(image, model, form, size=9).places]
    fill_in(form, fill)
    labelling = rsclass.LabelOptions(field="id", name_field="class")
    second = rsclass.train(image, [form, labels], labelling=labelling).model
    assert second.legend == model.legend
    gains = [
        new.count - old.count for new, old in zip(second.signatures, model.signatures, strict=True)
    ]
    assert gains == [fill.count(name) for name in model.legend.names]


def test_each_choice_is_the_best_next_one():
    random = np.random.default_rng(0)
    points, known = random.normal(size=(60, 3)), random.normal(size=(2, 3))

    def cost(extra):
        return np.linalg.norm(points[:, None] - [*known, *points[extra]], axis=2).min(axis=1).sum()

    batch = _representatives(points, known, np.ones(60, bool), np.arange(120).reshape(60, 2), 1, 8)
    for at, chosen in enumerate(batch):
        assert cost(batch[: at + 1]) == pytest.approx(
            min(cost([*batch[:at], i]) for i in range(60))
        )
        assert chosen not in batch[:at]


def test_what_cannot_be_done_is_refused(scene, tmp_path):
    truth, command = scene
    assert "limit is 1,000" in refusal(*command, "-n", 1001)
    write_raster(tmp_path / "labels.tif", truth.astype("uint8"), nodata=0)
    assert "left to label" in refusal(*command)
    run("train", command[1], "-l", command[5], "-o", command[3], "-m", "sam", "--overwrite")
    assert "needs probabilities" in refusal(*command)
