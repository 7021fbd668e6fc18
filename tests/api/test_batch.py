import json
import threading
from pathlib import Path

import numpy as np
import pytest
from support import read_raster, refusal, run, run_json, synthetic_scene, write_raster, write_scene

from rsclass import settings
from rsclass.api import batch
from rsclass.api.classify import Classifier
from rsclass.api.scenes import SceneRow, read_scene_list
from rsclass.errors import LabelError

NAMES = ("a", "b", "c")
EACH = ("classify", "--model", "model.rsc", "--out-dir", "maps", "--each")
LISTED = ("classify", "--model", "model.rsc", "--scenes")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image, labels = write_scene(tmp_path)
    run("train", image, "-l", labels, "-o", "model.rsc")
    Path("scenes").mkdir()
    for number, name in enumerate(NAMES):
        write_raster(f"scenes/{name}.tif", np.roll(synthetic_scene()[0], 9 * number, axis=2))


def alone(*image):
    run("classify", *image, "--model", "model.rsc", "-o", "alone.tif", "--overwrite")
    return read_raster("alone.tif")


@pytest.mark.parametrize("small", [0, 1 << 22], ids=["one at a time", "side by side"])
def test_each_map_is_the_one_that_a_call_of_its_own_makes(monkeypatch, small):
    monkeypatch.setattr(batch, "_SMALL_PIXELS", small)
    result = run_json(*EACH, "scenes/*.tif")
    assert [Path(scene["output"]) for scene in result["scenes"]] == [
        Path(f"maps/{name}.tif") for name in NAMES
    ]
    for scene in result["scenes"]:
        expected = alone(scene["image"])
        assert np.array_equal(read_raster(scene["output"]), expected)
        assert [item["pixels"] for item in scene["classes"]] == list(np.bincount(expected.flat)[1:])


def test_small_scenes_are_written_at_the_same_time(monkeypatch):
    together, write = threading.Barrier(3, timeout=10), Classifier.write
    monkeypatch.setattr(Classifier, "write", lambda *given: (together.wait(), write(*given))[1])
    assert run_json(*EACH, "scenes/*.tif", "-j", 3)["failed"] == 0


def test_bad_scenes_are_listed_and_the_others_are_made():
    Path("scenes/b.tif").write_text("not a raster")
    write_raster("scenes/d.tif", synthetic_scene()[0] * 100)
    result = run(*EACH, "scenes/*.tif", "absent.tif", "--json", status=1)
    errors = [scene["error"] for scene in json.loads(result.stdout)["scenes"]]
    assert [error is None for error in errors] == [True, False, True, False, False]
    assert "3 of 5 scenes failed" in result.stderr
    for cause in ("b.tif cannot be read", "other units", "absent.tif does not exist"):
        assert cause in result.stderr
    assert {path.name[0] for path in Path("maps").iterdir()} == {"a", "c"}


def test_an_existing_map_is_kept_unless_overwritten():
    Path("maps").mkdir()
    Path("maps/a.tif").write_text("mine")
    assert "already exists" in run(*EACH, "scenes/*.tif", status=1).stderr
    assert Path("maps/a.tif").read_text() == "mine"
    run(*EACH, "scenes/*.tif", "--overwrite")
    assert np.array_equal(read_raster("maps/a.tif"), alone("scenes/a.tif"))


@pytest.mark.parametrize("twin", ["other/a.tif", "other/A.tif", "scenes/a.tiff", "scenes/a.tif"])
def test_clashing_names_are_refused_before_any_work(twin):
    Path("other").mkdir()
    write_raster(twin, synthetic_scene()[0])
    message = refusal(*EACH, "scenes/a.tif", "scenes/b.tif", twin, "--overwrite")
    assert f"scenes/a.tif and {twin} would both be written" in message
    assert not Path("maps").exists()


def test_no_scene_overwrites_the_input_of_another():
    Path("list.csv").write_text("image,output\nscenes/a.tif,scenes/b.tif\nscenes/b.tif,b.tif\n")
    before = Path("scenes/b.tif").read_bytes()
    assert "is an input" in refusal(*LISTED, "list.csv", "--overwrite")
    assert Path("scenes/b.tif").read_bytes() == before


def test_other_outputs_take_the_name_of_each_map():
    assert "{name}" in refusal(*EACH, "scenes/*.tif", "--confidence", "sure.tif")
    run(*EACH, "scenes/*.tif", "--confidence", "maps/{name}-sure.tif")
    alone("scenes/b.tif", "--confidence", "sure.tif")
    assert np.array_equal(read_raster("maps/b-sure.tif"), read_raster("sure.tif"))


def test_a_list_gives_masks_outputs_and_band_patterns():
    Path("scenes/june").mkdir()
    for number, band in enumerate(read_raster("scenes/c.tif"), 1):
        write_raster(f"scenes/june/B{number}.tif", band)
    write_raster("scenes/left.tif", (np.indices((48, 70))[1] < 30).astype("uint8"))
    rows = "Image;Mask;Output;Remark\na.tif;left.tif;first.tif;x\njune/B*.tif;;;\n"
    Path("scenes/list.csv").write_text(rows, encoding="utf-8-sig")
    assert "has no output" in refusal(*LISTED, "scenes/list.csv")
    run(*LISTED, "scenes/list.csv", "--out-dir", "maps")
    masked = alone("scenes/a.tif", "--mask", "scenes/left.tif")
    assert np.array_equal(read_raster("maps/first.tif"), masked)
    assert np.array_equal(read_raster("maps/june.tif"), alone("scenes/c.tif"))


def test_paths_in_a_list_start_from_its_folder():
    Path("scenes/list.csv").write_text("image,labels,output\n/vsizip/x.zip/a.tif,a.shp,m.tif\n")
    labels, output = str(Path("scenes/a.shp")), str(Path("scenes/m.tif"))
    expected = SceneRow("/vsizip/x.zip/a.tif", labels, None, output)
    assert read_scene_list("scenes/list.csv") == [expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scene,output\na.tif,b.tif\n", "no column 'image'"),
        ("image,masks\na.tif,b.tif\n", "Did you mean 'mask'"),
        ("image,output\na.tif,b.tif\n,c.tif\n", "line 3"),
        ("image,output\n", "has no rows"),
    ],
)
def test_a_bad_list_is_explained(text, cause):
    Path("list.csv").write_text(text)
    with pytest.raises(LabelError, match=cause):
        read_scene_list("list.csv")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "Missing argument"),
        ("a.tif", "Missing option '-o'"),
        ("--each a.tif", "needs --out-dir"),
        ("--each a.tif -o b.tif", "-o names one map"),
        ("a.tif b.tif --out-dir maps", "goes with --each"),
        ("a.tif --scenes list.csv", "lists the images itself"),
    ],
)
def test_options_that_do_not_go_together(words, cause):
    assert cause in run("classify", "--model", "model.rsc", *words.split(), status=2).stderr


def test_an_interrupt_leaves_no_staged_file():
    def interrupt(task, done, total):
        if done:
            raise KeyboardInterrupt

    rows = [SceneRow("scenes/a.tif", output=f"maps/{number}.tif") for number in range(40)]
    with settings.using(threads=2, progress=interrupt), pytest.raises(KeyboardInterrupt):
        batch.classify_each(rows, "model.rsc", "maps")
    assert not list(Path("maps").glob(".*"))
    assert 1 <= len(list(Path("maps").glob("*.tif"))) <= 5
