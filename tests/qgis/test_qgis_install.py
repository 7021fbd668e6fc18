"""Installing the plugin, the description that its forms come from, and running the program.

None of this needs QGIS.
"""

import ast
import configparser
import json
import os
import sys
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

import click
import pytest
from support import ROOT, refusal, run

from rsclass import __version__
from rsclass.cli import cli, options
from rsclass.cli.forms import LEFT_OUT, all_commands, describe_command, describe_forms, spelling_of
from rsclass.methods.table import METHODS, method_names
from rsclass.qgis import program

PLUGIN = Path("python", "plugins", "rsclass_provider")


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path)
    folder = tmp_path / "QGIS3" / "profiles"
    for name in ("default", "fieldwork"):
        (folder / name / "QGIS").mkdir(parents=True)
    return folder


def fields_of(name):
    [command] = [item for item in describe_forms()["commands"] if item["name"] == name]
    return {field["name"]: field for field in command["fields"]}


def test_install_fills_in_a_program_that_runs(profiles):
    assert "First tick rsclass" in run("qgis", "install").stdout
    path = (profiles / "default" / PLUGIN / "program.txt").read_text()
    assert program.describe(path) == json.loads(run("qgis", "describe").stdout)


def test_install_goes_to_the_profile_that_qgis_starts_with(profiles):
    (profiles / "profiles.ini").write_text("[core]\ndefaultProfile=fieldwork\n")
    run("qgis", "install")
    assert [path.parts[-4] for path in profiles.glob(f"*/{PLUGIN}")] == ["fieldwork"]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "plugins", [b"", b"[PythonPlugins]\nother=true\nrsclass_provider=false\n\n"]
)
def test_install_enables_the_plugin_and_keeps_other_settings(profiles, plugins, newline):
    settings = profiles / "fieldwork" / "QGIS" / "QGIS3.ini"
    before = (plugins + b'[UI]\nstate="@ByteArray(\\0\\xff;%)"\nA\\b=caf\xe9\n').replace(
        b"\n", newline
    )
    settings.write_bytes(before)
    run("qgis", "install", "--profile", "fieldwork")
    stale = profiles / "fieldwork" / PLUGIN / "stale.py"
    stale.touch()
    assert "tick" not in run("qgis", "install", "--profile", profiles / "fieldwork").stdout
    assert not stale.exists()
    parsed = configparser.ConfigParser()
    parsed.read(settings, "latin-1")
    assert parsed["PythonPlugins"]["rsclass_provider"] == "true"
    lost = set(before.splitlines(True)) - set(settings.read_bytes().splitlines(True))
    assert lost <= {b"rsclass_provider=false" + newline}


def test_a_missing_profile_is_refused(profiles, tmp_path):
    assert "default, fieldwork" in refusal("qgis", "install", "--profile", "feildwork")
    assert "no folder" in refusal("qgis", "install", "--profile", tmp_path / "absent")
    profiles.rename(tmp_path / "elsewhere")
    assert "Start QGIS once" in refusal("qgis", "install")


def test_the_zip_is_one_plugin_folder_with_no_local_path(tmp_path):
    path = tmp_path / "plugin.zip"
    run("qgis", "zip", "-o", path)
    with ZipFile(path) as archive:
        names = archive.namelist()
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("rsclass_provider/metadata.txt").decode())
    assert {name.partition("/")[0] for name in names} == {"rsclass_provider"}
    assert "rsclass_provider/__init__.py" in names
    assert "rsclass_provider/program.txt" not in names
    assert metadata["general"]["version"] == __version__
    assert "already exists" in refusal("qgis", "zip", "-o", path)


@pytest.mark.parametrize("path", sorted(ROOT.glob("rsclass/qgis/*.py")), ids=lambda path: path.name)
def test_the_plugin_needs_only_what_an_old_qgis_has(path):
    nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    modules += [item.name for node in nodes if isinstance(node, ast.Import) for item in node.names]
    allowed = {"qgis", "processing", *sys.stdlib_module_names}
    assert {module.partition(".")[0] for module in modules} <= allowed


