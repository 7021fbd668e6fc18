"""Labels that are polygons or points."""

import logging
import pickle
import shutil
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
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

from rsclass import limits
from rsclass.errors import LabelError, LimitError, OptionError, RsclassError

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

EXPECTED = np.full((40, 50), -1)
EXPECTED[2:6, 3:9], EXPECTED[20:30, 30:33], EXPECTED[35:37, 1:4] = 7, 300, 7
COLUMNS = {"id": [7, 300, 7], "class": ["água", "forest", "água"]}


def polygons(crs=UTM):
    return [box(3, 2, 9, 6, crs), box(30, 20, 33, 30, crs), box(1, 35, 4, 37, crs)]


def zipped(folder, inner):
    write_vector(folder / "a.shp", polygons(), COLUMNS)
    with zipfile.ZipFile(folder / "labels.zip", "w") as archive:
        for part in folder.glob("a.*"):
            archive.write(part, inner + part.name)
        archive.writestr("__MACOSX/._a.shp", "")
    return folder / "labels.zip"


def as_csv(folder, header, rows):
    (folder / "a.csv").write_text("\n".join([header, *rows]), "utf-8")
    return folder / "a.csv"


def csv_points(folder, header, crs):
    ids = EXPECTED[EXPECTED > 0]
    points = [point(column, row, crs) for row, column in np.argwhere(EXPECTED > 0)]
    names = dict(zip(*COLUMNS.values(), strict=True))
    rows = [f"{p.x},{p.y},{i},{names[i]}" for p, i in zip(points, ids, strict=True)]
    return as_csv(folder, header, rows)


def csv_wkt(folder):
    rows = zip(polygons(), *COLUMNS.values(), strict=True)
    return as_csv(folder, "WKT,id,class", [f'"{g}",{i},{name}' for g, i, name in rows])


def spreadsheet(folder):
    path = csv_points(folder, "X,Y,ID,Class", UTM)
    text = path.read_text("utf-8").replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n")
    path.write_bytes(f"\ufeffField trip;;;\r\n{text}".encode())
    return path


def csv_with_prj(folder):
    write_vector(folder / "a.shp", polygons("EPSG:3035"), crs="EPSG:3035")
    return csv_points(folder, "x,y,id,class", "EPSG:3035")


