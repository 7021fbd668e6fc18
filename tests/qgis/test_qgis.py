"""The plugin inside a real QGIS. One process serves the whole file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import rasterio
from catalogue import COLLECTION
from qgis_session import has_qgis, headless_environment, make_profile, started_qgis
from support import SAMPLE, read_raster, refusal, run, run_json, write_raster

from rsclass.assessment.recorded_design import STRATUM
from rsclass.cli.forms import describe_forms

IMAGE = SAMPLE / "olinda.tif"
TRAINING = SAMPLE / "training.geojson"
VALIDATION = SAMPLE / "validation.geojson"
TEMP = "TEMPORARY_OUTPUT"

pytestmark = [
    pytest.mark.skipif(not has_qgis(), reason="QGIS is not installed"),
    pytest.mark.filterwarnings("ignore:Several features with id"),
]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with started_qgis(tmp_path_factory.mktemp("qgis")) as call:
        yield call


@pytest.fixture
def qgis(session):
    session("new_project")
    return session


@pytest.fixture
def package(tmp_path):
    """The training polygons as the second layer of a GeoPackage."""
    path = tmp_path / "labels.gpkg"
    for source in (VALIDATION, TRAINING):
        facts, _, shapes, columns = pyogrio.raw.read(source)
        layout = {key: facts[key] for key in ("fields", "crs", "geometry_type")}
        pyogrio.raw.write(path, shapes, columns, layer=source.stem, **layout)
    return f"{path}|layername=training"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("shell") / "model.rsc"
    run("train", IMAGE, "-l", TRAINING, "--field", "id", "--name-field", "class", "-o", path)
    return path


@pytest.fixture(scope="module")
def shell_map(model):
    path = model.with_name("map.tif")
    run("classify", IMAGE, "--model", model, "-o", path)
    return path


def succeed(qgis, name, *, how=None, **parameters):
    outcome = qgis("run", name, parameters, **(how or {}))
    assert outcome["ok"], outcome["errors"]
    return outcome


def fail(qgis, name, *, how=None, **parameters):
    outcome = qgis("run", name, parameters, **(how or {}))
    assert not outcome["ok"]
    return outcome["errors"][0]


def same_pixels(first, second):
    return np.array_equal(read_raster(first), read_raster(second), equal_nan=True)


def pixel_counts(model):
    return {item["id"]: item["count"] for item in run_json("info", model)["signatures"]}


def test_every_described_field_is_on_a_form(qgis):
    forms = qgis("forms")
    commands = json.loads(run("qgis", "describe").stdout)["commands"]
    assert set(forms) == {command["name"] for command in commands}
    for command in commands:
        names = [field["name"].upper().replace("-", "_") for field in command["fields"]]
        assert len(set(names)) == len(names)
        assert set(names) <= set(forms[command["name"]])
    pickers = {"IMAGE": "raster", "LABELS": "source", "FIELD": "field", "METHOD": "enum"}
    assert pickers.items() <= forms["train"].items()


def entries_for(form, model, class_map):
    """What a user would fill in, by the names of the form's main fields."""
    usual = {"IMAGE": IMAGE, "LABELS": TRAINING, "MODEL": model, "ENDMEMBERS": model}
    usual |= dict.fromkeys(("MAP", "BEFORE", "AFTER"), class_map)
    main = {field["name"].upper() for field in form["fields"] if not field["advanced"]}
    own = {
        "compare": {"INPUTS": [IMAGE], "METHOD": "maxlike; mindist"},
        "composite": {"IMAGE": [model.with_name("2024-05-01.tif")]},
        "info": {"FILES": model},
        "smooth": {"MAJORITY": 3},
        "signatures_edit": {"RENAME": "water; sea; forest; trees"},
        "signatures_import": {"SOURCE": model.with_suffix(".json")},
        "signatures_legend": {"SOURCE": "ccap"},
        "signatures_name": {"MODEL": model.with_name("clusters.rsc")},
    }
    return {name: usual[name] for name in usual if name in main} | own.get(form["name"], {})


@pytest.fixture(scope="module")
def other_inputs(model):
    run("signatures", "export", model, "-o", model.with_suffix(".json"))
    model.with_name("2024-05-01.tif").write_bytes(Path(IMAGE).read_bytes())
    clusters = model.with_name("clusters.rsc")
    run("cluster", IMAGE, "-o", clusters.with_suffix(".tif"), "--save-model", clusters)


