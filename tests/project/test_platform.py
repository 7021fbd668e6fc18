"""What may differ between systems and versions of the libraries. Every leg of CI runs this."""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import rasterio
from image_files import train, virtual_image
from rasterio.errors import RasterioError
from support import ROOT, RSCLASS, SAMPLE, run, run_json, synthetic_scene, write_raster

import rsclass
from rsclass.errors import RsclassError
from rsclass.methods.table import method_names
from rsclass.raster.libtiff import WriteWatch

SCENE, TRAINING = SAMPLE / "olinda.tif", SAMPLE / "training.geojson"
ON_WINDOWS = os.name == "nt"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def program(*words, command=RSCLASS, **options):
    words = [*command, *map(str, words)]
    return subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, **options
    )


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("method", method_names("rule", "regions", "learner"))
def test_every_method_maps_the_sample_scene(method):
    quick = ["-p", "budget=1"] if method == "auto" else []
    run("train", SCENE, "-l", TRAINING, "-m", method, *quick, "-o", "model.rsc")
    run("classify", SCENE, "--model", "model.rsc", "-o", "map.tif")
    found = run_json("accuracy", "map.tif", "-l", SAMPLE / "validation.geojson")
    assert found["overall_accuracy"] > 0.8


@pytest.mark.parametrize("method", method_names("clusterer"))
def test_every_clusterer_finds_plain_classes(method):
    image, truth = synthetic_scene(classes=3, noise=1)
    run("cluster", write_raster("image.tif", image), "-m", method, "-k", 3, "-o", "map.tif")
    with rasterio.open("map.tif") as found:
        pairs = set(zip(found.read(1).flat, truth.flat, strict=True))
    assert len(pairs) == len(dict(pairs))  # no cluster holds two classes


def test_chinese_names_reach_a_pipe_as_utf_8(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as Windows has it in the West
    Path("影像 é").mkdir()
    scene = shutil.copy(SCENE, "影像 é/奥林达.tif")
    labels = Path("样本.geojson")
    labels.write_text(TRAINING.read_text().replace('"water"', '"水体"'), encoding="utf-8")
    for words in (
        ["train", scene, "-l", labels, "-o", "模型.rsc"],
        ["classify", scene, "--model", "模型.rsc", "-o", "影像 é/图.tif", "--quicklook", "图.png"],
    ):
        done = program(*words)
        assert done.returncode == 0, done.stderr
        assert "水体" in done.stdout.decode()
    assert run_json("info", "影像 é/图.tif")["classes"][0]["name"] == "水体"
    assert "没有.tif" in program("info", "没有.tif").stderr.decode()


def test_a_pattern_reaches_the_command_whole():
    image, _ = synthetic_scene()
    for number, band in enumerate(image[:2]):
        write_raster(f"band{number}.tif", band)
    assert len(json.loads(program("info", "band*.tif", "--json").stdout)["bands"]) == 2
    assert b"band*.tif" in program("train", "--seed", "band*.tif").stderr


@pytest.mark.parametrize("held", ["map.tif", "map.qml", "map.tif.aux.xml", "map.png"])
def test_a_map_that_is_open_elsewhere_is_replaced_whole_or_not_at_all(held):
    image = write_raster("image.tif", synthetic_scene()[0])
    words = "cluster", image, "-m", "kmeans", "-o", "map.tif", "--quicklook", "map.png"
    run(*words, "-k", 2)
    before = contents()
    with Path(held).open("rb"):
        result = run(*words, "-k", 3, "--overwrite", status=1 if ON_WINDOWS else 0)
    after = contents()
    assert after.keys() == before.keys()
    if ON_WINDOWS:
        assert f"Cannot replace {held}: another program has it open" in result.stderr
        assert after == before
    else:
        assert [name for name in after if after[name] == before[name]] == ["image.tif"]


def test_a_write_that_gdal_only_logs_is_noticed(capfd):
    noise = np.random.default_rng(0).integers(255, size=(99, 99), dtype="uint8")
    watch = WriteWatch()
    watch.check()
    with suppress(RasterioError):
        write_raster("/vsimem/full.tif||maxlength=2000", noise, compress="deflate")
    with pytest.raises(OSError):
        watch.check()
    assert "_tiffWriteProc" not in capfd.readouterr().err


def is_open(path):
    if sys.platform == "linux":
        return any(link.resolve() == path.resolve() for link in Path("/proc/self/fd").iterdir())
    with suppress(PermissionError):
        path.rename(path)
        return False
    return True


@pytest.mark.parametrize("threads", [1, 2])
def test_a_result_or_an_error_that_is_kept_holds_no_file_open(threads):
    image, truth = synthetic_scene()
    model = train(Path(), write_raster("image.tif", image), truth)
    write_raster("empty.tif", image * 0, nodata=0)
    calls = [
        lambda: rsclass.train("image.tif", "truth.tif", "new.rsc"),
        lambda: rsclass.classify("image.tif", model, "map.tif"),
        lambda: rsclass.classify_each(["image.tif", "empty.tif"], model, "maps"),
        lambda: rsclass.cluster("image.tif", "clusters.tif", k=2),
        lambda: rsclass.accuracy("map.tif", "truth.tif"),
        lambda: rsclass.smooth("map.tif", "smooth.tif", majority=3),
        lambda: rsclass.sample("map.tif", "points.gpkg"),
        lambda: rsclass.change("map.tif", "smooth.tif", "change.tif"),
        lambda: rsclass.areas("map.tif"),
        lambda: rsclass.polygons("map.tif", "polygons.gpkg"),
        lambda: rsclass.info("map.tif"),
        lambda: rsclass.classify("empty.tif", model, "none.tif"),
    ]
    kept = []
    gc.disable()
    try:
        for number, call in enumerate(calls):
            try:
                with rsclass.using(threads=threads, tile_size=32):
                    kept.append(call())
            except RsclassError as error:
                assert call is calls[-1]
                kept.append(error)
            assert not [path for path in Path().glob("*.*") if is_open(path)], number
    finally:
        gc.enable()


def stopped_in(function, *words):
    before = contents()
    done = program(
        *words,
        command=[sys.executable, ROOT / "tests/cli/interrupted.py", function],
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # a console of its own
    )
    assert b"Stopped." in done.stderr, done.stderr
    assert done.returncode == (0xC000013A if ON_WINDOWS else -signal.SIGINT)
    assert contents() == before


def test_ctrl_c_stops_a_fit_that_would_take_an_hour():
    random = np.random.default_rng(0)
    image = write_raster("noise.tif", random.integers(1, 255, (3, 500, 500), "uint8"))
    labels = write_raster("labels.tif", random.integers(1, 3, (500, 500), "uint8"))
    slow = "-m svm -p cap=100000 -p c=1000".split()
    stopped_in("result_of", "train", image, "-l", labels, *slow, "-o", "model.rsc")


def test_ctrl_c_in_mid_write_leaves_the_earlier_map():
    image, truth = synthetic_scene()
    model = train(Path(), write_raster("image.tif", image), truth)
    run("classify", "image.tif", "--model", model, "-o", "map.tif")
    huge = virtual_image(Path("huge.vrt"), 60_000, 5)
    stopped_in("write", "classify", huge, "--model", model, "-o", "map.tif", "--overwrite")
