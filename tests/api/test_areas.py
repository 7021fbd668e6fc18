import csv
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.warp import transform_geom
from support import UTM, refusal, run, run_json, write_raster

import rsclass

IDS = np.random.default_rng(0).choice(np.uint8([2, 5, 9, 255]), (600, 700), p=[0.5, 0.3, 0.1, 0.1])


def on_map(geometry):
    return shapely.affinity.affine_transform(geometry, UTM["transform"].to_shapely())


def write_zones(path, geometries, crs=UTM["crs"], **columns):
    cells = [np.array(v, object if isinstance(v[0], str) else None) for v in columns.values()]
    wkb = shapely.to_wkb(geometries)
    pyogrio.raw.write(str(path), wkb, cells, list(columns), geometry_type="Unknown", crs=crs)
    return path


def counts(geometry):
    inside = geometry_mask([geometry], IDS.shape, UTM["transform"], invert=True)
    return {
        int(i): int(n) for i, n in zip(*np.unique(IDS[inside], return_counts=True), strict=True)
    }


def found(zone):
    pixels = {item["id"]: item["pixels"] for item in zone["classes"]}
    return pixels | ({255: zone["nodata"]["pixels"]} if zone["nodata"]["pixels"] else {})


@pytest.fixture
def class_map(tmp_path):
    return write_raster(tmp_path / "map.tif", IDS, nodata=255)


def test_a_workbook_keeps_names_as_text_and_areas_as_numbers(class_map, tmp_path):
    boxes = [on_map(shapely.box(0, top, 50, top + 20)) for top in (0, 30, 900)]
    zones = write_zones(tmp_path / "zones.gpkg", boxes, name=["Südwest", "=1+1", "beyond"])
    for name in ("out.csv", "out.xlsx"):
        run("areas", class_map, "--zones", zones, "--field", "name", "-o", tmp_path / name)
    with ZipFile(tmp_path / "out.xlsx") as book:
        texts = list(fromstring(book.read("xl/sharedStrings.xml")).itertext())
        sheet = fromstring(book.read("xl/worksheets/sheet1.xml"))
    assert {"Südwest", "=1+1"} <= set(texts)
    assert sheet.find(".//{*}f") is None  # no formula
    numbers = [float(c.findtext("{*}v")) for c in sheet.findall(".//{*}row")[1] if not c.get("t")]
    _, (_, commonest, _, *hectares), *_ = csv.reader((tmp_path / "out.csv").open(encoding="utf-8"))
    assert numbers == pytest.approx([float(cell) for cell in (commonest, *hectares)])


def test_the_whole_map(class_map, tmp_path):
    result = run("areas", class_map, "-o", tmp_path / "areas.csv")
    assert "mapped areas, not estimates" in result.stdout
    rows = list(csv.DictReader((tmp_path / "areas.csv").open()))
    for row, item in zip(rows, run_json("areas", class_map)["classes"], strict=True):
        assert int(row["pixels"]) == item["pixels"] == np.count_nonzero(item["id"] == IDS)
        assert float(row["area_ha"]) == pytest.approx(item["area_ha"]) == item["pixels"] * 0.09


@pytest.mark.parametrize("crs", [UTM["crs"], "EPSG:4326"])
def test_zones_that_overlap_and_cross_tiles(class_map, tmp_path, crs):
    disc = shapely.Point(480.3, 470.1).buffer(101.7)
    parts = shapely.MultiPolygon([shapely.box(3, 3, 9, 9), shapely.box(600, 20, 650, 31)])
    zones = [on_map(zone) for zone in (disc, disc - disc.buffer(-30), parts)]
    moved = [shapely.geometry.shape(transform_geom(UTM["crs"], crs, zone)) for zone in zones]
    path = write_zones(tmp_path / "zones.gpkg", moved, crs)
    document = run_json("areas", class_map, "--zones", path)
    assert [found(zone) for zone in document["zones"]] == list(map(counts, zones))
    assert [zone["commonest"]["id"] for zone in document["zones"]] == [2, 2, 2]
    assert document["classes"] == run_json("areas", class_map)["classes"]


