from dataclasses import dataclass, field

import numpy as np
import pytest
from label_files import (
    GRID,
    box,
    boxes,
    classes_of,
    counts,
    gather,
    labels_of,
    noise,
    point,
    write_raster,
    write_vector,
)
from scipy import ndimage
from support import DATA, needs_data

from rsclass import settings
from rsclass.errors import LabelError
from rsclass.grid import Grid
from rsclass.labels.training import extract_samples
from rsclass.raster import engine
from rsclass.raster.opening import open_scene

LARGE = Grid(150, 170, GRID.transform, GRID.crs)
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(engine, "_TILE_SIDE", 32)


@pytest.fixture
def scene(tmp_path):
    values = noise()
    values[1, 30:] = 0
    return open_scene(write_raster(tmp_path / "image.tif", values, nodata=0, **TILED))


@pytest.fixture
def dense(tmp_path):
    ids = np.random.default_rng(1).choice(np.uint8([0, 3, 9]), (150, 170), p=[0.3, 0.38, 0.32])
    ids[:40, :70] = 0
    image = write_raster(tmp_path / "large.tif", noise(LARGE), LARGE, **TILED)
    return open_scene(image), write_raster(tmp_path / "ids.tif", ids, LARGE, nodata=0), ids


def arrays(training):
    samples = training
    return [samples.values, samples.classes, samples.groups, samples.coordinates]


def test_samples_are_the_labelled_pixels_in_reading_order(dense):
    scene, path, ids = dense
    samples = gather(scene, path)
    rows, columns = np.nonzero(ids)
    assert (samples.values == noise(LARGE)[:, rows, columns].T).all()
    assert (np.array(samples.legend.ids)[samples.classes] == ids[rows, columns]).all()
    assert (LARGE.transform @ (columns + 0.5, rows + 0.5) == samples.coordinates.T).all()


def test_moments_cover_every_pixel_despite_the_cap(dense):
    scene, path, ids = dense
    training = gather(scene, path, cap=50)
    assert np.bincount(training.classes).tolist() == [50, 50]
    for class_id, moments in zip((3, 9), training.moments, strict=True):
        pixels = noise(LARGE)[:, ids == class_id]
        assert moments.count == pixels.shape[1]
        np.testing.assert_allclose(moments.mean, pixels.mean(axis=1), rtol=1e-12)
        np.testing.assert_allclose(moments.covariance, np.cov(pixels), rtol=1e-9)
        assert (moments.maximum == pixels.max(axis=1)).all()


def test_the_cap_is_seeded_and_even(dense):
    scene, path, ids = dense
    first, second = (gather(scene, path, cap=400, seed=seed) for seed in (0, 1))
    shared = {*map(tuple, first.coordinates)} & {*map(tuple, second.coordinates)}
    assert len(shared) < 100
    rows, _ = LARGE.positions(*first.coordinates.T)
    assert rows.mean() == pytest.approx(np.nonzero(ids)[0].mean(), abs=5)


@pytest.mark.parametrize("running", [{"tile_size": 17}, {"threads": 1}, {"threads": 5}])
def test_no_setting_changes_a_bit(dense, running):
    scene, path, _ = dense
    usual = gather(scene, path, cap=100)
    with settings.using(**running):
        other = gather(scene, path, cap=100)
    np.testing.assert_equal(arrays(other), arrays(usual))
    np.testing.assert_equal(list(map(vars, other.moments)), list(map(vars, usual.moments)))


def test_strips_give_the_samples_that_tiles_give(dense, tmp_path):
    scene, path, _ = dense
    striped = open_scene(write_raster(tmp_path / "strips.tif", noise(LARGE), LARGE, blockysize=1))
    np.testing.assert_equal(*(arrays(gather(s, path, cap=100)) for s in (scene, striped)))


def test_groups_of_a_raster_are_its_connected_patches(dense):
    scene, path, ids = dense
    samples = gather(scene, path)
    (threes, count), (nines, more) = (ndimage.label(ids == i, np.ones((3, 3))) for i in (3, 9))
    patches = np.where(ids == 3, threes, nines + count)[ids > 0]
    assert len(set(zip(patches, samples.groups, strict=True))) == count + more
    assert len(set(samples.groups)) == len(samples.group_names) == count + more
    assert samples.group_names[0].endswith(f"row 0, column {np.flatnonzero(ids[0])[0]}")


@dataclass
class Watched:
    scene: object
    read_here: np.ndarray = field(default_factory=lambda: np.zeros((150, 170), bool))

    def __getattr__(self, name):
        return getattr(self.scene, name)

    def read(self, window):
        self.read_here[window.toslices()] = True
        return self.scene.read(window)


