"""The manual's commands and Python run, its links lead somewhere, and the reference is current."""

import doctest
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from catalogue import COLLECTION
from pyogrio import raw
from seasons import days_from, simulate_season
from support import ROOT, SAMPLE, run, write_raster

import rsclass
from rsclass.cli import COMMANDS, cli

# One set of stand-ins serves the whole file.
pytestmark = pytest.mark.xdist_group("docs")

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
# A reader types these from top to bottom in a clone, so they get no stand-ins and no --overwrite.
WALKTHROUGHS = {"README.md", "docs/tutorial.md"}
SUBSTITUTIONS = {
    r" --scheduler \S+": "",  # test_dask.py has a cluster
    r"--collection \S+": f"--collection {COLLECTION}",
    r"\$@": "accuracy.html",  # Make's name for the target
    r"-m auto\b": "-m auto -p budget=1",  # the default searches for a minute
}
NEEDS_A_HOST = ("SLURMCluster(", "processing.run(")  # a cluster, and QGIS
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands_in(page):
    blocks = "\n".join(FENCED.findall(text_of(page))).replace("\\\n", " ")
    return re.findall(r"^[ \t$]*rsclass (.+)", blocks, re.MULTILINE)


def python_in(page):
    blocks = (block.partition("\n") for block in FENCED.findall(text_of(page)))
    code = (body.removesuffix("```") for fence, _, body in blocks if fence.startswith("```py"))
    return [block for block in code if not any(call in block for call in NEEDS_A_HOST)]


def command_named(words):
    command = cli
    for word in words:
        if isinstance(command, click.Group):
            command = command.get_command(click.Context(command), word) or command
    return command


def flags_of(command):
    return {"--help", *(flag for own in command.params for flag in own.opts + own.secondary_opts)}


def shell_words(line):
    """As a shell splits it: a pattern is expanded unless it is quoted."""
    for word in shlex.split(line, comments=True):
        bare = "*" in word and f'"{word}"' not in line and f"'{word}'" not in line
        yield from sorted(map(str, Path().glob(word))) if bare else [word]


def write_features(path, source, keep=slice(None)):
    meta, _, shapes, columns = raw.read(source, layer=0)
    columns = [column[keep] for column in columns]
    raw.write(path, shapes[keep], columns, meta["fields"], crs=meta["crs"], geometry_type="Unknown")


def label_sample(path):
    """Stands in for the person who fills in `reference`, by agreeing with the map."""
    meta, _, points, columns = raw.read(path, layer=0)
    by_name = dict(zip(meta["fields"], columns, strict=True))
    by_name["reference"] = by_name.get("stratum", by_name["mapped"]).astype(str).astype(object)
    Path(path).unlink()
    raw.write(
        path, points, list(by_name.values()), list(by_name), crs=meta["crs"], geometry_type="Point"
    )


