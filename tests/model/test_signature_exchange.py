import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import read_raster, refusal, run, run_json, write_scene

from benchmarks import process
from benchmarks.peers import Job, grass, saga
from rsclass.model.file import read_model


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path)
    run("train", "image.tif", "-l", "labels.tif", "-o", "plain.rsc")
    names = ("--rename", 1, "água <&> #1", "--rename", 2, "two\nlines", "--renumber", 3, 30)
    run("signatures", "edit", "plain.rsc", *names, "--order", "4,3", "-o", "model.rsc")


def imported(path, *more):
    run("signatures", "import", path, "-o", "back.rsc", "--overwrite", *more)
    return read_model("back.rsc")


def export(path, *more, model="model.rsc"):
    """The class id of each value of the other tool's map."""
    rows = run_json("signatures", "export", model, "-o", path, "--overwrite", *more)["signatures"]
    ids = np.zeros(256, int)
    ids[[row["value"] for row in rows]] = [row["id"] for row in rows]
    return ids


def classify(model, *more):
    run("classify", "image.tif", "--model", model, "-o", "map.tif", "--overwrite", *more)
    return read_raster("map.tif")


def assert_same(ours, theirs, names, rtol=0.0):
    for one, other in zip(ours.signatures, theirs.signatures, strict=True):
        for name in names.split():
            np.testing.assert_allclose(getattr(one, name), getattr(other, name), rtol=rtol)


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("json", "count mean covariance minimum maximum"),
        ("sig", "count mean covariance"),
        ("xml", "mean covariance minimum maximum"),
        ("gsg", "count mean covariance"),
        ("csv", "mean"),
    ],
)
def test_every_digit_comes_back(ending, kept):
    ids = export(f"out.{ending}")
    assert_same(imported(f"out.{ending}"), read_model("model.rsc"), kept)
    method = ("-m", "mindist") if ending == "csv" else ()
    np.testing.assert_array_equal(ids[classify("back.rsc")], classify("model.rsc", *method))


@pytest.mark.parametrize("method", ["parallelepiped", "feature-space"])
def test_json_keeps_the_whole_decision_chain(method):
    options = ("-m", method, "-p", "subclasses=2", "--overlap", "order", "--priors", "sample")
    run("train", "image.tif", "-l", "labels.tif", *options, "-o", "chain.rsc")
    run("signatures", "edit", "chain.rsc", "--box", "1.2", 1, 0, 99, "-o", "boxed.rsc")
    export("out.json", model="boxed.rsc")
    assert imported("out.json").legend == read_model("boxed.rsc").legend
    np.testing.assert_array_equal(classify("back.rsc"), classify("boxed.rsc"))


def test_json_written_by_hand():
    classes = [
        {"id": i, "name": n, "signatures": [{"mean": [i, 5]}]} for i, n in ((7, "a"), (9, "b"))
    ]
    Path("in.json").write_text(json.dumps({"bands": ["red", "nir"], "classes": classes}))
    model = imported("in.json")
    assert (model.method, model.variables, model.legend.ids) == ("mindist", ["red", "nir"], [7, 9])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bands": [{"name": "red"}]}, "a band has no 'position'"),
        ({"bands": [{"name": "red", "position": 0, "nm": 660}]}, "'nm' is not among the keys name"),
        ({"rules": {"rejekt": 0.1}}, "'rejekt' is not among the keys"),
    ],
)
def test_json_keys_that_are_wrong_are_named(change, cause):
    classes = [{"id": i, "signatures": [{"mean": [i]}]} for i in (1, 2)]
    Path("in.json").write_text(json.dumps({"bands": ["red"], "classes": classes} | change))
    assert cause in refusal("signatures", "import", "in.json", "-o", "back.rsc")


