"""Which class of one date is which class of the other."""

import numpy as np
import pytest
from assessed import own_map
from support import refusal, run, run_json, write_raster

from rsclass.legend import Legend


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("maps", [("ours.tif", "theirs.tif"), ("theirs.tif", "ours.tif")])
def test_ids_that_training_invented_are_not_paired_with_bare_numbers(maps):
    values = np.tile(np.uint8([1, 2, 2]), (3, 2))
    from_text = Legend.build([(1, "forest", None), (2, "water", None)], ids_given=False)
    own_map("ours.tif", values, from_text)
    write_raster("theirs.tif", values)
    message = refusal("change", *maps, "-o", "change.tif")
    assert "theirs.tif has only numbers" in message and "--match id" in message
    paired = run_json("change", *maps, "-o", "change.tif", "--match", "id")
    assert paired["matrix"] == [[6, 0], [0, 12]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_zero_that_is_a_class_at_one_date_is_one_at_both(order):
    write_raster("two.tif", np.uint8([[1, 1, 1, 1], [1, 0, 0, 1], [1, 1, 1, 1]]))
    write_raster("three.tif", np.uint8([[1, 1, 1, 1], [1, 0, 2, 0], [1, 1, 1, 1]]))
    found = run_json("change", *["two.tif", "three.tif"][::order], "-o", "change.tif")
    expected = np.array([[1, 0, 1], [1, 9, 0], [0, 0, 0]])
    assert found["matrix"] == (expected if order == 1 else expected.T).tolist()


def test_of_many_classes_the_largest_changes_are_shown_in_place_of_the_matrix(tmp_path):
    before = np.tile(np.arange(1, 41, dtype=np.uint8), (5, 1))
    after = before.copy()
    after[:3, 6] = 39
    paths = write_raster("before.tif", before), write_raster("after.tif", after)
    printed = run("change", *paths, "-o", "change.tif", "--report", "change.html").stdout
    assert ["7", "39", "3", "0.27"] in [line.split() for line in printed.splitlines()]
    assert max(map(len, printed.splitlines())) < 120
    assert "The largest changes" in (tmp_path / "change.html").read_text("utf-8")


@pytest.mark.linux
def test_the_next_steps_quote_the_name_of_the_map():
    path = write_raster("map.tif", np.uint8([[1, 2], [2, 1]]))
    assert "rsclass sample 'a&$b.tif' -o" in run("change", path, path, "-o", "a&$b.tif").stdout