PROPERTIES = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
FORMATS = {
    "shapefile": lambda d: write_vector(d / "a.shp", polygons(), COLUMNS),
    "zip": lambda d: zipped(d, ""),
    "zip of a folder": lambda d: zipped(d, "my labels/"),
    "vsizip": lambda d: f"/vsizip/{zipped(d, '')}/a.shp",
    "geopackage": lambda d: write_vector(d / "my labéls [1].gpkg", polygons(), COLUMNS),
    "geojson": lambda d: write_geojson(d / "a.geojson", polygons("EPSG:4326"), PROPERTIES),
    "geojson in metres": lambda d: write_geojson(d / "a.geojson", polygons(), PROPERTIES),
    "kml": lambda d: write_vector(d / "a.kml", polygons(), COLUMNS),
    "other crs": lambda d: write_vector(d / "a.shp", polygons("EPSG:3035"), COLUMNS, "EPSG:3035"),
    "no crs": lambda d: write_vector(d / "a.shp", polygons(), COLUMNS, None),
    "no crs in a geopackage": lambda d: write_vector(d / "a.gpkg", polygons(), COLUMNS, None),
    "csv wkt": csv_wkt,
    "csv x y": lambda d: csv_points(d, "X,Y,id,class", UTM),
    "csv x y in degrees": lambda d: csv_points(d, "X,Y,id,class", "EPSG:4326"),
    "csv lon lat": lambda d: csv_points(d, "Lon,Lat,id,class", "EPSG:4326"),
    "csv with prj": csv_with_prj,
    "csv from a spreadsheet": spreadsheet,
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_labels(tmp_path, form):
    labels = pickle.loads(pickle.dumps(labels_of(FORMATS[form](tmp_path))))
    assert classes_of(labels) == {7: "água", 300: "forest"}
    assert labels.legend.ids_given
    assert (burnt(labels) == EXPECTED).all()


def test_kml_from_google_earth_is_named_by_its_placemarks(tmp_path):
    marks = "".join(
        f"<Placemark><name>{name}</name><Point><coordinates>{p.x},{p.y},0</coordinates></Point>"
        "</Placemark>"
        for name, p in [("water", point(1, 2, "EPSG:4326")), ("crop", point(3, 4, "EPSG:4326"))]
    )
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{marks}</Document></kml>'
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    labels = labels_of(tmp_path / "a.kmz")
    assert (labels.kind, classes_of(labels)) == ("points", {1: "crop", 2: "water"})
    assert burnt(labels)[2, 1] == 2


@pytest.mark.parametrize(("crs", "name"), [("EPSG:32634", "EPSG:32634"), (None, "no CRS")])
def test_no_overlap_shows_both_extents(tmp_path, crs, name):
    path = write_vector(
        tmp_path / "a.shp", [shapely.box(1000, 2000, 3000, 4000)], {"class": [1]}, crs
    )
    theirs, ours = f"x 1000 to 3000, y 2000 to 4000 in {name}", "x 500000 to 501500.*EPSG:32633"
    with pytest.raises(LabelError, match=f"{theirs}.*{ours}"):
        labels_of(path)


@pytest.fixture
def with_columns(tmp_path):
    def with_columns(columns, **options):
        count = len(next(iter(columns.values())))
        return labels_of(write_vector(tmp_path / "a.gpkg", boxes(count), columns), **options)

    return with_columns


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"id": [1, 2, 3], "kind": ["b", "a", "b"]}, {1: "a", 2: "b"}),
        ({"id": [1, 2, 3], "kind": [5, 9, 5]}, {5: "5", 9: "9"}),
        ({"id": [1, 2], "class": [5, 9]}, {5: "5", 9: "9"}),
        ({"OBJECTID": [1, 2], "Class": ["b", "a"]}, {1: "a", 2: "b"}),
        ({"id": [9, 5], "class": ["a", "b"]}, {5: "b", 9: "a"}),
        ({"site": ["plot 1", "plot 2", "plot 3"], "kind": ["a", "a", "b"]}, {1: "a", 2: "b"}),
        ({"year": [2020] * 3, "size": [0.5, 0.5, 2], "kind": list("aab")}, {1: "a", 2: "b"}),
        ({"class": [0.0, 1000.0, 0.0], "b1": [7, 7, 8]}, {0: "0", 1000: "1000"}),
        ({"class": ["10", "2", "-3.0"]}, {-3: "-3", 2: "2", 10: "10"}),
        ({"map": [1, 2, 2], "stratum": list("abb"), "Reference": [4, 5, 5]}, {4: "4", 5: "5"}),
    ],
)
def test_the_class_column_is_found(with_columns, columns, expected):
    assert classes_of(with_columns(columns)) == expected


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"use": list("aab"), "soil": list("xyy")}, {}, r"use \(a, b\), soil \(x, y\).*--field"),
        ({"id": [1, 1, 2], "class": list("abb")}, {}, "disagree: 1 is both 'a' and 'b'"),
        ({"id": [1, 2, 3]}, {}, "No column.*--field"),
        ({"class": [1, 2]}, {"field": "clas"}, "Did you mean 'class'"),
        ({"class": [1.5, 2]}, {}, "not whole"),
        ({"class": [2**40, 2]}, {}, "beyond"),
        ({"map": [1, 1], "reference": [np.nan, np.nan]}, {}, "'reference'.*is empty"),
        ({"n": [1, 1], "t": list("ab")}, {"field": "n", "name_field": "t"}, "several names"),
    ],
)
def test_doubtful_columns_are_refused(with_columns, columns, options, message):
    with pytest.raises(LabelError, match=message):
        with_columns(columns, **options)


@pytest.mark.parametrize("field", ["lc_id", "LC_NAME"])
def test_either_of_a_pair_brings_the_other(with_columns, field):
    columns = {"LC_ID": [8, 3, 8], "lc_name": list("aba"), "owner": list("xxy")}
    assert classes_of(with_columns(columns, field=field)) == {3: "b", 8: "a"}


def test_remarks_are_not_names(with_columns):
    columns = {"class": [1, 1, 2, 2], "remark": ["check", None, "cloudy", None]}
    assert classes_of(with_columns(columns, field="class")) == {1: "1", 2: "2"}


def test_name_field_and_colours(with_columns, caplog):
    columns = {"n": [1, 2, 3], "t": list("aab"), "Color": ["#FF0000", "00ff00", "reddish"]}
    labels = with_columns(columns, field="n", name_field="t")
    assert labels.legend.names == ["a", "a", "b"]
    assert [item.colour for item in labels.legend][:2] == ["#ff0000", "#00ff00"]
    assert "reddish" in caplog.text


def test_spellings_are_one_class_and_nulls_are_counted(with_columns, caplog):
    names = ["FOREST", "Forest", "forest ", "Forest", "Pâturage", "Pa\u0302turage", None, " "]
    labels = with_columns({"class": names})
    assert classes_of(labels) == {1: "Forest", 2: "Pâturage"}
    assert not labels.legend.ids_given
    assert burnt(labels)[0, :16:2].tolist() == [1, 1, 1, 1, 2, 2, -1, -1]
    assert "Skipped 2 of 8" in caplog.text


