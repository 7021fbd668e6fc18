"""Time each feature from the shell, Python and QGIS: `python -m benchmarks.features [NAME]...`.

Nothing was tuned to these inputs. QGIS's time is that of the whole background task, as its dialog
starts it.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks import agreement
from benchmarks.calls import Call
from benchmarks.cases import CHANGE, CLASSIFY, SMOOTH, TRAIN, UNMIX, WITH_PROBABILITIES, Case
from benchmarks.inputs import files_of
from benchmarks.process import measure
from benchmarks.results import hardware
from benchmarks.workloads import FOLDER, workload
from rsclass.cli.forms import describe_forms
from rsclass.kernels.cache import cache_folder
from tests.qgis_session import has_qgis, started_qgis

SCENES, SEASONS = ("real-slovenia", "gewata"), ("real-tanzania", "series-zstd")
_QUARTERS = "--series --every 3m"


def _feature(name: str, command: str, inputs: tuple[str, str] = SCENES, **more: Any) -> list[Case]:
    return [Case(name, each, command=command, **more) for each in inputs]


FEATURES = [
    _feature("cluster", "cluster IMAGE -o OUTPUT"),
    _feature("train", f"{TRAIN} -m forest"),
    _feature("train-auto", f"{TRAIN} -m auto"),
    _feature("train-report", f"{TRAIN} --report PAGE"),
    _feature("classify", CLASSIFY, method="forest"),
    _feature("classify-auto", CLASSIFY, method="auto"),
    _feature("probabilities", WITH_PROBABILITIES),
    _feature("parcels", f"{CLASSIFY} --parcels ZONES"),
    _feature("suggest", "suggest IMAGE --model MODEL -o SAMPLE"),
    _feature("unmix", UNMIX),
    _feature("smooth", f"{SMOOTH} --majority 3 --sieve 10"),
    _feature("sample", "sample MAP -o SAMPLE -n 300"),
    _feature("accuracy", "accuracy MAP -l POINTS --report PAGE"),
    _feature("compare", "compare MAP RIVAL -l POINTS --report PAGE"),
    _feature("change-images", f"{CHANGE} --report PAGE"),
    _feature("change-maps", "change MAP RIVAL -o OUTPUT --report PAGE"),
    _feature("areas", "areas MAP --zones ZONES -o TABLE"),
    _feature("polygons", "polygons MAP -o PACKAGE"),
    _feature("signatures", "signatures plot MODEL IMAGE -l LABELS --out-dir PLOTS"),
    _feature("composite", "composite IMAGE -o OUTPUT --every 3m", SEASONS),
    _feature("series-train", f"{TRAIN} -m forest {_QUARTERS}", SEASONS),
    _feature("series-classify", CLASSIFY, SEASONS, method="forest", training=_QUARTERS),
]
BY_NAME = {cases[0].name: cases for cases in FEATURES}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BY_NAME)), metavar="[NAME]...")
def main(names: tuple[str, ...]) -> None:
    """Only a failure, or results that differ between the three, make the exit status 1."""
    if not has_qgis():
        raise click.ClickException("QGIS is not installed. See docs/qgis.md.")
    click.echo(f"{hardware()}\n")
    click.echo("| Feature | Small: shell | Python | QGIS | Large: shell | Python | QGIS | MB |")
    click.echo("|---" + "|--:" * 7 + "|")
    with TemporaryDirectory(dir=FOLDER) as scratch, started_qgis(Path(scratch)) as qgis:
        for name in names or BY_NAME:
            small, large = (_timed(case, Path(scratch), qgis) for case in BY_NAME[name])
            seconds = " | ".join(f"{each:.2f}" for each in (*small[:3], *large[:3]))
            click.echo(f"| {name} | {seconds} | {large[3]:.0f} |")


def _timed(case: Case, scratch: Path, qgis: Callable[..., Any]) -> tuple[float, ...]:
    """The seconds of each interface, and the shell's peak memory."""
    outputs, by_shell = scratch / "out", scratch / "shell"
    call = Call.parse(case.command, files_of(case, workload(case.workload), outputs))

    def empty(folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()

    def require_same(interface: str) -> None:
        if not agreement.same_files(by_shell, outputs):
            raise click.ClickException(f"{case.name} on {case.workload} differs from {interface}.")

    timed = partial(measure, reset=partial(empty, outputs), cache=cache_folder(), runs=1)
    shell = timed(call.command_line())
    shutil.rmtree(by_shell, ignore_errors=True)
    outputs.rename(by_shell)
    python = timed(call.python())
    require_same("Python")
    empty(outputs)
    outcome = qgis("run", *_filled_form(call))
    if not outcome["ok"]:
        raise click.ClickException(f"{case.name} failed in QGIS: {outcome['errors'][0]}")
    require_same("QGIS")
    return shell.seconds, python.seconds, outcome["seconds"], shell.peak_mb


def _filled_form(call: Call) -> tuple[str, dict[str, object]]:
    """The algorithm's name, and its parameters."""
    [form] = [form for form in describe_forms()["commands"] if form["words"] == call.task.split()]
    spelled = {"-o": "--output", "-l": "--labels", "-m": "--method", "-n": "--size"}
    options = {spelled.get(flag, flag): values for flag, values in call.options.items()}
    arguments = [list(map(str, paths)) for paths in call.arguments.values()]
    parameters: dict[str, object] = {}
    for field in form["fields"]:
        name, kind = field["name"].upper().replace("-", "_"), field["kind"]
        if field["flag"] is None:
            values = sum(arguments, []) if kind == "rasters" else arguments.pop(0)  # noqa: RUF017
        elif (values := options.get(field["flag"])) is None:
            continue
        if kind in ("scene", "series"):
            parameters[f"{name}_FILES"] = ";".join(values)
        elif kind == "layer" and values[0].endswith(".tif"):
            parameters[f"{name}_RASTER"] = values[0]
        else:
            parameters[name] = values if kind == "rasters" else values[0] if values else True
    return form["name"], parameters


if __name__ == "__main__":
    main()