@pytest.mark.parametrize("kind", ["points", "raster"])
def test_only_blocks_with_labels_are_read(dense, tmp_path, kind):
    places = [(1, 1), (1, 30), (30, 1), (100, 165)]
    ids = np.zeros((150, 170), np.uint8)
    ids[tuple(np.transpose(places))] = 1
    path = write_raster(tmp_path / "few.tif", ids, LARGE, nodata=0)
    if kind == "points":
        path = write_vector(
            tmp_path / "a.shp", [point(c, r) for r, c in places], {"class": [1] * 4}
        )
    watched = Watched(dense[0])
    assert counts(gather(watched, path)) == {1: 4}
    assert {(r // 16, c // 16) for r, c in np.argwhere(watched.read_here)} == {
        (r // 16, c // 16) for r, c in places
    }


def test_losses_are_reported_and_training_goes_on(scene, tmp_path, caplog):
    shapes = [
        box(0, 0, 4, 4),
        box(3, 0, 6, 4),
        box(70, 0, 75, 5),
        box(9.6, 0, 9.9, 9),
        box(0, 32, 5, 36),
    ]
    columns = {"class": ["crop", "water", "crop", "crop", "rock"]}
    path = write_vector(tmp_path / "a.shp", shapes, columns)
    training = gather(scene, path)
    assert counts(training) == {1: 12, 3: 8}
    assert training.empty_classes.names == ["rock"]
    assert training.group_names == {0: f"feature 1 of {path}", 1: f"feature 2 of {path}"}
    assert f"Polygon 3 of {path} lies outside the image." in caplog.text
    assert "Left out 4 pixels" in caplog.text
    assert "Class 2 (rock) has no valid pixels. It is LEFT OUT" in caplog.text


def test_a_pixel_counts_once_however_many_points(scene, tmp_path, caplog):
    points = [point(1, 1), point(1, 1), point(2, 2), point(2, 2), point(3, 3)]
    path = write_vector(tmp_path / "a.shp", points, {"class": [1, 1, 1, 2, 2]})
    assert counts(gather(scene, path)) == {1: 1, 2: 1}
    assert f"Points 3, 4 of {path} are overlapped" in caplog.text


@pytest.mark.parametrize("shape", [box(0, 32, 5, 36), box(9.6, 0, 9.9, 9)])
def test_nothing_left_is_refused(scene, tmp_path, shape):
    with pytest.raises(LabelError, match=r"No label in .*a\.shp lies on a valid pixel"):
        gather(scene, write_vector(tmp_path / "a.shp", [shape], {"class": [1]}))


def joined(scene, folder, *tables):
    paths = [write_vector(folder / f"{i}.shp", boxes(2), table) for i, table in enumerate(tables)]
    return extract_samples([(scene, labels_of(path)) for path in paths], cap=None, seed=0)


NUMBERED = {"id": [7, 2], "class": ["b", "c"]}


@pytest.mark.parametrize(
    ("first", "second", "classes", "pixels"),
    [
        ({"class": ["c", "b"]}, {"class": ["a", "C "]}, {1: "a", 2: "b", 3: "c"}, [4, 4, 8]),
        ({"class": [7, 1]}, NUMBERED, {1: "1", 2: "c", 7: "b"}, [4, 4, 8]),
        (NUMBERED, {"class": [7, 1]}, {1: "1", 2: "c", 7: "b"}, [4, 4, 8]),
        ({"class": ["B", "b"]}, NUMBERED, {2: "c", 7: "b"}, [4, 12]),
    ],
)
def test_scenes_are_joined(scene, tmp_path, first, second, classes, pixels):
    training = joined(scene, tmp_path, first, second)
    samples = training
    assert classes_of(samples) == classes
    assert list(counts(training).values()) == np.bincount(samples.classes).tolist() == pixels
    assert samples.scenes.tolist() == [0] * 8 + [1] * 8
    assert np.bincount(samples.groups).tolist() == [4] * 4
    assert len({item.colour for item in samples.legend}) == len(classes)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"id": [7, 2], "class": ["x", "c"]}, "7 is 'b' and 'x'"),
        ({"id": [8, 2], "class": ["b", "c"]}, "'b' is 7 and 8"),
        ({"class": ["x", "c"]}, "'x' in .* has no id"),
    ],
)
def test_scenes_that_conflict_are_refused(scene, tmp_path, second, message):
    with pytest.raises(LabelError, match=message):
        joined(scene, tmp_path, NUMBERED, second)


@needs_data
@pytest.mark.parametrize(
    ("folder", "image", "labels", "column", "expected"),
    [
        ("chiapas-landsat7", "*1999*.gtif", "*.zip", "class", [109, 383, 145, 65, 16]),
        ("chiapas-landsat7", "*1999*.gtif", "training*.gtif", None, [383, 16, 145, 106, 68]),
        ("gewata-landsat7", "GewataB*", "trainingPoly.csv", None, [15703, 13719, 9343]),
        ("jasper-ridge", "*.img", "dominant*", None, [3493, 3326, 2428, 753]),
        ("nc-landsat7", "lsat*", "*polygons.shp", None, [343, 411, 202, 749, 149, 57]),
        ("nc-landsat7", "lsat*", "*points.shp", None, [161, 3, 76, 36, 274, 8, 3]),
        ("para-sentinel2", "*.tif", "*.geojson", None, [204, 1056, 614, 496]),
        ("rondonia-landsat8", "*.tif", "*.shp", None, [8, 27, 30, 26]),
        ("slovenia-sentinel2", "scene_3.tif", "*.gpkg", "lulc_name", [11, 7601, 1777, 358, 198]),
        ("slovenia-sentinel2", "scene_3.tif", "lulc.tif", None, [11, 7601, 1777, 358, 198]),
    ],
)
def test_real_labels_give_the_published_counts(folder, image, labels, column, expected):
    training = gather(open_scene(DATA / folder / image), DATA / folder / labels, field=column)
    assert list(counts(training).values()) == expected
