"""Print what the tests need, from pyproject.toml; with --lowest, at the lower bounds."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
for names in (project["dependencies"], *extras):
    for name in names:
        print(re.sub(r">=([^,;]+)[^;]*", r"==\1", name) if "--lowest" in sys.argv else name)
print("hypothesis", "pytest", "pytest-xdist", sep="\n")