def test_names_that_look_like_slips_are_pointed_out(with_columns, caplog):
    assert len(with_columns({"class": ["bare soil", "bare_soil", "3"]}).legend) == 3
    assert "'bare soil' and 'bare_soil'" in caplog.text
    assert "mixes numbers with text" in caplog.text


def test_too_many_classes(with_columns, monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 2)
    with pytest.raises(LimitError, match="3 classes in the column 'class'"):
        with_columns({"class": [1, 2, 3]})


def test_layers(tmp_path):
    path = tmp_path / "a.gpkg"
    write_vector(path, [box(0, 0, 2, 2)], {"class": [5]}, layer="water")
    write_vector(path, [box(4, 0, 6, 2)], {"class": [6]}, layer="crop")
    with pytest.raises(LabelError, match=r"water, crop.*--layer.*--layers-as-classes"):
        labels_of(path)
    assert labels_of(path, layer="CROP").legend.ids == [6]
    assert labels_of(f"{path}|layername=water").legend.ids == [5]
    labels = labels_of(path, layers_as_classes=True)
    assert classes_of(labels) == {1: "crop", 2: "water"}
    assert burnt(labels)[0, [0, 4]].tolist() == [2, 1]
    assert labels.group_name(1) == f"feature 1 of layer crop of {path}"
    with pytest.raises(OptionError):
        labels_of(path, layers_as_classes=True, field="class")


def test_one_file_per_class(tmp_path):
    paths = [
        write_vector(tmp_path / "water.shp", [box(0, 0, 2, 2)], {"id": [1]}),
        write_vector(
            tmp_path / "crop.gpkg",
            [point(4, 0, "EPSG:4326")],
            {"ID": [2]},
            "EPSG:4326",
            layer="new",
        ),
    ]
    labels = labels_of(paths, layers_as_classes=True)
    assert classes_of(labels) == {1: "crop", 2: "water"}
    assert burnt(labels)[0, [0, 4]].tolist() == [2, 1]
    assert burnt(labels_of(paths, field="id"))[0, [0, 4]].tolist() == [1, 2]
    with pytest.raises(LabelError, match="--layers-as-classes"):
        labels_of(paths)


def test_a_file_without_the_column_is_refused(tmp_path):
    paths = [
        write_vector(tmp_path / "a.shp", [box(0, 0, 2, 2)], {"class": [1]}),
        write_vector(tmp_path / "b.shp", [box(4, 0, 6, 2)], {"klasse": [2]}),
    ]
    with pytest.raises(LabelError, match=r"b\.shp has no column 'class'"):
        labels_of(paths, field="class")


@pytest.mark.parametrize(
    ("wkt", "pixels"),
    [
        ("POLYGON ((0 0, 6 0, 6 6, 0 6, 0 0), (2 2, 4 2, 4 4, 2 4, 2 2))", 32),
        ("MULTIPOLYGON (((0 0, 2 0, 2 2, 0 2, 0 0)), ((5 5, 6 5, 6 6, 5 6, 5 5)))", 5),
        ("MULTIPOLYGON (((0 0, 2 0, 2 2, 0 2, 0 0)), ((1 1, 3 1, 3 3, 1 3, 1 1)))", 7),
        ("POLYGON ((0 0, 4 2, 4 0, 0 2, 0 0))", 4),
        ("POLYGON ((-5 -5, 2 -5, 2 2, -5 2, -5 -5))", 4),
        ("POLYGON ((0.6 0, 0.9 0, 0.9 9, 0.6 9, 0.6 0))", 0),
        ("GEOMETRYCOLLECTION (MULTIPOINT (1.5 1.5, 2.5 2.5), LINESTRING (0 0, 9 9))", 2),
    ],
)
def test_awkward_geometries(tmp_path, wkt, pixels):
    geometry = shapely.force_3d(on_map(wkt), 100)
    labels = labels_of(write_vector(tmp_path / "a.gpkg", [geometry, None], {"class": [1, 1]}))
    assert np.count_nonzero(burnt(labels) == 1) == pixels


def test_an_unclosed_ring_is_closed(tmp_path):
    ring = shapely.get_coordinates(box(0, 0, 3, 3))[:-1].tolist()
    geometry = {"type": "Polygon", "coordinates": [ring]}
    labels = labels_of(write_geojson(tmp_path / "a.geojson", [geometry], [{"class": 1}]))
    assert np.count_nonzero(burnt(labels) == 1) == 9


