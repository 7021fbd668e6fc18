"""No output replaces an input, and a set of outputs arrives whole or not at all."""

import os
import stat
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pyogrio.raw
import pytest
import rasterio.shutil
import shapely
from image_files import train
from support import refusal, run, synthetic_scene, write_raster

import rsclass
from rsclass.errors import OutputError
from rsclass.staging import Staging

IMAGE, TRUTH = synthetic_scene()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/a & b.x").write_text("precious")


def contents():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_vrt(path, source, tag="SourceFilename", relative=1):
    inner = f'<{tag} relativeToVRT="{relative}">{escape(source)}</{tag}>'
    Path(path).write_text(f"<VRTDataset>{inner}</VRTDataset>", encoding="utf-8")


WRAPPINGS = [
    "{}",
    "/vsizip/{}/scene.tif",
    "/vsizip/{{{}}}/in/scene.tif",
    "/vsitar//vsigzip/{}/scene.tif",
    "/vsitar/vsigzip/{}/scene.tif",
    "/vsigzip/{}",
    "/vsisubfile/10_900,{}",
    "zip://{}!scene.tif",
    "zip+file://{}!/scene.tif",
    "file://{}",
    "vrt://{}?bands=1",
    'NETCDF:"{}":red',
    "netcdf:{}:red",
    'HDF5:"{}"://grid/red',
    "GTIFF_DIR:2:{}",
    "{}|layername=training",
    "SENTINEL2_L2A:/vsizip/{}/S2.SAFE/MTD_MSIL2A.xml:10m:EPSG_32633",
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_an_input_is_found_in_any_of_gdal_s_names(wrapping):
    precious = Path("data/a & b.x")
    write_vrt("data/inner.vrt", wrapping.format(precious.name))
    write_vrt("outer.vrt", "data/inner.vrt", "SourceDataset", relative=0)
    for name in (wrapping.format(precious), wrapping.format(precious.absolute()), "outer.vrt"):
        with pytest.raises(OutputError, match="is an input"):
            Staging([precious], inputs=[name], overwrite=True)


@pytest.mark.parametrize(
    "name", ["/vsizip/data/a & b.x/map.tif", "https://example.org/map.tif", "data/loop.vrt"]
)
def test_a_namesake_elsewhere_is_no_input(name):
    write_vrt("data/loop.vrt", "../data/loop.vrt")
    Path("map.tif").write_text("old")
    with Staging(["map.tif"], inputs=[name], overwrite=True) as staging:
        staging.path("map.tif").write_text("new")
    assert Path("map.tif").read_text() == "new"


@pytest.mark.linux
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_found_through_a_link(link):
    link("data/a & b.x", "link.x")
    write_vrt("data/inner.vrt", "a & b.x")
    os.symlink("data/inner.vrt", "link.vrt")  # noqa: PTH211
    for output, name in [("link.x", "link.vrt"), ("data/a & b.x", "link.x")]:
        with pytest.raises(OutputError, match="is an input"):
            Staging([output], inputs=[name], overwrite=True)


@pytest.mark.parametrize(
    ("index", "name"),
    [("a.gti.gpkg", "data/a.gti.gpkg"), ("a.shp", "GTI:data/a.shp"), ("a.gpkg", "a.gti")],
)
def test_a_tile_of_a_tile_index_is_not_replaced(index, name):
    with rasterio.open(write_raster("data/tile.tif", IMAGE)) as tile:
        outline, crs = shapely.to_wkb([shapely.box(*tile.bounds)]), tile.crs.to_wkt()
    tiles = [np.array(["tile.tif" if "gti" in index else "data/tile.tif"], object)]
    pyogrio.raw.write(
        f"data/{index}", outline, tiles, ["location"], geometry_type="Polygon", crs=crs
    )
    inner = f"<IndexDataset>data/{index}</IndexDataset>"
    Path("a.gti").write_text(f"<GDALTileIndexDataset>{inner}</GDALTileIndexDataset>")
    for _ in range(2):
        run("cluster", name, "-k", 2, "-o", "map.tif", "--overwrite")
    assert "is an input" in refusal("cluster", name, "-o", "data/tile.tif", "--overwrite")


def test_a_scene_under_two_vrts_is_not_replaced_by_its_map():
    model = train(Path(), write_raster("scene.tif", IMAGE), TRUTH)
    rasterio.shutil.copy("scene.tif", "inner.vrt", driver="VRT")
    Path("outer.vrt").write_text(Path("inner.vrt").read_text().replace("scene.tif", "inner.vrt"))
    before = contents()
    words = "classify", "outer.vrt", "--model", model, "-o", "scene.tif", "--overwrite"
    assert "is an input" in refusal(*words)
    assert contents() == before


def test_a_folder_that_holds_an_input_is_not_replaced():
    before = contents()
    with (
        pytest.raises(OutputError, match="holds an input"),
        Staging(["map.vrt"], inputs=["/vsizip/data/a & b.x/c.tif"], overwrite=True) as staging,
    ):
        staging.path("map.vrt").touch()
        staging.path("map.vrt").with_name("data").mkdir()
    assert contents() == before


def publish(text, *names):
    with Staging(["map.tif", "scores.tif"], overwrite=True) as staging:
        for name in names:
            staging.path("map.tif").with_name(name).write_text(text)
        staging.path("scores.tif").write_text(text)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("renames", range(1, 8))
def test_a_failure_after_any_rename_leaves_all_old_or_all_new(monkeypatch, failure, renames):
    publish("old", "map.tif", "map.qml", "map.tif.ovr")
    before, replace, made = contents(), Path.replace, []

    def failing(source, target):
        replace(source, target)
        made.extend({target} - {source})
        if len(made) == renames:
            monkeypatch.setattr(Path, "replace", replace)
            raise failure

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((KeyboardInterrupt, OutputError)):
        publish("new", "map.tif", "map.qml", "map.tif.aux.xml")
    new = dict.fromkeys(["map.tif", "map.qml", "map.tif.aux.xml", "scores.tif"], b"new")
    assert contents() == (new | {"data/a & b.x": b"precious"} if renames == 7 else before)


def test_an_old_geopackage_s_journal_goes_with_it():
    for name in ("points.gpkg", "points.gpkg-wal", "points.gpkg-shm"):
        Path(name).write_text("old")
    with Staging(["points.gpkg"], overwrite=True) as staging:
        staging.path("points.gpkg").write_text("new")
    assert [path.name for path in Path().glob("points*")] == ["points.gpkg"]


@pytest.mark.linux
def test_staging_folders_are_as_open_as_any_other():
    """On Windows, a file keeps the permissions of the folder that it was made in."""
    with Staging(["map.tif"], overwrite=False) as staging:
        folders = staging.path("map.tif").parents
        assert len({stat.S_IMODE(Path(p).stat().st_mode) for p in (*folders[:2], "data")}) == 1


def test_a_cog_in_a_crs_that_needs_a_sidecar_leaves_no_stray_file():
    image = write_raster("data/scene.tif", IMAGE, crs="+proj=eqearth +lon_0=11 +datum=WGS84")
    run("cluster", image, "-k", 2, "--cog", "-o", "map.tif")
    assert {path.name for path in Path().glob("map*")} == {"map.tif", "map.tif.aux.xml", "map.qml"}
    with rasterio.open("map.tif") as made, rasterio.open(image) as scene:
        assert made.crs == scene.crs


def test_python_too_refuses_another_format_s_ending():
    classes = write_raster("data/map.tif", np.uint8(TRUTH))
    before = contents()
    with pytest.raises(OutputError, match="would be PNG"):
        rsclass.cluster(classes, "map.tif", k=2, quicklook="map.jpg")
    with pytest.raises(OutputError, match="would be HTML"):
        rsclass.accuracy(classes, classes, report="report.pdf")
    assert contents() == before