@pytest.mark.parametrize(
    "text",
    [
        "name,red,nir\na,1,2\nb,3,4\nTotal,4,6\n",
        "id,name,red,nir\n1,a,1,2\n2,b,3,4\n,Total,4,6\n",
        "id,name,red,nir\n1,a,1,2\n2,b,3,4\nGrand total,,4,\n",
        "band,a,b,Total\nred,1,3,4\nnir,2,4,6\n",
        "name,red,nir,Remarks\na,1,2,wet\nb,3,4\n",
        "band,a,Notes,b\nred,1,,3\nnir,2,noisy,4\n",
    ],
)
def test_totals_and_remarks_are_no_spectra(text):
    Path("in.csv").write_text(text)
    model = imported("in.csv")
    assert model.legend.names == ["a", "b"]
    assert [signature.mean.tolist() for signature in model.signatures] == [[1, 2], [3, 4]]


def test_a_spectrum_with_an_id_may_have_any_name_and_no_slip():
    Path("in.csv").write_text("id,name,red,nir\n1,a,1,2\n2,all,3,4\n")
    assert imported("in.csv").legend.names == ["a", "all"]
    Path("in.csv").write_text("name,red,nir\na,1,O.2\n")
    assert "'O.2' in the column 'nir'" in refusal("signatures", "import", "in.csv", "-o", "b.rsc")


def test_grass_version_2_gives_ids_and_colours():
    Path("sig").write_text(
        "2\n#title\nS2_4 S2_8\n1\n#water\n50\n12\n1 2 \n4 \n1 9 \n0 0 1\n#\n60\n7\n5 6\n1\n0 1\n"
    )
    model = imported("sig")
    assert (model.legend.ids, model.legend.names) == ([12, 7], ["water", "7"])
    assert (model.legend[0].colour, model.variables) == ("#0000ff", ["S2_4", "S2_8"])
    assert model.signatures[0].covariance.tolist() == [[4, 1], [1, 9]]


def test_arcgis_means_alone():
    Path("in.gsg").write_bytes(
        b"# Signatures\r\n/*  2\r\n/*  1  C:\\a b.tif\\Band_1\r\n/*  2  C:\\a b.tif\\Band_2\r\n"
        b"  1  2  2  0\r\n# Class\r\n 3  40  sand\r\n 1.5e+01  2\r\n\r\n 8  9\r\n 3\r\n 4\r\n"
    )
    model = imported("in.gsg", "--band-names", "red,nir")
    assert (model.method, model.legend.names, model.variables) == (
        "mindist",
        ["sand", "8"],
        ["red", "nir"],
    )
    assert [signature.mean.tolist() for signature in model.signatures] == [[15, 2], [3, 4]]
    assert "no covariances" in refusal("signatures", "export", "back.rsc", "-o", "out.sig")


def write_library(values, header="lib.hdr", more=""):
    Path("lib.sli").write_bytes(b"skip" + values.astype(">i2").tobytes())
    Path(header).write_text(
        "ENVI\ndescription = {\n  lines = 99, made by hand}\nsamples = 5\nlines   = 3\nbands = 1\n"
        "header offset = 4\nfile type = ENVI Spectral Library\ndata type = 2\nbyte order = 1\n"
        f"spectra names = {{\n dry grass, soil,\n dry grass}}\n{more}"
    )


@pytest.mark.parametrize(
    ("header", "given"),
    [("lib.hdr", "lib.sli"), ("lib.hdr", "lib.hdr"), ("lib.sli.hdr", "lib.sli")],
)
def test_envi_library(header, given):
    values = np.arange(15).reshape(3, 5) * 100
    write_library(values, header, "reflectance scale factor = 10000.0\n")
    model = imported(given)
    assert (model.method, model.legend.names) == ("sam", ["dry grass", "soil"])
    np.testing.assert_allclose([s.mean for s in model.signatures], values[[0, 2, 1]] / 1e4)
    assert "is an input" in refusal("signatures", "import", given, "-o", header, "--overwrite")


def test_envi_libraries_with_gaps_are_refused():
    write_library(np.arange(15), more="data ignore value = 7\n")
    assert "spectrum 2 lacks" in refusal("signatures", "import", "lib.sli", "-o", "back.rsc")
    write_library(np.arange(14))
    assert "has 32 bytes" in refusal("signatures", "import", "lib.sli", "-o", "back.rsc")