def write_images():
    with rasterio.open(SAMPLE / "olinda.tif") as scene:
        image, grid = scene.read(), {"crs": scene.crs, "transform": scene.transform}
    for name in ("scene", "a", "b", "june", "scenes/june", "scenes/july"):
        shutil.copy(SAMPLE / "olinda.tif", f"{name}.tif")
    write_raster("before.tif", image, **grid)
    write_raster("after.tif", np.hstack([image[:, :-40], image[:, :40]]), **grid)
    rasterio.shutil.copy("scene.tif", "mosaic.vrt", driver="VRT")
    write_raster("stack.tif", [*image, image[0] // 2, (image[0] > 200) * np.uint8(4)], **grid)
    for folder in (".", "b"):
        write_raster(f"{folder}/dem.tif", np.indices(image[0].shape, "int16")[0], **grid)
        write_raster(f"{folder}/soil.tif", image[3] // 64 + 1, **grid)
    for day, values, cloud, _ in simulate_season(days_from("2024-01-10", 16, 45)):
        write_raster(f"dates/{day}.tif", values, **grid)
        write_raster(f"clouds/{day}.tif", cloud.astype("uint8"), **grid)
    Path("scenes.csv").write_text("image,labels,output\njune.tif,training.gpkg,june-map.tif\n")


def write_labels():
    training, validation = SAMPLE / "training.geojson", SAMPLE / "validation.geojson"
    write_features("training.gpkg", training)
    write_features("a.gpkg", training)
    write_features("validation.gpkg", validation)
    write_features("area.gpkg", validation)
    write_features("north.gpkg", validation, slice(0, None, 2))
    write_features("south.gpkg", validation, slice(1, None, 2))

    meta, _, shapes, columns = raw.read(training)
    ids, names = (columns[list(meta["fields"]).index(name)] for name in ("id", "class"))
    polygons = {"crs": meta["crs"], "geometry_type": "Polygon"}
    raw.write("parcels.shp", shapes, [ids, names], ["LULC_ID", "LULC_NAME"], **polygons)
    raw.write("districts.gpkg", shapes, [names], ["name"], **polygons)
    for name in ("water", "forest"):
        raw.write(f"classes/{name}.shp", shapes[names == name], [], [], **polygons)


def write_results():
    for method in ("maxlike", "forest"):
        samples = ["--save-samples", "test.csv"] * (method == "maxlike")
        run("train", "scene.tif", "-l", "a.gpkg", "-m", method, "-o", f"{method}.rsc", *samples)
        run("classify", "scene.tif", "--model", f"{method}.rsc", "-o", f"{method}.tif")
    shutil.copy("maxlike.rsc", "model.rsc")
    for name, source in {"map": "maxlike", "north": "maxlike", "south": "forest"}.items():
        shutil.copy(f"{source}.tif", f"{name}.tif")
    shutil.copy("maxlike.tif", "map_2015.tif")
    shutil.copy("forest.tif", "map_2025.tif")
    run("signatures", "export", "model.rsc", "-o", "classes.gsg")
    assessed = run("accuracy", "map.tif", "-l", "validation.gpkg", "--json", "--csv", "2021.csv")
    for year in (2019, 2020, 2021):
        Path(f"{year}.json").write_text(assessed.stdout)
    Path("matrix.csv").write_text("map\\reference,water,forest\nwater,48,2\nforest,5,45\n")
    Path("pixels.csv").write_text("class,pixels\nwater,2000\nforest,8000\n")
    Path("labels.csv").write_text("map,reference\nwater,water\nwater,forest\nforest,forest\n")


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The files that the manual names, made from the sample scene."""
    folder = tmp_path_factory.mktemp("stand-ins")
    for name in ("b", "classes", "clouds", "dates", "scenes"):
        (folder / name).mkdir()
    with chdir(folder):
        write_images()
        write_labels()
        write_results()
    return folder


def simulated_catalogue(request):
    """The address of a catalogue on this computer, with a season made from the sample scene."""
    server = request.getfixturevalue("server")
    keys = "blue green red nir swir16 swir22".split()
    for day, values, cloud, grid in (
        [] if server.items else simulate_season(days_from("2024-01-10", 8, 45))
    ):
        bands = dict(zip(keys, values + 1000, strict=True))
        server.add_item(day, bands, scl=np.where(cloud, 9, 4).astype("uint8"), **grid)
    return server.url


def label_in_anderson_classes():
    """The page on class schemes takes labels that follow one."""
    codes = {1: 52, 2: 42, 3: 61, 4: 32, 5: 11, 6: 72}
    for name in ("training", "validation"):
        layer = json.loads((SAMPLE / f"{name}.geojson").read_text())
        for feature in layer["features"]:
            feature["properties"] = {"class": codes[feature["properties"]["id"]]}
        Path(f"{name}.gpkg").unlink()
        write_features(f"{name}.gpkg", json.dumps(layer).encode())


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)])
def test_commands_run(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLE, "sample_data")
    # Keep `qgis install` away from the real QGIS.
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr("rsclass.api.qgis._own_program", lambda: "rsclass")  # may not be installed
    for profile in ("default", "fieldwork"):
        Path("QGIS3/profiles", profile, "QGIS").mkdir(parents=True)
    if page not in WALKTHROUGHS:
        shutil.copytree(request.getfixturevalue("stand_ins"), ".", dirs_exist_ok=True)
    if page == "docs/class-schemes.md":
        label_in_anderson_classes()

    for line in commands_in(page):
        print("rsclass", line)
        for pattern, replacement in SUBSTITUTIONS.items():
            line = re.sub(pattern, replacement, line)
        if line.startswith("search"):
            line = re.sub(r"--catalog \S+", f"--catalog {simulated_catalogue(request)}", line)
        if page == "docs/reference.md":  # its examples do not follow from each other
            shutil.copy("maxlike.rsc", "model.rsc")
        words = list(shell_words(line))
        if page not in WALKTHROUGHS and "--overwrite" in flags_of(command_named(words)):
            words.append("--overwrite")
        if words[0] in ("sample", "suggest"):
            points = Path(words[words.index("-o") + 1])
            points.unlink(missing_ok=True)  # even --overwrite spares a labelled file
            run(*words)
            label_sample(points)
        else:
            run(*words)


def test_the_python_page_s_examples_are_found():
    blocks = (block for block in python_in("docs/python.md") if block.startswith(">>>"))
    assert sum(len(doctest.DocTestParser().get_examples(block)) for block in blocks) > 30


@pytest.mark.parametrize("page", [page for page in PAGES if python_in(page)])
def test_python_runs(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLE, "sample_data")
    if not any("sample_data/" in block for block in python_in(page)):
        shutil.copytree(request.getfixturevalue("stand_ins"), ".", dirs_exist_ok=True)
    names = {"rsclass": rsclass}
    for block in python_in(page):
        if block.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            names = session.globs
        else:
            exec(block, names)


@pytest.mark.parametrize("page", PAGES)
def test_commands_in_prose_have_those_options(page):
    spans = re.findall(r"`(?:rsclass )?([^`]+)`", FENCED.sub("", text_of(page)))
    for words in (span.split() for span in spans):
        if words and words[0] in COMMANDS:
            flags = {word for word in words if re.fullmatch(r"--?[a-z][a-z-]*", word)}
            assert flags <= flags_of(command_named(words)), words


def anchors_of(path):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", text_of(path)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', FENCED.sub("", text_of(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


def test_the_reference_is_current():
    generated = subprocess.check_output(
        [sys.executable, ROOT / "docs/make_reference.py"], text=True
    )
    assert text_of("docs/reference.md") == generated, "Run make docs."
