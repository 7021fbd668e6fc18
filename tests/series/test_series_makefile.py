"""The Makefile of docs/batch.md, run by real Make on a simulated catalogue."""

import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from catalogue import COLLECTION
from seasons import days_from, simulate_season
from support import ROOT, RSCLASS, SAMPLE, run_json


@pytest.mark.linux
def test_a_year_s_labels_map_the_next(server, tmp_path):
    keys = "blue green red nir swir16 swir22".split()
    days = [*days_from("2024-01-10", 8, 45), *days_from("2025-01-25", 7, 50)]
    for day, values, cloud, grid in simulate_season(days):
        bands = dict(zip(keys, values + 1000, strict=True))
        server.add_item(day, bands, scl=np.where(cloud, 9, 4).astype("uint8"), **grid)
    [makefile] = re.findall(r"```make\n(.*?)```", (ROOT / "docs/batch.md").read_text(), re.DOTALL)
    (tmp_path / "Makefile").write_text(makefile.replace(".gpkg", ".geojson"))
    shutil.copy(SAMPLE / "training.geojson", tmp_path)
    shutil.copy(SAMPLE / "validation.geojson", tmp_path / "area.geojson")

    # An outer Make must not pass its own flags and variables on.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    make = ["make", "2025.tif", f"CATALOG={server.url}", f"COLLECTION={COLLECTION}"]
    make.append(f"RSCLASS={shlex.join(RSCLASS)}")
    subprocess.run(make, cwd=tmp_path, env=environment, check=True)
    assessed = run_json("accuracy", tmp_path / "2025.tif", "-l", SAMPLE / "validation.geojson")
    assert assessed["overall_accuracy"] > 0.8
    assert subprocess.run([*make, "-q"], cwd=tmp_path, env=environment).returncode == 0
