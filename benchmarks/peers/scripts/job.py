"""The job that a peer's script is given, as a JSON file: `python SCRIPT.py JOB.json`.

The scripts here are what a competent analyst would write around a Python library. They run in the
peers' environment, so they import nothing of this project. One that writes no raster ends by
printing the figure that `benchmarks.agreement` compares with ours.
"""

import json
import sys
from pathlib import Path

_job = json.loads(Path(sys.argv[1]).read_bytes())

LIBRARY: str = _job["library"]
TASK: str = _job["task"]
METHOD: str = _job["method"]
INPUTS: list[str] = _job["images"]
LABELS: str = _job["labels"]
OUTPUT: str = _job["output"]
MODEL = Path(_job["scratch"], "model.pickle")
OPTIONS: dict[str, list[str]] = _job["options"]  # the values of each option of our command


def option(flag: str, default: str = "") -> str:
    return OPTIONS.get(flag, [default])[0]
