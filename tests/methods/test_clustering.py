import numpy as np
import pytest
from sklearn.cluster import KMeans
from support import SAMPLE, read_raster, refusal, run, run_json, write_raster

import rsclass
from rsclass.methods.clustering import Assignment, first_centres, isodata, kmeans

OLINDA = SAMPLE / "olinda.tif"
LIMITS = {"passes": 40, "convergence": 1.0, "min_size": 1, "split": 5, "merge": 5, "merges": 2}


def blobs(centres, counts):
    noise = np.random.default_rng(0).normal(size=(sum(counts), 2))
    return np.ascontiguousarray((np.repeat(centres, counts, axis=0) + noise).T)


def assign_to(pixels):
    return lambda centres, earlier: Assignment.of(pixels, centres, earlier)


def clustered(folder, image, *options):
    result = run_json("cluster", image, "-o", folder / "map.tif", "--overwrite", *options)
    return read_raster(folder / "map.tif"), result


def test_kmeans_equals_lloyd_from_the_same_start():
    pixels = read_raster(OLINDA).reshape(6, -1)[:, ::40].astype(float, order="C")
    start = first_centres(pixels, 7, "kmeans++", 0) + 0.1234
    ours = kmeans(assign_to(pixels), start, 7, passes=500, convergence=1.0)
    theirs = KMeans(7, init=start, n_init=1, tol=0, max_iter=500).fit(pixels.T).cluster_centers_
    assert ours.converged
    np.testing.assert_allclose(ours.centres, theirs[np.argsort(theirs.sum(axis=1))])


def test_kmeans_refills_empty_clusters():
    pixels = blobs([[0, 0], [50, 0], [0, 90]], [100] * 3)
    start = np.array([[10.0, 10], [900, 900], [990, 990]])
    found = kmeans(assign_to(pixels), start, 3, passes=20, convergence=1.0)
    np.testing.assert_allclose(found.centres, [[0, 0], [50, 0], [0, 90]], atol=0.3)


def test_isodata_splits_one_cluster_into_the_true_ones():
    centres = [[0, 0], [40, 0], [0, 60], [50, 70]]
    found = isodata(assign_to(blobs(centres, [200] * 4)), np.array([[20.0, 30]]), 4, **LIMITS)
    np.testing.assert_allclose(found.centres, centres, atol=0.3)


def test_isodata_merges_close_centres_and_discards_small_clusters():
    pixels = blobs([[0, 0], [40, 0], [20, 25]], [300, 300, 4])
    start = np.array([[-1.0, 0], [1, 0], [39, 0], [41, 0], [20, 25]])
    kept, discarded = (
        isodata(assign_to(pixels), start, 3, **LIMITS | {"min_size": size}) for size in (1, 10)
    )
    np.testing.assert_allclose(kept.centres, [[0, 0], [40, 0], [20, 25]], atol=1)
    np.testing.assert_allclose(discarded.centres, [[0, 0], [40, 0]], atol=0.5)


def test_default_thresholds_find_fewer_clusters_where_there_are_fewer(tmp_path):
    pixels = blobs([[20, 20], [90, 20], [20, 150]], [400] * 3).reshape(2, 30, 40)
    classes, _ = clustered(tmp_path, write_raster(tmp_path / "image.tif", pixels), "-k", 5)
    np.testing.assert_array_equal(classes.ravel(), np.repeat([1, 2, 3], 400))


@pytest.mark.parametrize("method", ["isodata", "kmeans"])
def test_defaults_end_near_k_in_any_units(tmp_path, method):
    classes, result = clustered(tmp_path, OLINDA, "-k", 10, "-m", method)
    assert result["converged"]
    assert len(result["classes"]) in (range(9, 13) if method == "isodata" else [10])
    image = read_raster(OLINDA)
    brightness = [image[:, classes == c].mean() for c in np.unique(classes)]
    assert np.diff(brightness).min() > -0.5
    for rescaled in (image.astype("uint16") * 200 + 1000, image.astype("float32") / 256):
        other, _ = clustered(tmp_path, write_raster(tmp_path / "x.tif", rescaled), "-m", method)
        assert (other == classes).mean() > 0.9999


@pytest.mark.parametrize("sample", ["3000", "all"])
def test_the_same_seed_gives_the_same_map_at_any_tile_size_and_layout(tmp_path, sample):
    image = np.tile(read_raster(OLINDA)[:, :60], 2).astype("float32") / 3
    striped = write_raster(tmp_path / "striped.tif", image)
    tiled = write_raster(tmp_path / "tiled.tif", image, tiled=True, blockxsize=32, blockysize=32)
    options = ["-k", 5, "-p", f"sample={sample}", "-p", "passes=8"]
    first, _ = clustered(tmp_path, striped, *options, "-j", 1)
    with rsclass.using(tile_size=50):
        np.testing.assert_array_equal(clustered(tmp_path, tiled, *options, "-j", 3)[0], first)
    reseeded, _ = clustered(tmp_path, tiled, *options, "--seed", 1)
    assert np.array_equal(reseeded, first) == (sample == "all")


def test_the_saved_model_makes_the_same_map_and_serves_other_rules(tmp_path):
    model, again = tmp_path / "clusters.rsc", tmp_path / "again.tif"
    classes, _ = clustered(tmp_path, OLINDA, "-k", 6, "-p", "sample=all", "--save-model", model)
    signatures = run_json("info", model)["signatures"]
    assert sum(signature["count"] for signature in signatures) == classes.size
    pixels, means = read_raster(OLINDA).reshape(6, -1).T, np.array([s["mean"] for s in signatures])
    nearest = np.linalg.norm(pixels[:, None] - means, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(classes.ravel(), nearest + 1)

    run("classify", OLINDA, "--model", model, "-o", again)
    np.testing.assert_array_equal(read_raster(again), classes)
    run("classify", OLINDA, "--model", model, "-o", again, "--overwrite", "-m", "maxlike")
    assert 0.6 < (read_raster(again) == classes).mean() < 1
    restarted, result = clustered(tmp_path, OLINDA, "-k", 6, "-m", "kmeans", "-p", f"init={model}")
    assert result["passes"] <= 3
    assert (restarted == classes).mean() > 0.95


def test_running_out_of_passes_is_said(tmp_path):
    result = run("cluster", OLINDA, "-o", tmp_path / "map.tif", "-p", "passes=2")
    assert "stopped at the limit of 2 passes" in result.stderr


@pytest.mark.parametrize("method", ["isodata", "kmeans"])
def test_more_clusters_than_distinct_pixels(tmp_path, method):
    image = write_raster(tmp_path / "image.tif", np.tile(np.uint8([5, 9, 70]), (8, 3)))
    classes, _ = clustered(tmp_path, image, "-k", 30, "-m", method, "-p", "init=spread")
    assert classes[0, 2] == classes.max() <= 3
    assert classes[0, 0] == 1


def test_an_empty_or_flat_image_is_refused(tmp_path):
    flat = np.full((2, 9, 9), 7, "uint8")
    empty = write_raster(tmp_path / "empty.tif", flat, nodata=7)
    assert "no pixel that is valid" in refusal("cluster", empty, "-o", tmp_path / "map.tif")
    constant = write_raster(tmp_path / "flat.tif", flat)
    assert "same value" in refusal("cluster", constant, "-o", tmp_path / "map.tif")
