"""Measured results, their verdicts, and the JSON file that keeps them."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.cases import BY_NAME, Case

# Below these, by command or else by method, the two did not do the same job. Peers settle ties
# their own way, draw their own folds and random numbers, and may find quite other clusters.
LEAST_AGREEMENT = {"cluster": 0.5, "smooth": 0.85, "compare": 0.9, "svm": 0.98}
LEAST_AGREEMENT |= dict.fromkeys(
    ("forest", "extra-trees", "mlp", "tree", "bagging", "adaboost"), 0.7
)
LEAST_AGREEMENT |= dict.fromkeys(("boost", "knn", "vote"), 0.9)


@dataclass(frozen=True)
class Rival:
    name: str
    version: str | None  # this and the last two are None for another case of our own
    seconds: float
    peak_mb: float | None
    agreement: float | None


@dataclass(frozen=True)
class Result:
    case: str
    pixels: int
    seconds: float
    python_seconds: float
    same_from_python: bool
    floor_seconds: float | None  # of a script that only reads the scene
    peak_mb: float  # the larger of the command's and Python's
    runs: int
    rivals: list[Rival]
    version: str
    hardware: str
    data: str
    date: str

    @property
    def fastest(self) -> Rival | None:
        return min(self.rivals, key=lambda rival: rival.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        return self.fastest.seconds / self.seconds if self.fastest else None


def headroom(case: Case, result: Result) -> float | None:
    """Our speed as a multiple of the target's: under 1 is a miss. None without a target."""
    if case.seconds:
        return case.seconds / result.seconds
    if case.times_reading and result.floor_seconds:
        return case.times_reading * result.floor_seconds / result.seconds
    return result.ratio / case.ratio if result.ratio else None


def verdict(case: Case, result: Result) -> str:
    shares = [rival.agreement for rival in result.rivals if rival.agreement is not None]
    usual = LEAST_AGREEMENT.get(case.command.split()[0], LEAST_AGREEMENT.get(case.method, 0.99))
    room = headroom(case, result)
    lost = bool(case.peers and result.ratio and result.ratio < 1)
    faults = {
        "slower than its peer": lost,
        "too slow": room and room < 1 and not lost,
        "too much memory": result.peak_mb > case.peak_mb,
        "results disagree": min(shares, default=1) < (case.agreement or usual),
        "Python differs": not result.same_from_python,
        "no peer run" if case.peers else "no target": room is None,
    }
    return ", ".join(fault for fault, found in faults.items() if found) or "met"


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    processor = models[0] if models else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"


def load(path: Path) -> dict[str, Result]:
    stored = json.loads(path.read_bytes()) if path.exists() else []
    return {
        row["case"]: Result(**row | {"rivals": [Rival(**rival) for rival in row["rivals"]]})
        for row in stored
    }


def store(path: Path, result: Result) -> None:
    """Replace one case's result whole, so that a ratio never mixes two runs."""
    results = load(path) | {result.case: result}
    rows = [asdict(results[name]) for name in BY_NAME if name in results]
    path.write_text(json.dumps(rows, indent=1) + "\n")