def test_overlaps_of_two_classes_are_left_out(tmp_path):
    shapes = [box(0, 0, 4, 4), box(2, 0, 6, 4), box(5, 0, 8, 4)]
    labels = labels_of(write_vector(tmp_path / "a.gpkg", shapes, {"class": [1, 1, 2]}))
    found = labels.within(GRID.window)
    assert burnt(labels)[0, :8].tolist() == [1, 1, 1, 1, 1, -1, 2, 2]
    assert found.contested == 4
    assert np.bincount(found.groups).tolist() == [16, 4, 8]


def test_attributes_and_fingerprint(tmp_path):
    columns = {"reference": [1, np.nan, 2], "weight": [0.5, 1.5, 2.5]}
    points = [point(1, 1), point(2, 2), point(1, 1)]
    path = write_vector(tmp_path / "a.gpkg", points, columns)
    labels = labels_of(path)
    assert labels.attributes["weight"][labels.within(GRID.window).groups].tolist() == [0.5, 2.5]
    assert labels_of(shutil.copy(path, tmp_path / "b.gpkg")).fingerprint == labels.fingerprint
    other = write_vector(tmp_path / "c.gpkg", [point(5, 5), *points[1:]], columns)
    assert labels_of(other).fingerprint != labels.fingerprint


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "across,down,class\n1,2,a\n", "no geometry.*across, down"),
        ("a.csv", "x,y,class\n", "no features"),
        ("a.csv", "x,y,class\n500010,4999990,a\n5000l0,4999990,a\n", "line 3: '5000l0'"),
        ("a.csv", 'wkt,class\n"POLYGON ((1 2, 3",a\n', "line 2: 'POLYGON"),
        ("a.csv", 'wkt,class\n"LINESTRING (500010 4999990, 500090 4999900)",a\n', "holds lines"),
        ("a.geojson", '{"type": "FeatureCollection", "features": []}', "no features"),
        ("a.geojson", "{", "cannot be read as points or polygons"),
        ("a.zip", "text", "cannot be read as points or polygons"),
        ("a.tif", "text", "in no format that holds labels"),
        ("a.shp", None, "does not exist"),
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(LabelError, match=f"{name}.*{message}"):
        labels_of(tmp_path / name)


def test_a_geopackage_with_a_picture_in_it_gives_its_features(tmp_path):
    path = write_raster(tmp_path / "a.gpkg", np.ones((40, 50), np.uint8), driver="GPKG")
    write_vector(path, polygons(), COLUMNS, layer="labels")
    assert (burnt(labels_of(path)) == EXPECTED).all()


numbers = st.sampled_from(
    [500_010, 500_400, 4_999_990, 4_999_000, 15.001, 45.15, 0, 91, 1e11, 1e300]
)
nested = st.recursive(st.lists(numbers, max_size=3), lambda inner: st.lists(inner, max_size=4))
kinds = st.sampled_from(["Point", "MultiPoint", "LineString", "Polygon", "MultiPolygon"])
values = st.sampled_from(
    [None, 1, 2.0, 2.5, -1, 10**20, True, "", "a", "1", "²", "2020-01-01", [1], {}]
)
features = st.tuples(
    st.none()
    | st.fixed_dictionaries({"type": kinds, "coordinates": nested})
    | st.just(point(1, 1)),
    st.dictionaries(st.sampled_from(["id", "class", "CLASS", "name", "colour", ""]), values),
)


def assert_sound(path):
    logging.disable(logging.WARNING)
    try:
        with suppress(RsclassError):
            labels = labels_of(path)
            assert set(np.unique(burnt(labels))) <= {-1, *labels.legend.ids}
    finally:
        logging.disable(logging.NOTSET)


@given(st.lists(features, min_size=1, max_size=4))
def test_any_geojson_gives_labels_or_a_clear_error(tmp_path_factory, found):
    path = tmp_path_factory.getbasetemp() / "any.geojson"
    assert_sound(write_geojson(path, *zip(*found, strict=True)))


cells = st.sampled_from(
    [
        *"|1|a|NA|500010|4999990|15,001|45.15|1e400".split("|"),
        *"POINT EMPTY|POINT (nan 1)|POINT (1e11 -1e11)".split("|"),
        "POINT (500010 4999990)",
        "POLYGON ((500010 4999990, 500900 4999990, 500010 4999000))",
        "POLYGON ((0 0, 1e11 0, 0 1e11, 0 0), EMPTY)",
        "CIRCULARSTRING (0 0, 1 1, 2 0)",
    ]
)


@given(
    st.sampled_from(["x;y;class", "lon;lat;id", "wkt;id;class", "wkt;class;class", "x;y;"]),
    st.lists(st.tuples(cells, cells, cells).map(";".join), max_size=3),
)
def test_any_csv_gives_labels_or_a_clear_error(tmp_path_factory, header, rows):
    assert_sound(as_csv(tmp_path_factory.getbasetemp(), header, rows))
