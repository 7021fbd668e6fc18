"""Labels as other programs save them."""

import json
import zipfile

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from label_files import (
    GRID,
    UTM,
    box,
    boxes,
    burnt,
    classes_of,
    labels_of,
    on_map,
    point,
    write_geojson,
    write_raster,
    write_vector,
)
from rasterio.crs import CRS

from rsclass.errors import LabelError
from rsclass.grid import Grid
from rsclass.labels.sample_table import read_sample_table

NAMES = ["água", "林地", "água", "林地"]
DEGREES = [point(2 * i, 0, "EPSG:4326") for i in range(4)]


def first_row(labels):
    return burnt(labels)[0, :8:2].tolist()


def text_file(path, *lines):
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def sheet(path, rows, **options):
    columns = [np.array(column, object) for column in zip(*rows[1:], strict=True)]
    pyogrio.raw.write(str(path), None, columns, rows[0], **options)
    return path


@pytest.mark.parametrize(
    "columns",
    [
        {"CLASS_NAME": NAMES, "CLASS_ID": list("4747"), "CLASS_CLRS": ["1,2,250", "0,99,0"] * 2},
        {"Classcode": list("1212"), "Classname": NAMES, "Classvalue": [4, 7] * 2}
        | {"RED": [1, 0] * 2, "GREEN": [2, 99] * 2, "BLUE": [250, 0] * 2, "Count": [4, 4, 3, 3]},
    ],
    ids=["ENVI", "ArcGIS"],
)
def test_training_shapefiles_bring_names_and_colours(tmp_path, columns):
    labels = labels_of(write_vector(tmp_path / "a.shp", boxes(4), columns))
    assert [(c.id, c.name, c.colour) for c in labels.legend] == [
        (4, "água", "#0102fa"),
        (7, "林地", "#006300"),
    ]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"class": list("baba"), "Reference": ["Lee 2020", "survey"] * 2}, [2, 1, 2, 1]),
        ({"class": list("aaab"), "reference": list("baba")}, [2, 1, 2, 1]),
        ({"Id": [0] * 4, "gridcode": [3, 5, 6, 9]}, [3, 5, 6, 9]),
        ({"Id": [0] * 4, "Wert": [3, 5, 6, 9]}, [3, 5, 6, 9]),
        ({"code": ["1", "01", "1", "2"]}, [2, 1, 2, 3]),
        ({"code": ["01", "02", "01", "10"]}, [1, 2, 1, 10]),
        ({"from": ["2011-09-01", "2012-09-01"] * 2, "kind": list("aabb")}, [1, 1, 2, 2]),
    ],
)
def test_the_class_is_told_from_columns_beside_it(tmp_path, columns, expected):
    assert first_row(labels_of(write_vector(tmp_path / "a.gpkg", boxes(4), columns))) == expected


def test_a_reference_of_names_beside_numbers_is_doubtful(tmp_path):
    columns = {"class": [1, 1, 2, 2], "Reference": list("abba")}
    with pytest.raises(LabelError, match="Several columns"):
        labels_of(write_vector(tmp_path / "a.gpkg", boxes(4), columns))


def test_a_style_beside_the_features_chooses_and_describes_the_class(tmp_path):
    write_vector(tmp_path / "a.gpkg", boxes(4), {"level_1": [1, 1, 1, 2], "level_2": [4, 7] * 2})
    text_file(
        tmp_path / "a.qml",
        "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>",
        '<qgis><renderer-v2 type="categorizedSymbol" attr="level_2"><categories>',
        '<category value="4" label="roof" symbol="0"/><category value="7" label="7" symbol="1"/>',
        '<category value="" label="" symbol="2"/></categories><symbols>',
        '<symbol name="0"><layer><Option name="color" value="230,0,0,255,rgb:0.9,0,0,1"/></layer>',
        '</symbol><symbol name="1"><layer><prop k="color" v="0,1,2,255"/></layer></symbol>',
        "</symbols></renderer-v2></qgis>",
    )
    found = [(c.id, c.name, c.colour) for c in labels_of(tmp_path / "a.gpkg").legend]
    assert found == [(4, "roof", "#e60000"), (7, "7", "#000102")]


@pytest.mark.parametrize("ending", ["scp", "scpx"])
def test_scp_training_input_is_read_by_macroclass(tmp_path, ending):
    columns = {"MC_ID": [4, 7] * 2, "MC_name": NAMES, "C_ID": [1, 2, 3, 3], "C_name": list("abcc")}
    if ending == "scpx":
        columns = {"roi_id": list("wxyz"), "class_id": [1, 2, 3, 3], "macroclass_id": [4, 7] * 2}
    with zipfile.ZipFile(tmp_path / f"a.{ending}", "w") as archive:
        archive.write(write_vector(tmp_path / "b.gpkg", boxes(4), columns), "tmp/geometry.gpkg")
        archive.writestr(
            "macroclasses.xml",
            '<macroclasses><macroclass id="4" name="água" color="#0000ff"/>'
            '<macroclass id="7" name="林地" color="#00ff00"/></macroclasses>',
        )
    assert classes_of(labels_of(tmp_path / f"a.{ending}")) == {4: "água", 7: "林地"}


