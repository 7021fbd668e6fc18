"""Run one case: the command, the Python call, then the peers, each as a whole process."""

import json
import os
import shutil
from dataclasses import replace
from datetime import date
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import agreement
from benchmarks.calls import RSCLASS, Call
from benchmarks.cases import BY_NAME, CLASSIFY, Case
from benchmarks.inputs import OUTPUTS, files_of, training_options
from benchmarks.peers import Job, Peer
from benchmarks.peers.libraries import script
from benchmarks.process import Command, Timing, measure, run
from benchmarks.results import Result, Rival, hardware
from benchmarks.sources import ORIGIN
from benchmarks.workloads import FOLDER, Workload, workload
from rsclass.kernels.cache import cache_folder

_MAP_WORDS = ("MAP", "RIVAL", "SPECKLED")
_own_seconds: dict[str, float] = {}  # of this run only, for baselines


def run_case(case: Case, peers: list[Peer]) -> Result:
    data = workload(case.workload)
    with TemporaryDirectory(dir=FOLDER) as name:
        # Both of ours write to one place, since their results may name it.
        outputs, by_command = Path(name, "out"), Path(name, "command")
        call = _call(case, data, outputs)
        ours = _time_command(case, outputs)
        outputs.rename(by_command)
        python = _time(case, call.python(), outputs, runs=2)
        same = agreement.same_files(by_command, outputs) and (
            "--json" not in call.options or json.loads(ours.stdout) == json.loads(python.stdout)
        )
        rivals = [_time_peer(peer, case, outputs, json.loads(python.stdout)) for peer in peers]
    if case.baseline:
        rivals.append(_baseline(BY_NAME[case.baseline], data))
    before = _seconds_of(BY_NAME[case.after]) if case.after else 0
    has_floor = (case.method, case.command) == ("maxlike", CLASSIFY) and data.name != "small"
    return Result(
        case=case.name,
        pixels=data.pixels,
        seconds=ours.seconds + before,
        python_seconds=python.seconds + before,
        same_from_python=same,
        floor_seconds=_floor(data) if has_floor else None,
        peak_mb=max(ours.peak_mb, python.peak_mb),
        runs=ours.runs,
        rivals=rivals,
        version=_version(),
        hardware=hardware(),
        data=ORIGIN,
        date=date.today().isoformat(),
    )


@cache
def _version() -> str:
    return run([RSCLASS, "--version"]).split()[-1]


def _call(case: Case, data: Workload, outputs: Path) -> Call:
    return Call.parse(case.command, files_of(case, data, outputs))


def _time_command(case: Case, outputs: Path) -> Timing:
    timing = _time(case, _call(case, workload(case.workload), outputs).command_line(), outputs)
    _own_seconds[case.name] = timing.seconds
    return timing


def _time(case: Case, command: Command, outputs: Path, runs: int = 3) -> Timing:
    files = files_of(case, workload(case.workload), outputs)
    inputs = [
        path for word in case.command.split() if word not in OUTPUTS for path in files.get(word, [])
    ]
    kernels = outputs.with_name("kernels")
    folders = [outputs, kernels] if case.cold else [outputs]
    variables = {"RSCLASS_CACHE_DIR": str(kernels)} if case.cold else {}
    reset = partial(_empty, *folders)
    return measure(command, reset, inputs=inputs, cache=cache_folder(), runs=runs, **variables)


def _time_peer(peer: Peer, case: Case, ours: Path, document: dict) -> Rival:
    data = workload(case.workload)
    with TemporaryDirectory(dir=FOLDER) as scratch:
        outputs = Path(scratch, "out")
        files = files_of(case, data, outputs)
        call = Call.parse(f"{case.command} {training_options(case)}", files)
        maps = [path for word, [path, *_] in call.arguments.items() if word in _MAP_WORDS]
        job = Job(
            case.peer_method or case.method,
            maps or [*data.images, *call.arguments.get("LATER", [])],
            Path(call.options.get("-l", [data.labels])[0]),
            Path(scratch),
            Path(call.options.get("-o", [outputs])[0]),
            call.task,
            call.options,
        )
        command, reset = peer.prepare(job), partial(_empty, outputs)
        theirs = measure(command, reset, inputs=[*job.images, job.labels])
        if job.output.suffix == ".tif":
            share = agreement.of_rasters(ours / job.output.name, job, peer.first_class)
        else:
            share = agreement.of_figures(document, job, theirs.stdout)
    return Rival(peer.name, peer.version(), theirs.seconds, theirs.peak_mb, share)


def _baseline(other: Case, data: Workload) -> Rival:
    """Another case's time, scaled to these pixels. Its time on the small scene is start-up."""
    scale = data.pixels / workload(other.workload).pixels
    name, seconds = f"our {other.name}", _seconds_of(other)
    if scale != 1:
        start = _seconds_of(replace(other, name=f"{other.name}-start", workload="small"))
        name, seconds = f"{name} x {scale:.3g}", start + max(seconds - start, 0) * scale
    return Rival(name, None, round(seconds, 3), None, None)


def _seconds_of(case: Case) -> float:
    if case.name not in _own_seconds:
        with TemporaryDirectory(dir=FOLDER) as scratch:
            _time_command(case, Path(scratch, "out"))
    return _own_seconds[case.name]


@cache
def _floor(data: Workload) -> float:
    with TemporaryDirectory(dir=FOLDER) as scratch:
        job = Job("", list(data.images), data.labels, Path(scratch), Path(os.devnull))
        return measure(script("read", job), lambda: None, inputs=data.images, runs=2).seconds


def _empty(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