@pytest.mark.parametrize("ending", ["json", "sig", "xml", "gsg"])
def test_damaged_files_get_one_message(ending):
    export(path := Path(f"out.{ending}"))
    text = path.read_text(encoding="utf-8")
    mean = repr(float(read_model("model.rsc").signatures[1].mean[2]))
    across = repr(float(read_model("model.rsc").signatures[0].covariance[1, 0]))
    cut = text[: text.index(mean)]
    slips = [text.replace(mean, slip) for slip in ("", "NaN", "1,5x")]
    for damaged in ("", cut, *slips, text.replace(across, "1e9")):
        path.write_text(damaged, encoding="utf-8")
        assert str(path) in refusal("signatures", "import", path, "-o", "back.rsc")
    assert not Path("back.rsc").exists()


def test_formats_are_named_when_unknown():
    assert ".gsg" in refusal("signatures", "export", "model.rsc", "-o", "out.doc")
    assert "does not write" in refusal("signatures", "export", "model.rsc", "-o", "out.sli")
    assert "No such file" in refusal("signatures", "import", "absent.gsg", "-o", "back.rsc")


@pytest.mark.skipif(not shutil.which("grass"), reason="GRASS is absent")
def test_round_trip_through_grass(tmp_path):
    job = Job("maxlike", [Path("image.tif")], Path("labels.tif"), tmp_path, Path("theirs.tif"))
    classify_in_grass = grass.prepare(job)
    stored = tmp_path / "location/PERMANENT/signatures/sig/classes/sig"
    assert_same(imported(stored), read_model("plain.rsc"), "count mean covariance", rtol=1e-5)
    process.run(classify_in_grass)
    assert np.mean(classify("back.rsc") == read_raster("theirs.tif")) > 0.999

    ids = export(stored, "--band-names", "band1,band2,band3,band4,band5")
    process.run(classify_in_grass)
    np.testing.assert_array_equal(ids[read_raster("theirs.tif")], classify("model.rsc"))


@pytest.mark.skipif(not shutil.which("saga_cmd"), reason="SAGA is absent")
def test_round_trip_through_saga():
    def classify_in_saga(*more):
        files = ("-GRIDS", "image.tif", "-CLASSES", "theirs.sdat")
        process.run([*saga.TOOL, *files, "-METHOD", saga.METHODS["maxlike"], *more])
        return read_raster("theirs.sdat").astype(int)

    edges = 500_000 + 30 * np.array([0, 18, 35, 53, 70])
    top, bottom = 5_000_000, 5_000_000 - 30 * 16
    features = [
        {
            "type": "Feature",
            "properties": {"name": f"class {number}"},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[a, top], [b, top], [b, bottom], [a, bottom], [a, top]]],
            },
        }
        for number, (a, b) in enumerate(pairwise(edges.tolist()), 1)
    ]
    Path("areas.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    theirs = classify_in_saga(
        "-TRAINING", "areas.geojson", "-TRAINING_CLASS", "name", "-FILE_SAVE", "s.xml"
    )
    assert_same(imported("s.xml"), read_model("plain.rsc"), "mean covariance minimum maximum", 1e-5)
    assert np.mean(classify("back.rsc") == theirs) > 0.999

    ids = export("out.xml")
    np.testing.assert_array_equal(
        ids[classify_in_saga("-FILE_LOAD", "out.xml")], classify("model.rsc")
    )


def test_arcgis_names_keep_their_letters_and_stay_apart():
    names = ["Лес", "水体", *(f"{'very ' * 7}long {n}" for n in (3, 4))]
    renames = (word for n, name in enumerate(names, 1) for word in ("--rename", n, name))
    run("signatures", "edit", "plain.rsc", *renames, "-o", "named.rsc")
    export("out.gsg", model="named.rsc")
    legend = imported("out.gsg").legend
    assert (legend.ids, legend.names[:2]) == ([1, 2, 3, 4], names[:2])