def envi_regions(path, other):
    def ring(geometry):
        numbers = " ".join(map(str, shapely.get_coordinates(geometry).ravel()))
        return f"<Coordinates>{numbers}</Coordinates>"

    system = f"<CoordSysStr>{CRS.from_string(UTM).to_wkt(version='WKT1_ESRI')}</CoordSysStr>"
    return text_file(
        path,
        '<?xml version="1.0" encoding="UTF-8"?>\n<RegionsOfInterest version="1.1">',
        f'<Region name="água" color="1,2,250"><GeometryDef>{system}<Polygon>',
        f"<Exterior><LinearRing>{ring(box(0, 0, 3, 3))}</LinearRing></Exterior>",
        f"<Interior><LinearRing>{ring(box(1, 1, 2, 2))}</LinearRing></Interior>",
        '</Polygon></GeometryDef></Region><Region name="林地" color="0,99,0">',
        other.format(system=system, at=ring(point(6, 0))),
        "</Region></RegionsOfInterest>",
    )


def test_envi_regions(tmp_path):
    points = "<GeometryDef>{system}<Point>{at}</Point></GeometryDef>"
    labels = labels_of(envi_regions(tmp_path / "a.xml", points))
    assert [(c.name, c.colour) for c in labels.legend] == [("água", "#0102fa"), ("林地", "#006300")]
    assert np.bincount(burnt(labels).ravel() + 1)[2:].tolist() == [8, 1]
    with pytest.raises(LabelError, match=r"'林地'.*PixelDef.*shapefile"):
        labels_of(envi_regions(tmp_path / "b.xml", "<PixelDef>{at}</PixelDef>"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("system:index,B2,kind,random,.geo", '{n}_0,7,{k},0.{n}1,"{json}"'),
        ("ID,YCOORD,XCOORD,GEOMETRY,kind", "{n},{y},{x},points,{k}"),
        ("kind,Latitude (deg),Longitude (deg)", "{k},{y},{x}"),
        ("plotid,center_lon,center_lat,email,kind", "{n},{x},{y},{k}@example.org,{k}"),
        (
            "id,location_srs,location_x,location_y,operator,actively_saved_on_day,plot_file,kind",
            "{n},EPSG:4326,{x},{y},{k}x,{k},a.ced,{k}",
        ),
    ],
    ids=["Earth Engine", "Open Foris", "units", "Collect Earth Online", "Collect Earth"],
)
def test_tables_of_places(tmp_path, header, row):
    rows = (
        row.format(n=n, k=4 + n % 2, x=p.x, y=p.y, json=shapely.to_geojson(p).replace('"', '""'))
        for n, p in enumerate(DEGREES)
    )
    assert first_row(labels_of(text_file(tmp_path / "a.csv", header, *rows))) == [4, 5, 4, 5]


@pytest.mark.parametrize("ending", ["xlsx", "ods"])
def test_a_workbook(tmp_path, ending):
    rows = [[repr(p.x), repr(p.y), name] for p, name in zip(DEGREES, NAMES, strict=True)]
    path = sheet(tmp_path / f"a.{ending}", [["Trip", "B", "C"], *rows], layer="old")
    sheet(path, [["lon", "lat", "class"], *rows], layer="new", append=True)
    sheet(path, [["Read me"], ["Points from June"]], layer="notes", append=True)
    with pytest.raises(LabelError, match=r"old, new\..*--layer"):
        labels_of(path)
    labels = labels_of(path, layer="new")
    assert (labels.legend.names, first_row(labels)) == (NAMES[:2], [1, 2, 1, 2])


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xls", r"\.xlsx"), ("a.xlsx", "damaged"), ("a.roi", "GeoPackage, a shapefile")],
)
def test_what_cannot_be_read_says_what_to_give(tmp_path, name, message):
    with pytest.raises(LabelError, match=message):
        labels_of(text_file(tmp_path / name, "something else"))


@pytest.mark.parametrize("name", ["!a.gpkg", "a;b.gpkg", "x!y/a.shp", "a;1.geojson"])
def test_that_very_file_is_read(tmp_path, name):
    write_vector(tmp_path / "a.gpkg", boxes(1), {"class": [9]})
    (tmp_path / "in").mkdir()
    write_vector(tmp_path / "in" / f"a.{name.rpartition('.')[2]}", boxes(2), {"class": [1, 2]})
    source = "in" if "/" in name else next((tmp_path / "in").iterdir())
    (tmp_path / source).rename(tmp_path / name.partition("/")[0])
    assert labels_of(tmp_path / name).legend.ids == [1, 2]


def test_features_beside_an_envi_header(tmp_path):
    write_raster(tmp_path / "a.dat", np.ones((40, 50), "u1"), driver="ENVI")
    assert (
        labels_of(write_vector(tmp_path / "a.gpkg", boxes(2), {"class": [4, 5]})).kind != "raster"
    )
    assert labels_of(tmp_path / "a.dat").kind == "raster"