def test_every_option_has_a_field_unless_it_is_left_out():
    forms = {" ".join(form["words"]): form for form in describe_forms()["commands"]}
    for name, command in all_commands(cli):
        if not name.startswith("qgis "):
            flags = {field["flag"] or field["name"] for field in forms[name]["fields"]}
            assert set(map(spelling_of, command.params)) <= flags | LEFT_OUT, name


def test_every_output_has_an_ending_for_its_temporary_file():
    fields = (field for form in describe_forms()["commands"] for field in form["fields"])
    assert [f["flag"] for f in fields if f["kind"] == "output" and not f["ending"]] == []


def test_context_can_be_turned_on_and_off():
    fields = fields_of("classify")
    assert [fields[name]["flag"] for name in ("context", "no-context")] == [
        "--context",
        "--no-context",
    ]


def test_a_new_option_gets_a_field_by_its_type():
    @click.command("new")
    @click.option("--size", type=click.IntRange(3, 9), default=5)
    @click.option("--shape", type=click.Choice(["disc", "square"]))
    @click.option("--weights", type=options.INPUT)
    @click.option("--log", type=options.OUTPUT)
    @click.option("--edges/--no-edges", default=True)
    def command():
        """Does something new."""

    size, shape, weights, log, edges = describe_command(command, "new")["fields"]
    assert (size["kind"], size["low"], size["high"], size["default"]) == ("whole", 3, 9, 5)
    assert (shape["choices"], shape["default"]) == (["disc", "square"], None)
    assert (weights["kind"], log["kind"]) == ("file", "output")
    assert (edges["default"], edges["off"]) == (True, "--no-edges")


def test_method_parameters_are_offered_where_they_apply():
    train, classify = fields_of("train"), fields_of("classify")
    for name in method_names("rule", "regions", "learner"):
        for parameter in METHODS[name].parameters:
            assert train[f"param-{parameter.name}"]["methods"][name]["default"] == parameter.default
    assert "maxlike" not in train["param-cap"]["methods"]
    assert classify["param-covariance"]["choices"] == ["class", "pooled"]
    assert "param-trees" not in classify


def test_qgis_folders_leave_the_path_on_windows(tmp_path):
    ours, theirs = str(tmp_path / "tools"), str(tmp_path / "QGIS" / "bin")
    inherited = {"OSGEO4W_ROOT": str(tmp_path / "QGIS"), "PATH": theirs + os.pathsep + ours}
    cleaned = program.clean_environment(inherited | {"GDAL_HTTP_TIMEOUT": "5", "PROJ_LIB": theirs})
    assert (cleaned["PATH"], cleaned["GDAL_HTTP_TIMEOUT"]) == (ours, "5")
    assert "PROJ_LIB" not in cleaned


def test_a_crash_is_reported_with_its_last_words():
    feedback = mock.Mock(isCanceled=lambda: False)
    script = "import sys; print('Warning: odd', file=sys.stderr); 1 / 0"
    with pytest.raises(program.ProgramError, match=r"(?s)status 1.*ZeroDivisionError"):
        program.run([sys.executable, "-c", script], feedback)
    feedback.pushWarning.assert_called_once_with("Warning: odd")


def test_cancel_kills_a_program_that_will_not_stop(monkeypatch):
    monkeypatch.setattr(program, "_SECONDS_TO_STOP", 0.1)
    feedback = mock.Mock()
    feedback.isCanceled = lambda: feedback.pushInfo.called
    script = (
        "import signal, sys, time; signal.signal(signal.SIGTERM, signal.SIG_IGN);"
        "print('deaf', file=sys.stderr, flush=True); time.sleep(60)"
    )
    with pytest.raises(program.ProgramError, match="Cancelled"):
        program.run([sys.executable, "-c", script], feedback)


def test_a_plugin_of_another_format_asks_to_be_installed_again(profiles, monkeypatch):
    run("qgis", "install")
    monkeypatch.setattr(program, "FORMAT", 0)
    with pytest.raises(program.ProgramError, match="rsclass qgis install"):
        program.describe((profiles / "default" / PLUGIN / "program.txt").read_text())
