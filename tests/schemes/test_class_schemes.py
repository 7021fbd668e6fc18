from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLE, read_raster, refusal, run, run_json, write_raster, write_scene

from rsclass.errors import LabelError, OptionError
from rsclass.legend import Legend
from rsclass.model.file import read_model
from rsclass.recoding import recode_legend
from rsclass.schemes import read_scheme

PLAIN = Legend.build([(1, "water", None), (2, "oak", None), (5, "pine", None)])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text):
    Path("table.csv").write_text(text, encoding="utf-8")
    return "table.csv"


def labelled(*classes):
    return Legend.build((class_id, name, None) for class_id, name in classes)


@pytest.mark.parametrize(
    ("name", "counts"), [("anderson", [9, 37]), ("C-CAP", [9, 24]), ("cowardin", [5, 12, 61])]
)
def test_built_in_schemes_are_whole(name, counts):
    legend = read_scheme(name).legend
    levels = [len(item.lineage) for item in legend]
    assert [levels.count(level) for level in range(1, legend.levels + 1)] == counts
    assert len(set(legend.names)) == len(legend)
    assert Legend.from_json(legend.to_json()) == legend


def test_levels_coarsen_and_leave_coarse_classes_alone():
    fine, _ = read_scheme("anderson").match(
        labelled((42, None), (5, None), (41, None), (52, None), (11, None)), "a.shp"
    )
    assert fine.ids == [5, 11, 41, 42, 52]
    coarse, positions = fine.at_level(1)
    assert (coarse.names, positions) == (
        ["Urban or Built-up Land", "Forest Land", "Water"],
        [2, 0, 1, 1, 2],
    )
    assert fine.at_level(2) == (fine, [0, 1, 2, 3, 4])
    with pytest.raises(OptionError, match="levels 1 to 2"):
        fine.at_level(3)
    with pytest.raises(OptionError, match="no parents"):
        PLAIN.at_level(2)


def test_wetland_codes_match_with_their_modifiers():
    codes = labelled((1, "PFO1A"), (2, "pfo"), (3, "E2EM1P"), (4, "PUBHx"), (5, "L1"))
    legend, positions = read_scheme("cowardin").match(replace(codes, ids_given=False), "a.shp")
    assert [legend[position].name for position in positions] == [
        "Palustrine Forested Wetland",
        "Palustrine Forested Wetland",
        "Estuarine Intertidal Emergent Wetland",
        "Palustrine Unconsolidated Bottom",
        "Lacustrine Limnetic",
    ]
    assert legend.at_level(1)[0].names == ["Estuarine", "Lacustrine", "Palustrine"]


@pytest.mark.parametrize(
    ("code", "class_id"),
    [("E1UBL6", 2102), ("R5UBH", 3502), ("Pf", 5), ("PEM1/SS1Cd", 5009), ("PSS/EM1C", 5010)],
)
def test_wetland_codes_as_the_inventory_writes_them(code, class_id):
    text = replace(labelled((1, code)), ids_given=False)
    assert read_scheme("cowardin").match(text, "a.shp")[0].ids == [class_id]


def test_an_id_that_meets_a_standards_by_chance_is_refused():
    anderson = read_scheme("anderson")
    with pytest.raises(LabelError, match=r"2 \(forest\), but .* 2 \(Agricultural Land\)"):
        anderson.match(labelled((2, "forest")), "a.shp")
    with pytest.raises(LabelError, match=r"lacks: 2 \(scrub\)"):
        read_scheme(table("id,name\n2,water\n")).match(
            labelled((1, "water"), (2, "scrub")), "a.shp"
        )
    agreeing = labelled((5, "WATER"), (41, "decid. forest"))
    assert anderson.match(agreeing, "a.shp")[0].ids == [5, 41]
    with pytest.raises(LabelError, match="lacks: moor"):
        anderson.match(replace(labelled((1, "moor")), ids_given=False), "a.shp")


def test_a_legend_file_as_a_spreadsheet_saves_it():
    text = "\ufeffID;Name;Color;Parent\n7,0;Wälder;darkgreen;0\n71;Oak;AABBCC;wälder\n72;;;7\n"
    legend = read_scheme(table(text)).legend
    assert (legend.ids, legend.names) == ([7, 71, 72], ["Wälder", "Oak", "72"])
    assert [item.colour for item in legend][:2] == ["#006400", "#aabbcc"]
    assert legend[1].parent == legend[2].parent == legend[0]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("name,colour\na,red\n", "the column 'id'"),
        ("id,name\n1,a\n1,b\n", "line 3"),
        ("id,name\n1.5,a\n", "whole number"),
        ("id,colour\n1,#12\n", "not a colour"),
        ("id,parent\n1,2\n2,1\n", "its own ancestor"),
        ("id,parent\n1,9\n", "There is no class '9'"),
    ],
)
def test_bad_legend_files(text, complaint):
    assert complaint in refusal("signatures", "legend", table(text))


def test_a_scheme_is_written_for_editing():
    assert "PFO" in run("signatures", "legend", "cowardin", "-o", "own.csv").stdout
    assert run_json("signatures", "legend", "own.csv") == run_json(
        "signatures", "legend", "cowardin"
    )
    assert "Did you mean 'anderson'" in refusal("signatures", "legend", "andersen")