@pytest.mark.parametrize("form", describe_forms()["commands"], ids=lambda form: form["name"])
def test_every_form_runs_from_its_dialog(qgis, form, model, shell_map, other_inputs, request):
    entries = list(entries_for(form, model, shell_map).items())
    if form["name"] == "search":
        server = request.getfixturevalue("server")
        server.add_item("2024-05-01", {"red": np.ones((4, 4), "uint16")})
        [aoi] = server.folder.glob("*/*.tif")
        entries = [("CATALOG", server.url), ("COLLECTION", COLLECTION), ("AOI_RASTER", aoi)]
        entries += [("START", "2024-01-01"), ("END", "2024-12-31")]
    outcome = qgis("use_dialog", form["name"], entries, press_run=True)
    assert outcome["ok"], outcome["log"]
    outputs = [field for field in form["fields"] if field["kind"] == "output" and field["main"]]
    assert len(outcome["results"]) == len(outputs)
    assert all(Path(path).exists() for path in outcome["results"].values())


def test_masks_from_layers_and_patterns_add_up(qgis, model, tmp_path):
    with rasterio.open(IMAGE) as image:
        grid, rows = {"crs": image.crs, "transform": image.transform}, np.indices(image.shape)[0]
    masks = [write_raster(tmp_path / f"m{n}.tif", np.uint8(rows == n), **grid) for n in range(3)]
    given = {"EXCLUDE_RASTER": masks[0], "EXCLUDE_FILES": tmp_path / "m[12].tif"}
    output, picture = tmp_path / "map.tif", tmp_path / "map.png"
    succeed(qgis, "classify", IMAGE=IMAGE, MODEL=model, **given, OUTPUT=output, QUICKLOOK=picture)
    assert np.array_equal(read_raster(output) == 255, rows < 3)
    assert picture.exists()


def test_the_log_holds_no_token(qgis, model, server):
    shutil.copy(IMAGE, server.folder / "scene.tif")
    entries = [("IMAGE_FILES", f"{server.url}/scene.tif?sig=open-sesame"), ("MODEL", model)]
    outcome = qgis("use_dialog", "classify", entries, press_run=True)
    assert outcome["ok"], outcome["log"]
    assert model.name in outcome["log"]
    assert "sesame" not in outcome["log"]

    layer = qgis("add_raster", f"/vsicurl/{entries[0][1]}")
    assert "sesame" not in succeed(qgis, "classify", IMAGE=layer, MODEL=model, OUTPUT=TEMP)["log"]
    assert "sesame" not in fail(qgis, "areas", MAP=f"/vsicurl/{server.url}/no.tif?sig=open-sesame")


def test_change_takes_a_layer_or_a_download(qgis, shell_map, tmp_path):
    given = {"BEFORE": shell_map, "OUTPUT": tmp_path / "change.tif"}
    succeed(qgis, "change", **given, AFTER_FILES=shell_map)
    assert np.array_equal(read_raster(given["OUTPUT"]), read_raster(shell_map).astype(int) * 101)
    assert "Give AFTER either" in fail(qgis, "change", **given)
    assert "Give AFTER either" in fail(qgis, "change", **given, AFTER=IMAGE, AFTER_FILES=IMAGE)


def test_parcels_run_from_the_dialog(qgis, model, tmp_path):
    parcels = tmp_path / "parcelles d'été.gpkg"
    entries = {"IMAGE": IMAGE, "MODEL": model, "PARCELS": TRAINING, "SAVE_PARCELS": parcels}
    assert qgis("use_dialog", "classify", list(entries.items()), press_run=True)["ok"]
    facts, _, _, columns = pyogrio.raw.read(parcels, layer=0)
    column = dict(zip(facts["fields"], columns, strict=True))
    assert np.mean(column["class_name"] == column["class"]) > 0.9


def test_no_form_is_wider_than_its_dialog(qgis):
    widths = qgis("form_widths", ["train", "classify", "accuracy", "change", "compare"])
    assert max(widths.values()) < 66, widths


def test_the_dialog_is_found_where_qgis_4_2_has_it(qgis):
    assert "PARAM_TREES" in qgis("use_moved_dialog", "train", [("METHOD", "forest")])["shown"]


