"""Error matrices and tables of labels, the published examples, and models against tables."""

import numpy as np
import pytest
from assessed import by_name
from pytest import approx
from support import DATA, needs_data, refusal, run, run_json

EXAMPLES = DATA / "accuracy-examples"
MATRIX = "map\\reference,a,b\na,45,5\nb,10,40\n"


def written(folder, text, name="table.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def column(document, key):
    return list(by_name(document, key).values())


def test_olofsson_2014(tmp_path):
    """Table 8 of Olofsson et al., Remote Sensing of Environment 148:42-57, and its results."""
    counts = "map\\reference,loss,gain,forest,other\n"
    counts += "loss,66,0,5,4\ngain,0,55,8,12\nforest,1,0,153,11\nother,2,1,9,313\n"
    pixels = "class,pixels\nloss,200000\ngain,150000\nforest,3200000\nother,6450000\n"
    sizes = "--areas", written(tmp_path, pixels, "pixels.csv"), "--pixel-size", 30
    found = run_json("accuracy", written(tmp_path, counts), *sizes)
    assert found["estimator"] == "olofsson"
    assert found["overall_accuracy"] == approx(0.946512, abs=5e-7)
    assert found["overall_accuracy_ci95"] == approx(0.018484, abs=5e-7)
    assert column(found, "area_ha") == approx([21158, 11686, 285770, 581386], abs=0.5)
    assert column(found, "area_ha_ci95") == approx([6158, 3756, 15510, 16282], abs=0.5)
    assert column(found, "users_accuracy_ci95") == approx([0.07, 0.10, 0.04, 0.02], abs=0.005)
    assert column(found, "producers_accuracy") == approx([0.7487, 0.8472, 0.9345, 0.9616], abs=5e-5)
    halves = column(found, "producers_accuracy_ci95")
    assert halves == approx([0.2133, 0.2544, 0.0343, 0.0184], abs=5e-5)


@needs_data
def test_stehman_2014():
    found = run_json("accuracy", EXAMPLES / "stehman2014_sample.csv")
    a, b, c, _ = found["classes"]
    assert found["estimator"] == "stehman"
    for source, key, value, error in [
        (a, "area_share", 0.35, 0.0822),
        (c, "area_share", 0.20, 0.0643),
        (found, "overall_accuracy", 0.63, 0.0846),
        (b, "users_accuracy", 0.5745, 0.1248),
        (b, "producers_accuracy", 0.7941, 0.1165),
    ]:
        assert (source[key], source[f"{key}_ci95"] / 1.96) == approx((value, error), abs=5e-5)
    assert found["matrix_shares"][1][2] == approx(0.08)


@needs_data
def test_congalton_and_green():
    found = run_json("compare", *(EXAMPLES / f"congalton_analyst{n}.csv" for n in (1, 2)))
    assert [m["overall_accuracy"] for m in found["maps"]] == approx([0.739631, 0.732143], abs=5e-7)
    assert [m["kappa"] for m in found["maps"]] == approx([0.653516, 0.640415], abs=5e-7)
    assert [m["kappa_variance"] for m in found["maps"]] == approx([7.6995e-4, 1.01429e-3], abs=5e-9)
    assert found["pairs"][0]["customary"]["z"] == approx(0.3102, abs=5e-5)


@needs_data
def test_statlog_test_table_gives_the_known_error(tmp_path):
    run("train", DATA / "statlog-landsat/train.csv", "-o", tmp_path / "m.rsc")
    found = run_json("accuracy", tmp_path / "m.rsc", "-l", DATA / "statlog-landsat/test.csv")
    assert (found["samples"], found["overall_accuracy"]) == (2000, approx(1 - 0.143))
    assert found["column_ids"] == [1, 2, 3, 4, 5, 7]


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        "map,PA,b,UA\nPA,45,5,0.9\nb,10,40,0.8\nSource: fieldwork\n",
        "map,a,b,Remarks\na,45,5,cloudy\nb,10,40\nSource,,,fieldwork\n",
        "reference\\map,a,b\na,45,10\nb,5,40\n",
        "map\\reference,a,b\nB ,10,40\nA,45,5\n",
        "\ufeffTitle\n\nmap;a;b;Total;User's\na;45;5;50;0,9\nb;10;40;50;0,8\nTotal;55;45;100\n",
        "Map,Reference,count\nb,b,40\na,a,45\na,b,5\nb,a,10\n",
        "predicted,truth\n" + "a,a\n" * 45 + "a,b\n" * 5 + "b,a\n" * 10 + "b,B\n" * 40 + "a,\n",
    ],
)
def test_ways_to_write_one_matrix(tmp_path, text):
    found = run_json("accuracy", written(tmp_path, text))
    assert found["matrix"] == [[45, 5], [10, 40]]
    assert (found["kappa"], found["estimator"]) == (approx(0.7), "counts")


