"""Python libraries, run through the scripts in scripts/, from .venv-peers if that exists."""

import json
import sys
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

from benchmarks.peers import Job, Peer
from benchmarks.process import Command, CommandFailed, run
from benchmarks.sources import ROOT

OUR_PYTHON = Path(sys.executable)
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
PYTHON = PEERS_PYTHON if PEERS_PYTHON.exists() else OUR_PYTHON


def script(name: str, job: Job, library: str = "", python: Path = PYTHON) -> Command:
    description = job.scratch / f"{name}.json"
    description.write_text(json.dumps(asdict(job) | {"library": library}, default=str))
    return [python, Path(__file__).with_name("scripts") / f"{name}.py", description]


@cache
def _version(python: Path, *packages: str) -> str | None:
    code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    try:
        return run([python, "-c", code, *packages]).split()[0]
    except CommandFailed:
        return None


def _prepare(library: str, python: Path, job: Job) -> Command:
    name = job.task.split()[0]
    if "--every" in job.options:
        if name == "classify":
            run(script("series", replace(job, task="train"), library, python))
        return script("series", job, library, python)
    if name == "compare":
        name = "train" if "-m" in job.options else "accuracy"
    if name in ("classify", "unmix"):
        features = {flag: job.options[flag] for flag in job.options.keys() & {"--features"}}
        run(script("train", replace(job, options=features), library, python))
    return script(name, job, library, python)


def _peer(name: str, library: str, *packages: str, python: Path = PYTHON) -> Peer:
    return Peer(name, partial(_version, python, *packages), partial(_prepare, library, python))


SKLEARN = _peer("scikit-learn", "sklearn", "scikit-learn")
INTELEX = _peer("scikit-learn-intelex", "sklearnex", "scikit-learn-intelex")
LIGHTGBM = _peer("LightGBM", "lightgbm", "lightgbm")
ONEDAL = _peer("oneDAL", "daal4py", "scikit-learn-intelex", "lightgbm")
SPECTRAL = _peer("Spectral Python", "spectral", "spectral")
NUMPY = _peer("NumPy", "numpy", "numpy")
NANMEDIAN = _peer("NumPy's nanmedian", "nanmedian", "numpy")
TEXTBOOK_IRMAD = _peer("NumPy, fitting every pixel", "every pixel", "numpy")
EXACTEXTRACT = _peer("exactextract", "", "exactextract", "geopandas")
SCIPY = _peer("SciPy", "scipy", "scipy")
# These need libraries that come with rsclass.
MATPLOTLIB = _peer("Matplotlib", "sklearn", "matplotlib", python=OUR_PYTHON)
SKIMAGE = _peer("scikit-image", "sklearn", "scikit-image", python=OUR_PYTHON)