def test_the_map_equals_the_shells_in_a_polluted_environment(qgis, model, shell_map, tmp_path):
    foreign = tmp_path / "foreign"
    foreign.mkdir()
    for name in ("click.py", "proj.db", "libz.so.1", "libstdc++.so.6"):
        (foreign / name).write_text("not what it seems")
    names = "PYTHONHOME PYTHONPATH PROJ_LIB PROJ_DATA GDAL_DATA GDAL_DRIVER_PATH LD_LIBRARY_PATH"
    output = tmp_path / "-carte d'été; $HOME.tif"
    how = {"environment": dict.fromkeys(names.split(), foreign)}
    outcome = succeed(qgis, "classify", how=how, IMAGE=IMAGE, MODEL=model, OUTPUT=output)
    assert outcome["results"] == {"OUTPUT": str(output)}
    assert same_pixels(output, shell_map)
    with rasterio.open(output) as ours:
        assert ours.crs.to_epsg() == 31985
    assert "grass and scrub" in outcome["log"]


@pytest.mark.parametrize(
    ("state", "selected"),
    [
        ({"memory": True, "select": "id < 4"}, ["LABELS"]),
        ({"select": "id < 4"}, ["LABELS"]),
        ({"subset": "id < 4"}, []),
        ({"delete": "id >= 4"}, []),
    ],
    ids=["selection in memory", "selection in a file", "filter", "unsaved edits"],
)
def test_training_uses_the_features_that_qgis_shows(
    qgis, model, package, tmp_path, state, selected
):
    layer = qgis("add_features", package, **state)
    output, how = tmp_path / "model.rsc", {"selected": selected}
    succeed(qgis, "train", how=how, IMAGE=IMAGE, LABELS=layer, FIELD="id", OUTPUT=output)
    assert pixel_counts(output) == {k: n for k, n in pixel_counts(model).items() if k < 4}


def test_a_saved_layer_is_read_in_place(qgis, model, package, tmp_path):
    layer, output = qgis("add_features", package, select="id < 4"), tmp_path / "model.rsc"
    assert (
        package
        in succeed(qgis, "train", IMAGE=IMAGE, LABELS=layer, FIELD="id", OUTPUT=output)["log"]
    )
    assert pixel_counts(output) == pixel_counts(model)


def test_a_selection_among_features_that_share_an_id_is_right_or_refused(qgis, model, tmp_path):
    document = json.loads(TRAINING.read_text())
    for feature in document["features"]:
        feature.pop("id", None)
    labels = tmp_path / "labels.geojson"
    labels.write_text(json.dumps(document))
    layer = qgis("add_features", labels, select="id < 4")
    given = {"IMAGE": IMAGE, "LABELS": layer, "FIELD": "id", "OUTPUT": tmp_path / "model.rsc"}
    outcome = qgis("run", "train", given, selected=["LABELS"])
    if outcome["ok"]:  # a recent GDAL renumbers the features
        wanted = {k: n for k, n in pixel_counts(model).items() if k < 4}
        assert pixel_counts(given["OUTPUT"]) == wanted
    else:
        assert "share an id" in outcome["errors"][0]


def test_a_virtual_field_named_fid_and_a_crossed_ring_are_exported(qgis, tmp_path):
    features = json.loads(TRAINING.read_text())
    ring = features["features"][0]["geometry"]["coordinates"][0]
    ring[1], ring[2] = ring[2], ring[1]
    labels = tmp_path / "crossed.geojson"
    labels.write_text(json.dumps(features))
    layer = qgis("add_features", labels, fields={"fid": "id * 10"})
    succeed(qgis, "train", IMAGE=IMAGE, LABELS=layer, FIELD="fid", OUTPUT=tmp_path / "ours.rsc")
    run("train", IMAGE, "-l", labels, "--field", "id", "-o", tmp_path / "shell.rsc")
    expected = {10 * k: n for k, n in pixel_counts(tmp_path / "shell.rsc").items()}
    assert pixel_counts(tmp_path / "ours.rsc") == expected


def test_each_kind_of_field_reaches_the_program(qgis, tmp_path):
    with rasterio.open(IMAGE) as image:
        left, bottom, right, top = image.bounds
        grid = {"crs": image.crs, "transform": image.transform}
        bands = [
            write_raster(tmp_path / f"{name}.tif", values, **grid)
            for name, values in zip("abc", image.read([2, 3, 4]), strict=True)
        ]
        mask = write_raster(tmp_path / "mask.tif", (image.read(1) > 60).astype("uint8"), **grid)
    box = [left + 1000, bottom + 2000, right - 3000, top - 500]
    succeed(
        qgis,
        "cluster",
        IMAGE_BANDS=bands,
        K=4,
        METHOD="kmeans",
        PARAM_PASSES="2",
        BIDX="3; 1",
        SCALE="0.0000275",
        BOUNDS=f"{box[0]},{box[2]},{box[1]},{box[3]} [EPSG:31985]",
        MASK_RASTER=mask,
        COG=True,
        SEED=7,
        OUTPUT=tmp_path / "ours.tif",
        SAVE_MODEL=tmp_path / "ours.rsc",
    )
    words = "-k 4 -m kmeans -p passes=2 -b 3,1 --scale 0.0000275 --seed 7".split()
    outputs = ["-o", tmp_path / "shell.tif", "--save-model", tmp_path / "shell.rsc"]
    run("cluster", *bands, *words, "--bounds", *box, "--mask", mask, *outputs)
    assert same_pixels(tmp_path / "ours.tif", tmp_path / "shell.tif")
    ours, shell = (run_json("info", tmp_path / name) for name in ("ours.rsc", "shell.rsc"))
    assert ours["signatures"] == shell["signatures"]
    with rasterio.open(tmp_path / "ours.tif") as made:
        assert made.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