def test_a_matrix_that_does_not_say_which_way_it_lies(tmp_path):
    result = run("accuracy", written(tmp_path, ",3,7\n3,4,1\n7,0,5\nunclassified,2,0\n"), "--json")
    assert "taken to be the map" in result.stderr
    found = run_json("accuracy", tmp_path / "table.csv")
    assert (found["row_ids"], found["overall_accuracy"]) == ([3, 7, 0], 0.75)


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ("class,hectares\nb,90\na,810\ntotal,900\n", []),
        ("class,pixels\na,9000\nb,1000\n", ["--pixel-size", 30]),
    ],
)
def test_areas_by_hand(tmp_path, sizes, options):
    areas = written(tmp_path, sizes, "areas.csv")
    found = run_json("accuracy", written(tmp_path, MATRIX), "--areas", areas, *options)
    assert found["overall_accuracy"] == approx(0.9 * 0.9 + 0.1 * 0.8)
    assert by_name(found, "area_ha") == approx({"a": 747, "b": 153})
    error = np.sqrt((0.81 * 0.9 * 0.1 + 0.01 * 0.2 * 0.8) / 49)
    assert by_name(found, "area_ha_ci95")["a"] == approx(1.96 * 900 * error)
    assert by_name(found, "mapped_area_ha") == approx({"a": 810, "b": 90})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("map,a,b\na,0.45,0.05\nb,0.1,0.4\n", "not a count"),
        ("map,a,b\na,4,-1\nb,1,4\n", "not a count"),
        ("map,a,b\na,4,n/a\nb,1,4\n", "not a count"),
        ("map,a,b\na,4,1\nbee,1,4\n", "rows bee have no column"),
        ("map,a,b\na,0,0\nb,0,0\n", "no sample"),
        ("x,y,class\n1,2,3\n", "not an error matrix"),
        ("map,a,b\na,1,2\na,1,2\n", "lists 'a' twice"),
        ("map,reference\n1,forest\n2,water\n", "the same way"),
        ("map,reference\n1,\n", "no sample"),
        ("map,reference\n", "no rows"),
        ("map,reference,stratum,stratum_pixels\n1,1,a,5\n1,1,a,6\n", "one positive value"),
        ("map,reference,stratum,stratum_pixels\n1,1,a,5\n1,,b,6\n", "no labelled sample"),
        ("map,reference,stratum,stratum_pixels\n1,1,a,5\n1,1,,\n", "line 3"),
        ("map,reference,stratum,stratum_pixels\n1,1,a,0.5\n1,1,b,0.5\n", "more samples than"),
    ],
)
def test_bad_tables(tmp_path, text, cause):
    assert cause in refusal("accuracy", written(tmp_path, text))


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ("class,pixels\na,900\n", "no size for 'b'"),
        ("class,pixels\na,900\nb,900\nc,900\n", "no labelled sample in the strata c"),
        ("class,size\na,900\nb,900\n", "'pixels' or 'hectares'"),
        ("class,pixels\na,900\nA,900\n", "each class once"),
    ],
)
def test_bad_areas(tmp_path, sizes, cause):
    areas = written(tmp_path, sizes, "areas.csv")
    assert cause in refusal("accuracy", written(tmp_path, MATRIX), "--areas", areas)