def test_a_shapefile_that_declares_no_encoding(tmp_path):
    path = write_vector(tmp_path / "a.shp", boxes(4), {"class": NAMES}, encoding="utf-8")
    (tmp_path / "a.cpg").unlink()
    assert labels_of(path).legend.names == NAMES[:2]
    path = write_vector(tmp_path / "b.shp", boxes(1), {"class": NAMES[:1]}, encoding="cp1252")
    assert labels_of(path).legend.names == NAMES[:1]
    (tmp_path / "b.cpg").unlink()
    with pytest.raises(LabelError, match=r"\.cpg"):
        labels_of(path)


@pytest.mark.parametrize(
    "grid",
    [
        Grid(40, 50, Affine(0.001, 0, 179.9962, 0, -0.001, -16.8), CRS.from_epsg(4326)),
        Grid(40, 50, Affine(30, 0, 819_680, 0, -30, 8_140_000), CRS.from_epsg(32760)),
    ],
)
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3460"])
def test_labels_across_the_antimeridian(tmp_path, grid, crs):
    shapes = [shapely.box(0, 0, 49, 2), shapely.Point(0.5, 5.5), shapely.Point(48.5, 5.5)]
    shapes = [on_map(shape, crs, grid) for shape in shapes]
    if crs == "EPSG:4326":
        shapes = shapely.transform(shapes, lambda xy: (xy + 180) % 360 - 180)
        assert shapes[1].x > 0 > shapes[2].x
    found = burnt(
        labels_of(write_vector(tmp_path / "a.gpkg", shapes, {"c": [1, 2, 2]}, crs), grid), grid
    )
    assert (found[:2, :49] == 1).all()
    assert (found[5, [0, 48]].tolist(), np.count_nonzero(found > 0)) == ([2, 2], 100)


def test_degrees_are_not_taken_for_pixels(tmp_path):
    path = write_geojson(tmp_path / "a.geojson", DEGREES, [{"class": 1}] * 4)
    with pytest.raises(LabelError, match="longitude and latitude, but the image has no CRS"):
        labels_of(path, Grid(60, 60, Affine.identity(), None))


def test_each_idle_feature_is_given_its_cause(tmp_path):
    shapes = [box(0, 0, 4, 4), box(900, 0, 904, 4), box(5.6, 0, 5.9, 9), None, box(1, 1, 2, 2)]
    shapes += [on_map("LINESTRING (0 0, 9 9)"), box(9, 9, 12, 12), box(-9, 0, -5, 4)]
    path = write_vector(tmp_path / "a.gpkg", shapes, {"class": [1] * 8})
    sentences = labels_of(path).explain_idle(np.array([0]), np.array([6]))
    assert [sentence.replace(f" of {path}", "") for sentence in sentences] == [
        "Feature 4 has no geometry.",
        "Feature 6 is a line, which cannot label pixels.",
        "Polygons 2, 8 lie outside the image.",
        "Polygon 3 is too thin to hold a pixel's centre.",
        "Polygon 7 lies on nodata or masked pixels.",
        "Polygon 5 is overlapped by other features.",
    ]


def test_only_some_features(tmp_path):
    shapes = [box(0, 0, 4, 1), box(2, 0, 6, 1), point(6, 0)]
    labels = labels_of(write_vector(tmp_path / "a.gpkg", shapes, {"class": [1, 2, 1]}))
    assert first_row(labels) == [1, -1, 2, 1]
    assert first_row(labels.only(np.array([1]))) == [-1, 2, 2, -1]
    assert labels.only(np.array([2])).within(GRID.window).groups.tolist() == [2]


@pytest.mark.parametrize("fill", ["0,0,0", "-9999,-9999,-9999", "700,-32768,900", "65535,1,65535"])
def test_a_sample_table_leaves_out_bookkeeping_and_fill(tmp_path, fill, caplog):
    empty = json.dumps({"type": "MultiPoint", "coordinates": []}).replace('"', '""')
    spectra = ["500,400,300", "520,410,330", "900,1500,3000", fill, "910,1400,3100", fill]
    rows = (f'{n},{cells},{n // 2},0.{n},"{empty}"' for n, cells in enumerate(spectra))
    path = text_file(tmp_path / "a.csv", "system:index,B2,B3,B4,landcover,random,.geo", *rows)
    samples, bands = read_sample_table(path, cap=None, seed=0)
    assert (bands, samples.values[:, 0].tolist()) == (["B2", "B3", "B4"], [500, 520, 900, 910])
    assert "fill: line 5, 7" in caplog.text


def test_real_black_stays_in_a_sample_table(tmp_path):
    path = text_file(tmp_path / "a.csv", "r,g,b,class", "0,0,0,a", "1,0,2,a", "255,255,255,b")
    assert len(read_sample_table(path, cap=None, seed=0)[0]) == 3