def test_the_dialog_loads_the_map_with_names_and_colours(qgis, model, shell_map):
    entries = [("IMAGE", qgis("add_raster", IMAGE)), ("MODEL", model)]
    [layer] = qgis("use_dialog", "classify", entries, press_run=True)["loaded"]
    classes = run_json("info", model)["classes"]
    assert layer["legend"] == {item["name"]: [item["id"], item["colour"]] for item in classes}
    assert same_pixels(layer["source"], shell_map)


def test_the_dialog_shows_and_sends_only_the_chosen_methods_parameters(qgis):
    shown = qgis("use_dialog", "train", [("METHOD", "adaboost")])["shown"]
    assert shown["PARAM_DEPTH"] == (
        "Depth: levels of a tree, at most: 8, or fewer for few pixels [default: auto]"
    )
    assert "PARAM_TREES" not in shown
    entries = [("IMAGE", qgis("add_raster", IMAGE)), ("PARAM_MERGES", "1"), ("METHOD", "kmeans")]
    [layer] = qgis("use_dialog", "cluster", entries, press_run=True)["loaded"]
    assert len(layer["legend"]) == 10


def test_a_second_run_refreshes_the_layer_that_shows_the_first(qgis, tmp_path):
    image, output = qgis("add_raster", IMAGE), tmp_path / "map.tif"
    for count in (2, 7):
        entries = [("IMAGE", image), ("METHOD", "kmeans"), ("K", count), ("OUTPUT", output)]
        layer = qgis("use_dialog", "cluster", entries, press_run=True)["loaded"][-1]
        assert len(layer["legend"]) == count
        assert layer["centre"] == read_raster(output)[176, 174]


def test_accuracy_prints_and_writes_what_the_shell_does(qgis, shell_map, tmp_path):
    ours, theirs, report = tmp_path / "ours.csv", tmp_path / "shell.csv", tmp_path / "report.html"
    given = {"MAP": shell_map, "LABELS": VALIDATION, "FIELD": "id"}
    outcome = succeed(qgis, "accuracy", **given, CSV=ours, REPORT=report)
    printed = run("accuracy", shell_map, "-l", VALIDATION, "--field", "id", "--csv", theirs).stdout
    assert ours.read_text() == theirs.read_text()
    assert printed.strip() in outcome["log"]
    assert "mangrove" in report.read_text(encoding="utf-8")


def test_a_sample_loads_ready_to_label_and_keeps_its_design(qgis, shell_map, tmp_path):
    entries = [("MAP", qgis("add_raster", shell_map)), ("SIZE", 60), ("ALLOCATION", "equal")]
    [layer] = qgis("use_dialog", "sample", entries, press_run=True)["loaded"]
    assert layer["widgets"]["reference"] == "ValueMap"
    run("sample", shell_map, "-n", 60, "--allocation", "equal", "-o", tmp_path / "shell.gpkg")
    ours, theirs = (
        list(pyogrio.raw.read(path, layer="sample")[2])
        for path in (layer["source"].partition("|")[0], tmp_path / "shell.gpkg")
    )
    assert ours == theirs
    qgis("copy_field", layer["id"], STRATUM, "reference")
    log = succeed(qgis, "accuracy", MAP=shell_map, LABELS=layer["id"])["log"]
    assert "stratified" in log.lower()
    assert "100.0%" in log


