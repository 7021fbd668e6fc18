from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from support import read_raster, refusal, run, run_json, synthetic_scene, write_raster, write_scene

from rsclass import settings

CLASSIFY = ("classify", "image.tif", "--model", "model.rsc")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path, shape=(80, 150), noise=25)
    run("train", "image.tif", "-l", "labels.tif", "-o", "model.rsc")
    with settings.using(tile_size=16):
        yield


def described(path):
    with rasterio.open(path) as dataset:
        facts = "shape transform crs dtypes descriptions".split()
        return [getattr(dataset, fact) for fact in facts], str(dataset.nodata), dataset.tags()


def test_a_mosaic_is_the_single_file_in_parts():
    # The mask leaves whole parts empty.
    write_raster("mask.tif", (np.indices((80, 150))[1] > 70).astype("uint8"))
    layers = ("output", "probabilities", "distance", "reason")

    def classified(ending):
        outputs = [word for name in layers for word in (f"--{name}", f"{name}.{ending}")]
        return run_json(*CLASSIFY, "--mask", "mask.tif", "--reject", 0.05, *outputs)

    single, mosaic = classified("tif"), classified("vrt")
    for ours, theirs in zip(mosaic["classes"], single["classes"], strict=True):
        assert ours == pytest.approx(theirs)
    assert len(list(Path("output.parts").glob("*.tif"))) == 6
    for name in layers:
        vrt, tif = f"{name}.vrt", f"{name}.tif"
        assert np.array_equal(read_raster(vrt), read_raster(tif), equal_nan=True)
        assert described(vrt) == described(tif)
    with rasterio.open("output.vrt") as vrt, rasterio.open("output.tif") as tif:
        assert vrt.colormap(1) == tif.colormap(1)
    assert "<Category>unclassified</Category>" in Path("output.vrt").read_text()


@pytest.mark.parametrize(
    "options", ["--features texture=5", "--context", "--context-method superpixels"]
)
def test_neighbours_are_seen_across_the_seams(options, monkeypatch):
    # Superpixels have a cut of their own, whatever the tile size.
    monkeypatch.setattr("rsclass.raster.engine._TILE_SIDE", 16)
    run(
        "train", "image.tif", "-l", "labels.tif", "-o", "model.rsc", "--overwrite", *options.split()
    )
    run(*CLASSIFY, "-o", "map.tif")
    run(*CLASSIFY, "-o", "map.vrt")
    assert len(list(Path("map.parts").glob("*.tif"))) == 6
    assert np.array_equal(read_raster("map.vrt"), read_raster("map.tif"))


def test_areas_in_degrees_are_those_of_the_single_file():
    place = {"crs": "EPSG:4326", "transform": Affine(0.1, 0, 10, 0, -0.1, 60)}
    write_raster("image.tif", synthetic_scene(shape=(80, 150))[0], **place)
    single, mosaic = (run_json(*CLASSIFY, "-o", name)["classes"] for name in ("a.tif", "b.vrt"))
    hectares = [item["area_ha"] for item in single]
    assert [item["area_ha"] for item in mosaic] == pytest.approx(hectares, rel=1e-12)


def test_a_mosaic_can_be_moved_drawn_and_assessed():
    Path("first").mkdir()
    run(*CLASSIFY, "-o", "first/a&b.vrt", "--quicklook", "map.png")
    run(*CLASSIFY, "-o", "map.tif")
    Path("first").rename("second")
    ours, theirs = (
        run_json("accuracy", m, "-l", "labels.tif") for m in ("second/a&b.vrt", "map.tif")
    )
    assert ours["matrix"] == theirs["matrix"]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_the_folder_of_parts_is_replaced_only_on_request():
    Path("map.parts").mkdir()
    Path("map.parts/old.tif").write_text("mine")
    assert "map.parts already exists" in refusal(*CLASSIFY, "-o", "map.vrt")
    assert Path("map.parts/old.tif").exists()
    run(*CLASSIFY, "-o", "map.vrt", "--overwrite")
    assert not Path("map.parts/old.tif").exists()


def test_an_input_among_the_parts_is_never_replaced():
    Path("map.parts").mkdir()
    Path("image.tif").rename("map.parts/image.tif")
    words = "classify map.parts/image.tif --model model.rsc -o map.vrt --overwrite"
    assert "holds an input" in refusal(*words.split())


def test_other_rasters_must_be_mosaics_too():
    assert "must end in .vrt" in refusal(*CLASSIFY, "-o", "map.vrt", "--confidence", "sure.tif")


def test_a_mosaic_of_nothing_is_refused_and_leaves_nothing():
    write_raster("mask.tif", np.zeros((80, 150), "uint8"))
    assert "no pixel that is valid" in refusal(*CLASSIFY, "-o", "map.vrt", "--mask", "mask.tif")
    assert not list(Path().glob("*map*"))
