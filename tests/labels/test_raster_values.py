"""What the values of another program's raster mean: 0, fill, and the names beside it."""

import numpy as np
import pyogrio.raw
import pytest
from label_files import GRID, classes_of, labels_of, write_raster
from support import refusal, run, run_json

from rsclass.assessment.class_map import open_map_file, read_class_map, take_census
from rsclass.errors import LabelError
from rsclass.labels.joining import join_legends

STRIPS = np.repeat((np.arange(50) // 17)[None], 40, 0)  # 0, 1 and 2
COVER = np.hypot(*np.indices((40, 50))).astype(int) // 5 % 3


def framed(inside, around, margin=12):
    values = np.full((40, 50), around)
    values[margin:-margin, margin:-margin] = inside[margin:-margin, margin:-margin]
    return values


def raster(path, values, dtype="int16", **profile):
    return write_raster(path, values.astype(dtype), **profile)


@pytest.mark.parametrize(
    ("values", "nodata", "ids"),
    [
        (STRIPS // 2, None, [0, 1]),
        (framed(STRIPS % 2, 0), 255, [0, 1]),
        (STRIPS // 2 * 255, None, [0, 255]),
        (framed(STRIPS + 1, 0), None, [1, 2, 3]),
        (framed(STRIPS + 1, 0, 3), None, [1, 2, 3]),
        (framed(framed(STRIPS + 1, 0, 14), 255, 2), 255, [1, 2, 3]),
        (np.where(np.arange(50) % 17 < 3, 0, STRIPS + 1), 255, [1, 2, 3]),
        (framed(STRIPS, 255), 255, [0, 1, 2]),
        (framed(STRIPS, 255), None, [0, 1, 2]),
        (framed(STRIPS, -1), None, [0, 1, 2]),
        (STRIPS, -9999, [0, 1, 2]),
        (framed(STRIPS % 2, -1), None, [0, 1]),
        (STRIPS - 1, -9999, [-1, 0, 1]),
        (framed(STRIPS + 1, -999), 0, [1, 2, 3]),
        (np.where(STRIPS == 0, 0, COVER + 1), None, [1, 2, 3]),
        (np.where(framed(STRIPS + 1, 0), 0, COVER + 1), 255, [1, 2, 3]),
        (COVER, 255, [0, 1, 2]),
        ((STRIPS + 1) * 85, None, [85, 170, 255]),
    ],
)
def test_the_classes_of_a_label_raster(tmp_path, values, nodata, ids):
    assert labels_of(raster(tmp_path / "a.tif", values, nodata=nodata)).legend.ids == ids


@pytest.mark.parametrize(("values", "nodata"), [(STRIPS, None), (framed(STRIPS + 1, 0, 6), 255)])
def test_a_doubtful_zero_is_refused_until_it_is_stated(tmp_path, values, nodata):
    path = raster(tmp_path / "a.tif", values, nodata=nodata)
    with pytest.raises(LabelError, match="--zero class or --zero unlabelled"):
        labels_of(path)
    assert 0 in labels_of(path, zero="class").legend.ids
    assert 0 not in labels_of(path, zero="unlabelled").legend.ids
    (tmp_path / "l.csv").write_text("id,name\n1,a\n2,b\n3,c\n")
    assert 0 not in labels_of(path, legend=tmp_path / "l.csv").legend.ids


def test_scenes_must_agree_about_zero(tmp_path):
    one = labels_of(raster(tmp_path / "a.tif", framed(STRIPS * 0 + 1, 0)))
    several = labels_of(raster(tmp_path / "b.tif", framed(STRIPS + 1, 0)))
    with pytest.raises(LabelError, match="--zero"):
        join_legends([several, one])


def test_a_map_of_one_class_is_wrong_on_the_zeros_of_a_binary_reference(tmp_path):
    water = raster(tmp_path / "m.tif", STRIPS * 0 + 1)
    result = run("accuracy", water, "-l", raster(tmp_path / "a.tif", STRIPS // 2))
    assert "32.0%" in result.stdout and "taken as a class" in result.stderr
    declared = raster(tmp_path / "b.tif", STRIPS // 2, nodata=0)
    assert "--zero class" in refusal("accuracy", water, "-l", declared)
    assert (
        run_json("accuracy", water, "-l", declared, "--zero", "class")["overall_accuracy"] == 0.32
    )


def test_a_class_that_is_the_maps_nodata(tmp_path):
    files = (
        raster(tmp_path / "m.tif", STRIPS + 1, nodata=3),
        "-l",
        raster(tmp_path / "a.tif", STRIPS + 1),
    )
    assert "--nodata nan" in refusal("accuracy", *files)
    assert run_json("accuracy", *files, "--nodata", "nan")["samples"] == 2000
    assert "Every sample of class 3" in run_json("accuracy", *files, "--nodata", 3)["cautions"][0]


def census(path, nodata=None):
    """The pixels of each class, and those unclassified."""
    class_map = read_class_map(open_map_file(path, nodata), GRID)
    *classes, unclassified = take_census(class_map).pixels.tolist()
    return dict(zip(class_map.legend.names, classes, strict=True)), unclassified


@pytest.mark.parametrize(
    ("fill", "dtype"), [(-999, "int16"), (0, "uint8"), (255, "uint8"), (-3.4e38, "float32")]
)
def test_undeclared_fill_in_a_map(tmp_path, fill, dtype, caplog):
    path = raster(tmp_path / "m.tif", framed(STRIPS + 1, fill), dtype, nodata=100)
    assert census(path) == ({"1": 80, "2": 272, "3": 64}, 0)
    assert "taken as fill" in caplog.text


def test_zero_and_255_in_a_map(tmp_path):
    assert census(raster(tmp_path / "a.tif", STRIPS)) == ({"1": 680, "2": 640}, 680)
    assert census(raster(tmp_path / "b.tif", STRIPS // 2)) == ({"0": 1360, "1": 640}, 0)
    assert "255" in census(raster(tmp_path / "c.tif", framed(STRIPS + 1, 255)), nodata=0)[0]


def style(path, tag="paletteEntry", around="<colorPalette>{}</colorPalette>"):
    entries = "".join(
        f'<{tag} value="{n}" label="{n} - {name}" color="#00000{n}"/>'
        for n, name in enumerate(["Unclassified", "água", "Masked Pixels"])
    )
    path.with_suffix(".qml").write_text(f"<qgis>{around.format(entries)}</qgis>", "utf-8")


def ramp(path):
    style(path, "item", '<colorrampshader colorRampType="DISCRETE">{}</colorrampshader>')


def value_table(path):
    names = np.array(["Masked Pixels", "água", "Unclassified"], object)
    columns = [np.array([2, 1, 0]), np.array([9.0] * 3), names, np.array(list("xyz"), object)]
    columns += [np.zeros(3), np.zeros(3), np.array([2, 1, 0]) / 255]
    headings = ["Value", "Count", "Class_Name", "Source", "Red", "Green", "Blue"]
    pyogrio.raw.write(f"{path}.vat.dbf", None, columns, headings, driver="ESRI Shapefile")


def attribute_table(path):
    fields = [("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8), ("NLCD Land Cover Class", 2, 0)]
    text = "".join(
        f'<FieldDefn index="{n}"><Name>{name}</Name><Type>{kind}</Type><Usage>{use}</Usage>'
        "</FieldDefn>"
        for n, (name, kind, use) in enumerate(fields)
    ) + "".join(
        f'<Row index="{n}"><F>0</F><F>0</F><F>{n}</F><F>{name}</F></Row>'
        for n, name in enumerate(["Unclassified", "água", "No Data"])
    )
    path.with_name(f"{path.name}.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><GDALRasterAttributeTable>{text}'
        "</GDALRasterAttributeTable></PAMRasterBand></PAMDataset>",
        "utf-8",
    )


def envi_header(path):
    raster(path, STRIPS, "uint8", driver="ENVI")
    with path.with_suffix(".hdr").open("a", encoding="utf-8") as header:
        header.write("classes = 3\nclass names = {Unclassified, água,\n Masked Pixels}\n")
        header.write("class lookup = {0,0,0, 0,0,1, 64,64,64}\n")


@pytest.mark.parametrize("describe", [style, ramp, value_table, attribute_table, envi_header])
def test_names_beside_a_raster_and_classes_that_are_no_cover(tmp_path, describe):
    describe(path := raster(tmp_path / "m.img", STRIPS, "uint8"))
    assert census(path) == ({"água": 680}, 680)
    labels = labels_of(path)
    assert (classes_of(labels), labels.legend[0].colour) == ({1: "água"}, "#000001")


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a.txt", "# Lines\n1 40 128 64\n2 0 0 0\nnv 0 0 0 0\n", "1"),
        ("a.txt", "# QGIS\nINTERPOLATION:EXACT\n1,40,128,64,255,bare soil\n", "bare soil"),
        ("a.clr", "1 40 128 64 255 1 - forest\n", "forest"),
        ("a.rules", "% 1 2\n1 40:128:64\ndefault 255:255:255\n", "1"),
        (
            "a.qml",
            '<qgis><paletteEntry value="1" label="forest" color="#288040"/></qgis>',
            "forest",
        ),
    ],
)
def test_colour_tables_are_legends(tmp_path, name, text, first):
    (tmp_path / name).write_text(text)
    found = run_json("signatures", "legend", tmp_path / name)["classes"][0]
    assert (found["id"], found["name"], found["colour"]) == (1, first, "#288040")