def test_features_of_one_name_are_one_zone(class_map, tmp_path):
    boxes = [on_map(shapely.box(left, 0, left + 20, 20)) for left in (0, 10, 100)]
    path = write_zones(tmp_path / "zones.gpkg", boxes, Name=["west", "west", "east"])
    west, east = run_json("areas", class_map, "--zones", path, "--field", "name")["zones"]
    assert (west["zone"], found(west)) == ("west", counts(boxes[0] | boxes[1]))
    assert (east["zone"], found(east)) == ("east", counts(boxes[2]))


def test_zones_off_the_map_are_named(class_map, tmp_path):
    boxes = [on_map(shapely.box(left, 0, left + 20, 20)) for left in (0, 690, 900)]
    path = write_zones(tmp_path / "zones.gpkg", boxes, name=["in", "half", "out"])
    result = run("areas", class_map, "--zones", path, "--field", "name")
    assert "their areas are 0: out." in result.stderr
    assert "measured only on it: half." in result.stderr
    assert rsclass.areas(class_map, zones=path).to_json()["zones"][2]["commonest"] is None


def test_files_keep_the_zones_own_columns(class_map, tmp_path):
    boxes = [on_map(shapely.box(left, 0, left + 20, 20)) for left in (0, 900)]
    columns = {"name": ["=1+1", "b"], "FID": [0.5, 0.5], "Mapped_ha": [7, 8]}
    path = write_zones(tmp_path / "zones.shp", boxes, **columns)
    for name in ("out.csv", "out.gpkg"):
        rsclass.areas(class_map, tmp_path / name, zones=path)
    first, second = csv.DictReader((tmp_path / "out.csv").open())
    assert (first["zone"], first["name"], first["Mapped_ha"]) == ("1", "'=1+1", "7")
    assert (first["commonest_id"], second["commonest_id"]) == ("2", "")
    header, _, wkb, cells = pyogrio.raw.read(tmp_path / "out.gpkg")
    layer = dict(zip(header["fields"], cells, strict=True))
    assert shapely.equals(shapely.from_wkb(wkb), boxes).all()
    assert {name: layer[name].tolist() for name in columns} == columns
    hectares = counts(boxes[0])[5] * 0.09
    assert layer["class_5_ha"][0] == float(first["class_5_ha"]) == pytest.approx(hectares)
    assert np.isnan(layer["commonest_id"][1])


def test_in_degrees_the_commonest_class_is_the_largest_on_the_ground(tmp_path):
    ids = np.uint8([2] * 31 + [3] * 29)[:, None].repeat(4, axis=1)
    grid = {"crs": "EPSG:4326", "transform": Affine(1, 0, 0, 0, -1, 60)}
    path = write_raster(tmp_path / "map.tif", ids, **grid)
    zones = write_zones(tmp_path / "zones.gpkg", [shapely.box(0, 0, 2, 60)], grid["crs"])
    document = run_json("areas", path, "--zones", zones)
    assert document["zones"][0]["commonest"]["id"] == 3
    sphere = 6371.007e3**2 * np.radians(2) * np.sin(np.radians(60)) / 1e4
    assert document["zones"][0]["area_ha"] == pytest.approx(sphere, rel=3e-3)


def test_refusals(class_map, tmp_path):
    points = write_zones(tmp_path / "points.gpkg", [on_map(shapely.Point(3, 3))], name=["a"])
    assert "has no polygons" in refusal("areas", class_map, "--zones", points)
    assert "no column 'nam'" in refusal("areas", class_map, "--zones", points, "--field", "nam")
    assert "--zones FILE" in refusal("areas", class_map, "--field", "name")
    zones = write_zones(tmp_path / "zones.gpkg", [on_map(shapely.box(0, 0, 9, 9))])
    assert "is an input" in refusal(
        "areas", class_map, "--zones", zones, "-o", zones, "--overwrite"
    )
