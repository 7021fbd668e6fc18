"""The wheel holds all that a job needs: it is built, installed and used outside the checkout."""

import json
import os
import subprocess
import sys
from zipfile import ZipFile

import pytest
from support import ROOT, SAMPLE

# One wheel serves the whole file.
pytestmark = pytest.mark.xdist_group("install")


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with rsclass alone. Its dependencies are those of this Python."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    output_of(*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    output_of(*pip, "install", "--no-deps", "--no-index", "--target", folder / "site", wheel)
    return folder / "site"


@pytest.fixture
def outside(site, tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(site)}
    return lambda *command: output_of(*command, cwd=tmp_path, env=environment)


@pytest.fixture
def rsclass(site, outside):
    [program] = site.glob("bin/rsclass*")
    return lambda *arguments: outside(program, *arguments)


def test_the_installed_copy_is_the_one_that_runs(site, outside):
    found = outside(sys.executable, "-c", "import rsclass; print(rsclass.__file__)")
    assert found.strip() == str(site / "rsclass" / "__init__.py")


def test_the_main_job(rsclass, tmp_path):
    scene = SAMPLE / "olinda.tif"
    rsclass("train", scene, "-l", SAMPLE / "training.geojson", "-o", "model.rsc")
    rsclass("classify", scene, "--model", "model.rsc", "-o", "map.tif")
    reference = ("-l", SAMPLE / "validation.geojson")
    assessed = rsclass("accuracy", "map.tif", *reference, "--report", "page.html", "--json")
    assert json.loads(assessed)["overall_accuracy"] > 0.9
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "mangrove" in page
    assert "font" in page.partition("</style>")[0]


@pytest.mark.parametrize(
    ("scheme", "member"), [("anderson", "Tundra"), ("ccap", "Palustrine"), ("cowardin", "Marine")]
)
def test_the_schemes_are_included(rsclass, scheme, member):
    assert member in rsclass("signatures", "legend", scheme)


def test_the_plugin_is_included(rsclass, tmp_path):
    rsclass("qgis", "zip", "-o", "plugin.zip")
    with ZipFile(tmp_path / "plugin.zip") as archive:
        packed = {name.rpartition("/")[2] for name in archive.namelist()}
    modules = {path.name for path in ROOT.glob("rsclass/qgis/*.py")}
    assert packed >= {"metadata.txt", "icon.svg", *modules}
