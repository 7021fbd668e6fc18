"""Three jobs, from downloads to a report, beside a script: `python -m benchmarks.whole_jobs`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import agreement, downloads
from benchmarks.calls import RSCLASS
from benchmarks.peers import Job
from benchmarks.peers.libraries import script
from benchmarks.process import Timing, measure
from benchmarks.results import hardware
from benchmarks.workloads import FOLDER
from rsclass.kernels.cache import cache_folder

TARGET = 5
LIBRARIES = {"forest": "sklearnex", "maxlike": "spectral"}  # the fastest for each method


@dataclass(frozen=True)
class WholeJob:
    write_inputs: Callable[[Path, int], None]
    side: int
    commands: tuple[str, ...]  # IN and OUT are folders


def _mapping(image: str, name: str = "map", training: str = "") -> tuple[str, str]:
    return (
        f"train {image} {training} -l IN/training.gpkg -m METHOD -o OUT/{name}.rsc",
        f"classify {image} --model OUT/{name}.rsc -o OUT/{name}.tif",
    )


_REPORT = "accuracy OUT/map.tif -l IN/validation.gpkg --design random --report OUT/report.html"
_DATES = "IN/dates/*_B*.tif --exclude IN/dates/*_SCL.tif --exclude-preset scl"
JOBS = {
    "product": WholeJob(downloads.product, 5490, (*_mapping("IN/product.zip"), _REPORT)),
    "year": WholeJob(
        downloads.year, 2048, (*_mapping(_DATES, training="--series --every 30d"), _REPORT)
    ),
    "change": WholeJob(
        downloads.change,
        4096,
        (
            *_mapping("IN/before", "before"),
            *_mapping("IN/after"),
            "change OUT/before.tif OUT/map.tif -o OUT/change.tif --report OUT/report.html",
        ),
    ),
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(JOBS)))
@click.option("--method", type=click.Choice(list(LIBRARIES)), default="forest", show_default=True)
@click.option("--side", type=int, help="In pixels, in place of each job's own.")
def main(names: tuple[str, ...], method: str, side: int | None) -> None:
    """A missed target is reported; only a command that fails makes the exit status 1."""
    click.echo(f"{hardware()}\n")
    click.echo("| Job | rsclass | Its commands | Reading alone | Script | Agreement | Ratio |")
    click.echo("|---|---|---|--:|---|--:|--:|")
    for name in names or JOBS:
        job = JOBS[name]
        inputs = downloads.downloaded(job.write_inputs, side or job.side)
        files = [path for path in inputs.rglob("*") if path.is_file()]
        with TemporaryDirectory(dir=FOLDER) as scratch:
            ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
            ours.mkdir()
            theirs.mkdir()
            steps = [_timed(command, method, inputs, ours, files) for command in job.commands]
            peer = Job(method, [], inputs / "training.gpkg", theirs, theirs / "map.tif", name)
            rival = measure(script("whole_job", peer, LIBRARIES[method]), lambda: None, files)
            floor = measure(script("read_files", peer), lambda: None, files, runs=1)
            share = agreement.same_class(ours / "map.tif", peer.output)
        seconds = sum(step.seconds for step in steps)
        ratio = rival.seconds / seconds
        cells = (
            f"{name}, {method}",
            f"{seconds:.1f} s, {max(step.peak_mb for step in steps):.0f} MB",
            " + ".join(f"{step.seconds:.1f}" for step in steps),
            f"{floor.seconds:.1f} s",
            f"{rival.seconds:.1f} s, {rival.peak_mb:.0f} MB",
            f"{share:.1%}",
            f"{ratio:.1f}x" + ("" if ratio >= TARGET else f", under {TARGET}x"),
        )
        click.echo(f"| {' | '.join(cells)} |")


def _timed(command: str, method: str, inputs: Path, outputs: Path, files: list[Path]) -> Timing:
    places = {"IN": str(inputs), "OUT": str(outputs), "METHOD": method}
    parts = (word.partition("/") for word in command.split())
    words = [places.get(head, head) + slash + rest for head, slash, rest in parts]
    return measure([RSCLASS, *words, "--overwrite"], lambda: None, files, cache_folder())


if __name__ == "__main__":
    main()
