"""Other programs' zones and maps come through areas and polygons as they are."""

import csv
import json

import numpy as np
import pyogrio
import pytest
import shapely
from assessed import own_map, points, strips
from support import UTM, refusal, run, run_json, write_raster

LONG_IDS = [617_700_169_958_293_503, 617_700_169_958_293_505, None]  # one and the same as floats


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("map.tif", np.uint8([[1, 1], [1, 2], [2, 2]]))
    columns = {"id64": LONG_IDS, "sown": [True, False, None], "crops": [["rye", "oat"], [], None]}
    boxes = [
        shapely.box(*UTM["transform"] @ (0, row + 1), *UTM["transform"] @ (2, row))
        for row in range(3)
    ]
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(box),
            "properties": {name: cells[row] for name, cells in columns.items()},
        }
        for row, box in enumerate(boxes)
    ]
    crs = {"type": "name", "properties": {"name": UTM["crs"]}}
    document = {"type": "FeatureCollection", "crs": crs, "features": features}
    (tmp_path / "zones.geojson").write_text(json.dumps(document))


def test_long_ids_beside_a_null_stay_apart():
    zones = run_json("areas", "map.tif", "--zones", "zones.geojson", "--field", "id64")["zones"]
    assert [(zone["zone"], zone["pixels"]) for zone in zones] == [(i, 2) for i in LONG_IDS]


def test_the_columns_of_zones_keep_their_values_and_types(tmp_path):
    for name in ("a.csv", "a.geojson", "a.gpkg"):
        run("areas", "map.tif", "--zones", "zones.geojson", "-o", name)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["id64"] for row in rows] == [str(i or "") for i in LONG_IDS]
    assert json.loads(rows[0]["crops"]) == ["rye", "oat"]
    features = json.loads((tmp_path / "a.geojson").read_text("utf-8"))["features"]
    assert [feature["properties"]["id64"] for feature in features] == LONG_IDS
    assert pyogrio.read_info("a.gpkg")["dtypes"][:2].tolist() == ["int64", "bool"]


def test_names_that_a_shapefile_cuts_are_said():
    said = run("areas", "map.tif", "--zones", "zones.geojson", "-o", "a.shp").stderr
    assert "cuts names to 10 letters, as in a.shp: commonest_id, commonest_name" in said
    assert "cuts names" not in run("polygons", "map.tif", "-o", "b.shp").stderr


@pytest.mark.parametrize("code", [-1, 99, 255, 300])
def test_unclassified_may_have_any_value(tmp_path, code):
    write_raster("theirs.tif", np.int16([[1, 2, 2], [code, 1, 1]]))
    (tmp_path / "theirs.clr").write_text(f"{code} 0 0 0 Unclassified\n")
    found = run_json("areas", "theirs.tif", "-o", "a.csv")
    assert (found["unclassified"]["id"], found["unclassified"]["pixels"]) == (code, 1)
    assert found["nodata"]["id"] != code
    run("polygons", "theirs.tif", "-o", "a.gpkg")
    assert code in pyogrio.raw.read("a.gpkg", layer="a")[3][0]


def test_zones_may_have_a_column_geom():
    strips("strips.geojson", 2, geom=["a", "b"], fid=["c", "c"])
    run("areas", "map.tif", "--zones", "strips.geojson", "-o", "a.gpkg")
    assert [cells.tolist() for cells in pyogrio.raw.read("a.gpkg")[3][:2]] == [
        ["a", "b"],
        ["c"] * 2,
    ]


def test_a_csv_is_not_written_under_a_workbook_s_name(tmp_path):
    said = run("accuracy", "map.tif", "-l", "map.tif", "--csv", "a.xlsx", status=2).stderr
    assert "a.xlsx would be CSV" in said
    assert "would be CSV" in refusal("signatures", "legend", "ccap", "-o", "a.xlsx")
    assert not (tmp_path / "a.xlsx").exists()


def test_classes_of_one_name_keep_their_own_figures_in_a_comparison(tmp_path):
    names = {1: "forest", 2: "forest"}
    own_map("a.tif", [[1, 1], [1, 2], [2, 2]], names)
    own_map("b.tif", [[1, 1], [1, 1], [2, 2]], names)
    said = run("compare", "a.tif", "b.tif", "-l", "map.tif", "--csv", "both.csv").stdout
    assert ["forest", "(2)", "1.000", "0.800"] in map(str.split, said.splitlines())
    with (tmp_path / "both.csv").open(encoding="utf-8-sig") as stream:
        _, row = csv.DictReader(stream)
    assert [float(row[f"forest ({i}): users_accuracy"]) for i in (1, 2)] == [0.75, 1]


def test_a_point_set_back_to_not_labelled_is_no_class():
    chosen = ["1", "1", "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"]
    points("points.gpkg", [(0, 0), (0, 1), (1, 0)], reference=chosen)
    found = run_json("accuracy", "map.tif", "-l", "points.gpkg")
    assert (found["samples"], found["overall_accuracy"]) == (2, 1)
