import ast
import inspect
import subprocess
import sys

import pytest
from support import ROOT, SAMPLE

import rsclass

FUNCTIONS = [name for name in rsclass.__all__ if inspect.isfunction(getattr(rsclass, name))]


def test_whatever_a_command_calls_is_public():
    called = {
        alias.name
        for path in (ROOT / "rsclass/cli").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("rsclass.api.")
        for alias in node.names
    }
    assert "classify" in called
    assert called <= set(rsclass.__all__)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_is_documented(name):
    assert getattr(rsclass, name).__doc__
    assert f"`{name}`" in (ROOT / "docs/python.md").read_text(encoding="utf-8")


def test_names_are_offered_for_completion():
    assert {"classify", "Rules"} <= set(dir(rsclass))
    assert not hasattr(rsclass, "clasify")


def test_libraries_load_only_when_needed():
    script = """
import sys
from rsclass import errors, qgis
assert "numpy" not in sys.modules
from rsclass import *
heavy = {"sklearn", "lightgbm", "matplotlib", "numba", "distributed"} & set(sys.modules)
assert classify and not heavy, heavy
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_plain_classify_loads_only_what_it_uses(tmp_path):
    model = tmp_path / "m.rsc"
    rsclass.train(SAMPLE / "olinda.tif", SAMPLE / "training.geojson", model)
    script = """
import sys
from rsclass import classify
classify(*sys.argv[1:])
unused = "api.train api.mosaic features.recipe features.source vectors assessment".split()
assert not (loaded := [name for name in unused if f"rsclass.{name}" in sys.modules]), loaded
"""
    files = SAMPLE / "olinda.tif", model, tmp_path / "map.tif"
    subprocess.run([sys.executable, "-c", script, *files], check=True)


def test_work_on_a_model_alone_does_not_load_gdal():
    script = """
import sys
from rsclass import edit_signatures, separability
assert separability(sys.argv[1]).to_json() and "rasterio" not in sys.modules
"""
    model = ROOT / "tests/model/frozen/signatures.rsc"
    subprocess.run([sys.executable, "-c", script, model], check=True)
