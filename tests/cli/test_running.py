"""What surrounds every command: completion, help, progress and signals."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support import RSCLASS, run, write_scene

from rsclass import settings
from rsclass.cli import COMMANDS, cli, running


@pytest.fixture
def classify(tmp_path):
    image, labels = write_scene(tmp_path)
    run("train", image, "-l", labels, "-o", tmp_path / "model.rsc")
    return ["classify", image, "--model", tmp_path / "model.rsc", "-o", tmp_path / "map.tif"]


def completions(line):
    words = line.split(" ")
    variables = {"COMP_WORDS": line, "COMP_CWORD": str(len(words) - 1)}
    result = CliRunner().invoke(
        cli, prog_name="rsclass", env={"_RSCLASS_COMPLETE": "bash_complete", **variables}
    )
    return result.stdout.split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rsclass cl", ["plain,cluster", "plain,classify"]),
        ("rsclass classify a.tif --out-", ["plain,--out-dir"]),
        ("rsclass train a.tif -m ma", ["plain,maxlike", "plain,mahalanobis"]),
        ("rsclass classify --model m", ["file,m"]),
        ("rsclass classify --out-dir m", ["dir,m"]),
    ],
)
def test_completion(line, expected):
    assert completions(line) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(command):
    assert f"  rsclass {command} " in run(command, "--help").stdout.partition("Example")[2]


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rsclass", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "classify" in done.stdout
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


def test_a_log_gets_no_progress(classify):
    assert "Classifying" not in run(*classify).stderr


def test_progress_as_json(classify):
    with settings.using(tile_size=32):
        lines = run(*classify, "--progress", "json", "-q").stderr.splitlines()
    steps = [step for step in map(json.loads, lines) if step["task"] == "Classifying"]
    assert steps == [{"task": "Classifying", "done": done, "total": 6} for done in range(7)]


def test_a_terminal_gets_a_bar_and_its_cursor_back(monkeypatch, capsys):
    monkeypatch.setattr(running, "_BAR_AFTER_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with running._progress("auto") as report:
        report("Classifying", 1, 4)
    shown = capsys.readouterr().err
    assert "Classifying" in shown
    assert "25%" in shown
    assert shown.rfind("\x1b[?25h") > shown.rfind("\x1b[?25l") >= 0


@pytest.mark.linux
def test_a_terminated_batch_leaves_only_whole_maps(classify, tmp_path):
    scenes = [shutil.copy(classify[1], tmp_path / f"scene{number}.tif") for number in range(200)]
    words = ["classify", "--each", *scenes, *classify[2:4], "--out-dir", tmp_path / "maps"]
    command = [*RSCLASS, *words, "--progress", "json", "-j", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if '"done": 2' in line)
        process.terminate()
        assert "Stopped." in process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert not list((tmp_path / "maps").glob(".*"))
    assert 2 <= len(list((tmp_path / "maps").glob("*.tif"))) < len(scenes)


@pytest.mark.linux
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "words",
    [
        *("signatures legend ccap", "signatures legend ccap --json", "qgis describe"),
        *("--help", "train --help", "--version"),
    ],
)
def test_a_full_disk_under_stdout_is_one_error(words, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    done = redirected(words, "> /dev/full")
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Cannot print the result: No space left")
    assert done.stderr.count("\n") == 1


@pytest.mark.linux
def test_a_closed_stdout_is_no_error():
    done = redirected("signatures legend ccap", ">&-")
    assert (done.returncode, done.stderr) == (0, "")


def redirected(words, redirection):
    command = ["sh", "-c", f'"$@" {words} {redirection}', "sh", *RSCLASS]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_an_output_is_not_written_under_another_format_s_ending(classify, tmp_path):
    assert "would be PNG" in run(*classify, "--quicklook", tmp_path / "a.JPG", status=2).stderr
    report = ["--report", tmp_path / "a.pdf"]
    assert "would be HTML" in run("accuracy", "matrix.csv", *report, status=2).stderr
    run(*classify, "--quicklook", tmp_path / "a.part")