@pytest.mark.parametrize(
    ("text", "classes", "positions"),
    [
        ("from,to\npine,oak\n", [(1, "water"), (2, "oak")], [0, 1, 1]),
        ("from,to\n2,trees\n5,Trees\n", [(1, "water"), (6, "trees")], [0, 1, 1]),
        ("from,to,name\n2,2,trees\n5,2,\n", [(1, "water"), (2, "trees")], [0, 1, 1]),
        ("from,to\n1,9\n", [(2, "oak"), (5, "pine"), (9, "water")], [2, 0, 1]),
        ("from,to\n1,2\n2,1\n", [(1, "water"), (2, "oak"), (5, "pine")], [1, 0, 2]),
        ("from,to\n1,unclassified\n5,0\n", [(2, "oak")], [1, 0, 1]),
    ],
)
def test_recoding(text, classes, positions):
    legend, found = recode_legend(PLAIN, table(text))
    assert (list(zip(legend.ids, legend.names, strict=True)), found) == (classes, positions)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b\n1,2\n", "'from' and 'to'"),
        ("from,to\n3,1\n", "line 2"),
        ("from,to\n1,2\n1,5\n", "recoded twice"),
        ("from,to\n1,2.5\n", "whole number"),
        ("from,to,name\n1,2,lake\n", "both 'oak' and 'lake'"),
    ],
)
def test_bad_recode_tables(text, complaint):
    with pytest.raises(LabelError, match=complaint):
        recode_legend(PLAIN, table(text))


def test_every_cluster_must_be_recoded():
    clusters = Legend.build(((i, f"cluster {i}", None) for i in (1, 2, 3)), clusters=True)
    with pytest.raises(LabelError, match="Cluster 2 is left out"):
        recode_legend(clusters, table("from,to\n1,2\n3,2\n"))
    legend, positions = recode_legend(clusters, table("cluster,to\n1,water\n2,crops\n3,water\n"))
    assert (legend.ids, legend.names, positions) == ([1, 2], ["crops", "water"], [1, 0, 1])


def test_a_legend_reaches_the_map_and_its_levels():
    legend = table(
        "id,name,colour,parent\n1,Wet,,\n2,Green,,\n3,Bare,,\n11,water,navy,1\n21,forest,,2\n"
        "22,mangrove,,2\n23,grass and scrub,,2\n31,built-up,,3\n32,sand and bare soil,,3\n"
        "33,ice,,3\n"
    )
    image, labels = SAMPLE / "olinda.tif", ("-l", SAMPLE / "training.geojson")
    run("train", image, *labels, "-o", "plain.rsc")
    assert (
        "1 (water) is 11" in run("train", image, *labels, "--legend", legend, "-o", "a.rsc").stderr
    )
    run("signatures", "edit", "plain.rsc", "--legend", legend, "-o", "b.rsc")
    assert read_model("a.rsc").legend == read_model("b.rsc").legend
    for name in ("plain", "a"):
        run("classify", image, "--model", f"{name}.rsc", "-o", f"{name}.tif")
    ids = np.array([0, 11, 21, 22, 23, 31, 32])
    np.testing.assert_array_equal(read_raster("a.tif"), ids[read_raster("plain.tif")])
    water = run_json("info", "a.tif")["classes"][0]
    assert (water["colour"], water["parent"]["name"]) == ("#000080", "Wet")
    reference = ("-l", SAMPLE / "validation.geojson", "--legend", legend)
    assert run_json("accuracy", "a.tif", *reference, "--level", 1)["column_ids"] == [1, 2, 3]
    training = ("train", image, *labels, "--legend")
    assert "is an input" in refusal(*training, legend, "-o", legend, "--overwrite")
    assert "Agricultural Land" in refusal(*training, "anderson", "-o", "c.rsc")
    run(*training, "anderson", "--field", "id", "--name-field", "id", "-o", "c.rsc")


def test_a_label_raster_is_matched_by_its_values(tmp_path):
    image, labels = write_scene(tmp_path)
    write_raster("usgs.tif", np.array([0, 52, 41, 42, 11], "uint8")[read_raster(labels)])
    run("train", image, "-l", "usgs.tif", "--legend", "anderson", "-o", "a.rsc")
    model = read_model("a.rsc")
    assert (model.legend.names[-1], model.legend.at_level(1)[1]) == ("Lakes", [0, 1, 1, 2])
    assert "lacks: 41, 42, 52" in refusal(
        "train", image, "-l", "usgs.tif", "--legend", "ccap", "-o", "b.rsc"
    )
    run("classify", image, "--model", "a.rsc", "-o", "map.tif")
    other = table(
        "id,name\n1,Residential\n2,Deciduous Forest Land\n3,Evergreen Forest Land\n7,Lakes"
    )
    assert "Recode the raster" in refusal(
        "train", image, "-l", "map.tif", "--legend", other, "-o", "b.rsc"
    )
    assert "is an input" in refusal(
        "train",
        image,
        "-l",
        labels,
        "--legend",
        table("id\n1\n2\n3\n4\n"),
        "-o",
        "table.csv",
        "--overwrite",
    )


def test_a_table_of_samples_takes_a_legend():
    rows = (f"{code},{i},{i * i % 7}" for i, code in enumerate(["PFO1A", "PFO4B", "L1UBH"] * 6))
    samples = table("\n".join(["class,red,nir", *rows]))
    run("train", samples, "--legend", "cowardin", "-o", "a.rsc")
    model = read_model("a.rsc")
    assert (model.legend.ids, [s.count for s in model.signatures]) == ([4102, 5011], [6, 12])


def test_parents_survive_several_scenes(tmp_path):
    image, labels = write_scene(tmp_path)
    write_raster("usgs.tif", np.array([0, 52, 41, 42, 11], "uint8")[read_raster(labels)])
    write_raster("copy.tif", read_raster(image))
    scenes = table("image,labels\nimage.tif,usgs.tif\ncopy.tif,usgs.tif\n")
    run("train", "--scenes", scenes, "--legend", "anderson", "-o", "a.rsc")
    assert read_model("a.rsc").legend.at_level(1)[0].ids == [1, 4, 5]