def test_smooth_and_unmix_equal_the_shell(qgis, model, shell_map, tmp_path):
    ours, theirs = tmp_path / "ours.tif", tmp_path / "shell.tif"
    steps = {"MAJORITY": "3", "SIEVE": "0.5ha", "CONNECTIVITY": "4"}
    succeed(qgis, "smooth", MAP=shell_map, **steps, OUTPUT=ours)
    run("smooth", shell_map, "--majority", 3, "--sieve", "0.5ha", "--connectivity", 4, "-o", theirs)
    assert same_pixels(ours, theirs)
    succeed(qgis, "unmix", IMAGE=IMAGE, ENDMEMBERS=model, OUTPUT=ours)
    run("unmix", IMAGE, "--endmembers", model, "-o", theirs, "--overwrite")
    assert same_pixels(ours, theirs)


def test_errors_are_the_programs_own(qgis, tmp_path):
    output = tmp_path / "model.rsc"
    expected = refusal("train", IMAGE, "-l", TRAINING, "--field", "clas", "-o", output).strip()
    assert (
        fail(qgis, "train", IMAGE=IMAGE, LABELS=TRAINING, FIELD="clas", OUTPUT=output) == expected
    )
    message = fail(qgis, "cluster", IMAGE=IMAGE, SCALE="0,5", OUTPUT=tmp_path / "map.tif")
    assert message == "Invalid value for '--scale': '0,5' is not a valid float."
    assert not any(tmp_path.iterdir())


def test_what_the_program_cannot_see_is_refused(qgis, tmp_path):
    output = tmp_path / "map.tif"
    moved = qgis("add_raster", shutil.copy(IMAGE, tmp_path), crs="EPSG:32633")
    assert "another CRS in QGIS" in fail(qgis, "cluster", IMAGE=moved, OUTPUT=output)
    assert "absent.shp" in fail(qgis, "cluster", IMAGE=IMAGE, MASK="absent.shp", OUTPUT=output)
    assert "absent.tif" in fail(
        qgis, "cluster", IMAGE=IMAGE, MASK_RASTER="absent.tif", OUTPUT=output
    )
    labels = shutil.copy(TRAINING, tmp_path)
    layer = qgis("add_features", labels, subset="id < 4")
    assert "is an input" in fail(
        qgis, "train", IMAGE=IMAGE, LABELS=layer, FIELD="id", OUTPUT=labels
    )
    assert Path(labels).read_bytes() == TRAINING.read_bytes()
    assert not output.exists()


def test_the_progress_bar_moves_while_the_map_is_made(qgis, model, tmp_path):
    with rasterio.open(IMAGE) as image:
        values, names = np.tile(image.read(), (1, 6, 6)), image.descriptions
    large = write_raster(tmp_path / "large.tif", values, names=names, tiled=True)
    outcome = succeed(qgis, "classify", IMAGE=large, MODEL=model, OUTPUT=tmp_path / "map.tif")
    assert any(0 < step < 100 for step in outcome["steps"])
    assert outcome["steps"][-1] == 100
    assert '"task"' not in outcome["log"]


def test_cancel_stops_the_program_and_keeps_the_old_map(qgis, tmp_path):
    noise = np.random.default_rng(0).integers(1, 255, (6, 1000, 1000), "uint8")
    image, output = write_raster(tmp_path / "noise.tif", noise), tmp_path / "map.tif"
    output.write_text("old")
    slow = {"K": 200, "PARAM_SAMPLE": "all", "PARAM_PASSES": "9999", "PARAM_CONVERGENCE": "1"}
    how = {"cancel_when": tmp_path / ".map.tif.*.partial"}
    assert fail(qgis, "cluster", how=how, IMAGE=image, **slow, OUTPUT=output) == "Cancelled."
    assert output.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.tif", "noise.tif"]


def test_a_wrong_program_is_explained_and_can_be_put_right(qgis):
    [complaint] = qgis("set_program", sys.executable)
    emptied = qgis("forms")
    assert qgis("set_program", "") == []
    assert "does not run as rsclass" in complaint
    assert "rsclass qgis install" in complaint
    assert emptied == {}
    assert qgis("reload_plugin")
    assert "classify" in qgis("forms")


@pytest.mark.skipif(not shutil.which("qgis_process.bin"), reason="Debian's qgis is not installed")
def test_qgis_process_finds_the_plugin_that_install_enabled(model, shell_map, tmp_path):
    make_profile(tmp_path)
    form = [f"--IMAGE={shutil.copy(IMAGE, tmp_path)}", f"--MODEL={model}", "--OUTPUT=map.tif"]
    done = subprocess.run(
        ["qgis_process.bin", "run", "rsclass:classify", *form],
        env=headless_environment(tmp_path),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert same_pixels(tmp_path / "map.tif", shell_map)