def test_strata_are_never_dropped_in_silence(tmp_path):
    rows = "a,a,x,90\na,a,x,90\nb,a,y,10\nb,b,y,10\n"
    sized = written(tmp_path, "Map,Reference,Stratum,Stratum Pixels\n" + rows)
    assert run_json("accuracy", sized)["overall_accuracy"] == approx(0.95)
    unsized = written(tmp_path, "map,reference,stratum,size\n" + rows)
    assert "to weight the strata" in refusal("accuracy", unsized)
    assert run_json("accuracy", unsized, "--design", "none")["overall_accuracy"] == 0.75


def test_options_that_a_table_cannot_use(tmp_path):
    table = written(tmp_path, MATRIX)
    assert "--areas" in refusal("accuracy", table, "--design", "stratified")
    assert "--level does not apply" in refusal("accuracy", table, "--level", 1)
    assert "Leave -l out" in refusal("accuracy", table, "-l", table)


@pytest.fixture
def model(tmp_path):
    rows = "".join(
        f"{red + i},{nir + i * i % 5},7,{name}\n"
        for name, red, nir in (("forest", 10, 80), ("town", 70, 60), ("water", 10, 5))
        for i in range(8)
    )
    table = written(tmp_path, "red,nir,flat,class\n" + rows, "train.csv")
    run("train", table, "-m", "mindist", "-o", tmp_path / "model.rsc")
    return tmp_path / "model.rsc"


def test_a_model_matches_columns_and_text_classes_by_name(tmp_path, model):
    test = written(tmp_path, "class,NIR,other,Red\nWater,4,1,12\ntown,61,1,72\nwater,79,1,11\n")
    found = run_json("accuracy", model, "-l", test)
    assert found["matrix"] == [[0, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert not found["reference_is_training"]


def test_a_model_notices_its_training_table(tmp_path, model):
    assert run_json("accuracy", model, "-l", tmp_path / "train.csv")["reference_is_training"]


def test_a_model_names_the_columns_that_it_lacks(tmp_path, model):
    test = written(tmp_path, "red,swir,class\n1,2,town\n")
    assert "lacks the columns nir" in refusal("accuracy", model, "-l", test)
    assert "Classify the image" in refusal("accuracy", model, "-l", tmp_path / "points.gpkg")


def test_two_models_on_one_table(tmp_path, model):
    run("train", tmp_path / "train.csv", "-m", "sam", "-o", tmp_path / "sam.rsc")
    test = written(tmp_path, "red,nir,class\n" + "3,20,forest\n" * 7)
    found = run_json("compare", model, tmp_path / "sam.rsc", "-l", test)
    assert found["pairs"][0]["p"] == approx(2 / 2**7)
    assert found["conclusion"].startswith("sam.rsc is the more accurate")


def test_otbs_matrix_has_the_reference_in_its_rows(tmp_path):
    (path := tmp_path / "otb.csv").write_text(
        "#Reference labels (rows):3,5\n#Produced labels (columns):3,5,9\n7,2,1\n0,10,0\n"
    )
    assert run_json("accuracy", path)["matrix"] == [[7, 0, 0], [2, 10, 0], [1, 0, 0]]


def test_codes_that_differ_in_leading_zeros_are_two_classes(tmp_path):
    (path := tmp_path / "codes.csv").write_text("map,reference\n1,1\n01,01\n1,01\n")
    assert run_json("accuracy", path)["matrix"] == [[1, 0], [1, 1]]


def test_a_matrix_too_wide_to_print_gives_its_commonest_errors(tmp_path):
    rows = "".join(f"c{n},c{n},5\n" for n in range(40))
    (path := tmp_path / "wide.csv").write_text(f"map,reference,count\n{rows}c3,c17,77\n")
    assert ["c3", "c17", "77"] in map(str.split, run("accuracy", path).stdout.splitlines())
