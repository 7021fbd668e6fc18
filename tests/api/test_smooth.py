import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support import read_raster, refusal, run, run_json, write_raster, write_scene

from rsclass import settings
from rsclass.api import smooth as module
from rsclass.api.smooth import smooth
from rsclass.methods import cleaning

NODATA = 255
SCHEME = "id,name,parent\n10,land,\n20,water,\n1,crop,10\n2,wood,10\n3,lake,20\n4,river,20\n"


def speckled(seed=0, shape=(61, 83), classes=4, blur=1.0):
    """Ids from 1 in blobs of many sizes, with holes of nodata."""
    random = np.random.default_rng(seed)
    scores = ndimage.gaussian_filter(random.normal(size=(classes, *shape)), (0, blur, blur))
    holes = ndimage.gaussian_filter(random.normal(size=shape), 1.5) > 0.25
    return np.where(holes, NODATA, scores.argmax(axis=0) + 1).astype("uint8")


def plain_majority(ids, size):
    def vote(window):
        centre = int(window[len(window) // 2])
        counts = np.bincount(window[window != NODATA].astype(int), minlength=NODATA + 1)
        return centre if centre == NODATA or counts[centre] == counts.max() else counts.argmax()

    return ndimage.generic_filter(ids, vote, size, mode="constant", cval=NODATA)


def regions(ids, connectivity):
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    for class_id in np.unique(ids[ids != NODATA]):
        labels, count = ndimage.label(ids == class_id, structure)
        yield from (labels == number for number in range(1, count + 1))


def plain_sieve(ids, least, connectivity):
    """The definition, on the whole map at once."""
    structure = ndimage.generate_binary_structure(2, connectivity // 4).astype(int)
    small = [region for region in regions(ids, connectivity) if region.sum() < least]
    result, settled = ids.copy(), (ids != NODATA) & (sum(small) == 0)
    while True:
        voters, waiting = settled.copy(), []
        for region in small:
            contacts = ndimage.convolve(region.astype(int), structure, mode="constant") * voters
            if contacts.any():
                result[region] = np.bincount(result.ravel(), contacts.ravel()).argmax()
                settled |= region
            else:
                waiting.append(region)
        if len(waiting) == len(small):
            return result
        small = waiting


def smoothed(folder, ids, tile_size=None, threads=None, **steps):
    source = write_raster(folder / "map.tif", ids, nodata=NODATA)
    with settings.using(tile_size=tile_size, threads=threads):
        smooth(source, folder / "out.tif", overwrite=True, **steps)
    return read_raster(folder / "out.tif")


@pytest.fixture
def own_map(tmp_path):
    """One of our maps, with parents and with unclassified pixels."""
    image, labels = write_scene(tmp_path, noise=25)
    (legend := tmp_path / "legend.csv").write_text(SCHEME)
    run("train", image, "-l", labels, "--legend", legend, "-o", model := tmp_path / "model.rsc")
    run("classify", image, "--model", model, "--reject", 0.05, "-o", path := tmp_path / "own.tif")
    return path


def tags(path, name):
    with rasterio.open(path) as dataset:
        return json.loads(dataset.tags()[f"RSCLASS_{name}"])


@pytest.mark.parametrize("size", [3, 5, 17])
def test_majority_matches_a_plain_count_at_any_tile_size(tmp_path, size):
    ids = speckled(blur=0.7)
    expected = plain_majority(ids, size)
    for tile_size, threads in [(None, 1), (16, 3), (37, 2)]:
        assert np.array_equal(smoothed(tmp_path, ids, tile_size, threads, majority=size), expected)


@pytest.mark.skipif(not shutil.which("grass"), reason="GRASS is absent")
def test_majority_differs_from_grass_only_in_ties(tmp_path):
    ids = speckled(blur=0.7)
    ours = smoothed(tmp_path, ids, majority=3)
    script = (
        "r.external input=map.tif output=a && r.neighbors input=a output=b method=mode size=3 && "
        "r.out.gdal -c -f input=b output=grass.tif type=Byte nodata=255"
    )
    command = ["grass", "-c", "map.tif", "location", "--exec", "sh", "-c", script]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    window = np.ones((3, 3), int)
    counts = np.sort(
        [ndimage.convolve((ids == i).astype(int), window, mode="constant") for i in range(1, 5)], 0
    )
    clear = (counts[-1] > counts[-2]) & (ids != NODATA)
    assert clear.mean() > 0.6
    assert np.array_equal(ours[clear], read_raster(tmp_path / "grass.tif")[clear])


@given(st.integers(0, 999), st.integers(2, 30), st.sampled_from([4, 8]), st.floats(0.3, 1.5))
def test_sieve_follows_its_definition(seed, least, connectivity, blur):
    ids = speckled(seed, (14, 19), blur=blur)
    framed = np.pad(ids, 1, constant_values=NODATA).astype("uint16")
    result = cleaning.sieve(framed, least, connectivity, NODATA)[1:-1, 1:-1]
    assert np.array_equal(result, plain_sieve(ids, least, connectivity))


@given(st.integers(0, 999), st.integers(2, 30), st.sampled_from([4, 8]))
def test_sieve_of_a_part_is_right_or_says_that_it_cannot_tell(seed, least, connectivity):
    framed = np.pad(speckled(seed, (40, 40)), 1, constant_values=NODATA).astype("uint16")
    whole = cleaning.sieve(framed, least, connectivity, NODATA)[8:30, 8:30]
    part = cleaning.sieve(framed[8:30, 8:30], least, connectivity, NODATA)
    assert ((part == whole) | (part == NODATA + 1)).all()


@pytest.mark.parametrize("connectivity", [4, 8])
def test_sieve_joins_regions_across_seams(tmp_path, connectivity):
    ids = speckled(shape=(70, 150), blur=1.5)
    ids[10, 3:140], ids[30, 3:90] = 7, 8  # one line longer than the sieve's size, and one shorter
    expected = plain_sieve(ids, 100, connectivity)
    assert 7 in expected and 8 not in expected
    for tile_size in (None, 16, 45):
        result = smoothed(tmp_path, ids, tile_size, sieve=100, connectivity=connectivity)
        assert np.array_equal(result, expected)


@pytest.mark.parametrize("furthest", [60, 960])
def test_sieve_looks_further_where_a_thin_region_runs_out_of_sight(tmp_path, monkeypatch, furthest):
    monkeypatch.setattr(module, "_FURTHEST", furthest)
    ids = np.ones((9, 700), "uint8")
    ids[2, 460:560], ids[6, 461:560] = 2, 3  # of the sieve's size, and one pixel less
    assert np.array_equal(smoothed(tmp_path, ids, 64, sieve=100), np.where(ids == 3, 1, ids))


def test_a_map_with_few_large_regions_is_sieved_as_if_whole(tmp_path):
    ids = np.random.default_rng(0).integers(1, 30, (1100, 1300)).astype("uint8")
    for top, left in np.ndindex(6, 7):
        ids[200 * top :, 200 * left :][:6, :6] = 30 + top + left
    whole = cleaning.sieve(np.pad(ids, 1, constant_values=NODATA).astype("uint16"), 25, 4, NODATA)
    assert np.array_equal(smoothed(tmp_path, ids, sieve=25), whole[1:-1, 1:-1])


def test_the_sieve_follows_the_majority_filter_and_takes_hectares(tmp_path):
    ids = speckled()
    expected = plain_sieve(plain_majority(ids, 3), 12, 4)  # 1 ha is 11.1 pixels of 30 m
    assert np.array_equal(smoothed(tmp_path, ids, 16, majority=3, sieve="1 ha"), expected)
    report = run_json("smooth", tmp_path / "map.tif", "-o", tmp_path / "b.tif", "--majority", 3)
    assert report["changed_pixels"] == np.count_nonzero(plain_majority(ids, 3) != ids)


def test_a_sieve_that_cannot_be_settled_nearby_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_FURTHEST", 8)
    ids = np.indices((8, 1200)).sum(axis=0).astype("uint8") % 3 + 1
    source = write_raster(tmp_path / "map.tif", ids)
    assert "--majority" in refusal("smooth", source, "-o", tmp_path / "out.tif", "--sieve", 50)
    assert not (tmp_path / "out.tif").exists()


def test_the_legend_and_the_provenance_are_kept(own_map, tmp_path):
    run("smooth", own_map, "-o", out := tmp_path / "out.tif", "--majority", 3)
    assert 0 in read_raster(own_map)
    assert tags(out, "LEGEND") == tags(own_map, "LEGEND")
    smoothing = {"smoothed": {"map": "own.tif", "majority": 3}}
    assert tags(out, "PROVENANCE") == tags(own_map, "PROVENANCE") | smoothing


def test_info_lists_each_smoothing_in_order(own_map, tmp_path):
    run("smooth", own_map, "-o", first := tmp_path / "a.tif", "--majority", 3)
    run("smooth", first, "-o", second := tmp_path / "b.tif", "--level", 1)
    lines = [line.split() for line in run("info", second).stdout.splitlines() if "Smoothed" in line]
    assert [line[1:] for line in lines] == [
        ["map=own.tif,", "majority=3"],
        ["map=a.tif,", "level=1"],
    ]


def test_level_maps_parents(own_map, tmp_path):
    report = run_json("smooth", own_map, "-o", out := tmp_path / "out.tif", "--level", 1)
    assert [item["name"] for item in report["classes"]] == ["land", "water"]
    assert np.array_equal(read_raster(out), np.array([0, 10, 10, 20, 20])[read_raster(own_map)])


def test_recode_merges_renames_and_unclassifies(own_map, tmp_path):
    (table := tmp_path / "recode.csv").write_text(
        "from,to,name\ncrop,300,green\n2,300,green\nriver,unclassified,\n"
    )
    report = run_json("smooth", own_map, "-o", out := tmp_path / "out.tif", "--recode", table)
    assert [item["name"] for item in report["classes"]] == ["lake", "green"]
    assert np.array_equal(read_raster(out), np.array([0, 300, 300, 3, 0])[read_raster(own_map)])
    assert "is an input" in refusal(
        "smooth", own_map, "-o", table, "--recode", table, "--overwrite"
    )


def test_a_single_pixel_and_large_ids(tmp_path):
    source = write_raster(tmp_path / "map.tif", np.array([[70_000]], "int32"))
    run("smooth", source, "-o", tmp_path / "out.tif", "--majority", 5, "--sieve", 4)
    assert read_raster(tmp_path / "out.tif").tolist() == [[70_000]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Say what to do"),
        (["--majority", 4], "odd window"),
        (["--sieve", "1"], "2 pixels or more"),
        (["--sieve", "2 acres"], "0.5ha"),
        (["--sieve", "10001"], "the limit is 10,000"),
        (["--level", 2], "no parents"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, cause):
    source = write_raster(tmp_path / "map.tif", speckled(), nodata=NODATA)
    assert cause in refusal("smooth", source, "-o", tmp_path / "out.tif", *options)
    assert list(tmp_path.iterdir()) == [source]


def test_images_and_the_map_itself_are_refused(own_map, tmp_path):
    image = tmp_path / "image.tif"
    assert "one band" in refusal("smooth", image, "-o", tmp_path / "out.tif", "--majority", 3)
    assert "is an input" in refusal("smooth", own_map, "-o", own_map, "--sieve", 3, "--overwrite")
