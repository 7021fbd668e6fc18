"""The Makefile in examples/, run by real Make on the sample scene."""

import csv
import os
import re
import shlex
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from support import ROOT, RSCLASS, SAMPLE, read_raster, run_json

pytestmark = pytest.mark.skipif(
    os.name != "posix" or not shutil.which("make"), reason="needs GNU Make"
)

# An outer Make must not pass its own flags and variables on.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
MAKE = ["make", "-j2", f"RSCLASS={shlex.join(RSCLASS)}"]


def make(folder, *words, status=0):
    done = subprocess.run(
        [*MAKE, *words], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done


def steps(done):
    """Each command that Make ran or would run, with the first file that it names."""
    return sorted(re.findall(r"-m rsclass ((?:train|classify|accuracy) \S+)", done.stdout))


def lay_out(folder):
    shutil.copy(ROOT / "examples" / "Makefile", folder)
    shutil.copy(SAMPLE / "olinda.tif", folder / "training.tif")
    shutil.copy(SAMPLE / "training.geojson", folder)
    (folder / "scenes").mkdir()
    (folder / "reference").mkdir()
    for name in "abc":
        shutil.copy(SAMPLE / "olinda.tif", folder / f"scenes/{name}.tif")
    shutil.copy(SAMPLE / "validation.geojson", folder / "reference/a.geojson")
    shutil.copy(SAMPLE / "training.geojson", folder / "reference/b.geojson")
    return folder


def accuracies(folder):
    with (folder / "results/summary.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert "measure" not in {row["measure"] for row in rows}
    return [float(row["value"]) for row in rows if row["measure"] == "overall_accuracy"]


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    folder = lay_out(tmp_path_factory.mktemp("project"))
    assert len(steps(make(folder))) == 6
    return folder


@pytest.fixture
def built(first_build, tmp_path):
    return shutil.copytree(first_build, tmp_path / "project")


def test_the_summary_holds_each_assessed_map(built):
    assert accuracies(built) == [
        run_json(
            "accuracy",
            built / f"results/maps/{name}.tif",
            "-l",
            built / f"reference/{name}.geojson",
        )["overall_accuracy"]
        for name in "ab"
    ]
    assert (built / "results/maps/c.tif").exists()
    make(built, "--question")


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ("scenes/a.tif", ["accuracy results/maps/a.tif", "classify scenes/a.tif"]),
        ("scenes/c.tif", ["classify scenes/c.tif"]),
        ("reference/b.geojson", ["accuracy results/maps/b.tif"]),
        ("reference/b.dbf", ["accuracy results/maps/b.tif"]),
    ],
)
def test_only_what_depends_on_a_change_is_rebuilt(built, changed, expected):
    (built / changed).touch()
    assert steps(make(built, "--dry-run")) == expected


@pytest.mark.parametrize(
    ("setting", "count"),
    [("TRAIN_OPTIONS=-m sam", 6), ("CLASSIFY_OPTIONS=-b 1,2", 5), ("MIN_ACCURACY=0.5", 2)],
)
def test_a_changed_setting_counts_as_a_change(built, setting, count):
    assert len(steps(make(built, "--dry-run", setting))) == count


def test_a_removed_scene_leaves_the_summary(built):
    (built / "scenes/b.tif").unlink()
    assert steps(make(built)) == []
    assert len(accuracies(built)) == 1


def test_low_accuracy_fails_the_build_every_time(built):
    for _ in range(2):
        assert "below the 1 required" in make(built, "MIN_ACCURACY=1", status=2).stderr


def test_a_name_that_make_would_split_is_refused(built):
    (built / "scenes/two words.tif").touch()
    assert "Rename: two words.tif" in make(built, status=2).stderr


def test_a_killed_build_resumes(tmp_path, first_build):
    folder = lay_out(tmp_path)
    with subprocess.Popen(MAKE, cwd=folder, env=ENVIRONMENT, start_new_session=True) as process:
        while not list(folder.glob("results/maps/.*.partial")):
            assert process.poll() is None
            time.sleep(0.002)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (folder / "results/summary.csv").exists()
    assert "train training.tif" not in steps(make(folder))
    assert accuracies(folder) == accuracies(first_build)
    for name in "abc":
        ours, theirs = (read_raster(f / f"results/maps/{name}.tif") for f in (folder, first_build))
        assert np.array_equal(ours, theirs)
