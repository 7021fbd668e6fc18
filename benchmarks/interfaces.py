"""Time one job from the shell, from Python and on Dask: `python -m benchmarks.interfaces`."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import rasterio

import rsclass
from benchmarks.calls import RSCLASS
from benchmarks.process import measure, run
from benchmarks.results import hardware
from benchmarks.workloads import FOLDER, NAMES, workload

DASK_ALLOWANCE = 1.25  # times the command's seconds
BATCH_SCENES, BATCH_SECONDS = 100, 5


@click.command()
@click.option("--workload", "name", type=click.Choice(NAMES), default="landsat", show_default=True)
@click.option("--method", default="forest", show_default=True)
def main(name: str, method: str) -> None:
    """A missed target is reported; only maps that differ make the exit status 1."""
    click.echo(f"{hardware()}\n\n| Job | Seconds | Mpx/s | Against the command | Target |")
    click.echo("|---|--:|--:|--:|---|")
    data = workload(name)
    with TemporaryDirectory(dir=FOLDER) as scratch:
        folder = Path(scratch)
        model, first = folder / "model.rsc", folder / "command.tif"
        run([RSCLASS, "train", *data.images, "-l", data.labels, "-m", method, "-o", model])
        command = [RSCLASS, "classify", *data.images, "--model", model, "--overwrite", "-o"]
        run([*command, first])  # compiles the kernels
        baseline = measure([*command, first], lambda: None).seconds

        def show(job: str, seconds: float, output: Path, allowance: float | None = None) -> None:
            _require_equal(output, first)
            ratio = seconds / baseline
            target = _verdict(ratio, allowance, "x") if allowance else ""
            rate = data.pixels / seconds / 1e6
            click.echo(f"| {job} | {seconds:.2f} | {rate:.1f} | {ratio:.2f}x | {target} |")

        def in_python(job: str, output: Path, allowance: float | None = None) -> None:
            seconds = _best(lambda: rsclass.classify(data.images, model, output, overwrite=True))
            show(job, seconds, output, allowance)

        show(f"command, {method} on {name}", baseline, first)
        in_python("Python, once imported", folder / "python.tif")
        with _cluster() as address:
            with rsclass.using(scheduler=address):
                in_python("Dask, start-up aside", folder / "dask.tif", DASK_ALLOWANCE)
                in_python("Dask to a mosaic, start-up aside", folder / "dask.vrt", DASK_ALLOWANCE)
            whole = folder / "whole.tif"
            seconds = measure([*command, whole, "--scheduler", address], lambda: None).seconds
            show("command with --scheduler, importing Dask too", seconds, whole)
        _batch(folder)


def _batch(folder: Path) -> None:
    small, model = workload("small"), folder / "small.rsc"
    scenes = [shutil.copy(small.images[0], folder / f"scene{n}.tif") for n in range(BATCH_SCENES)]
    run([RSCLASS, "train", *small.images, "-l", small.labels, "-o", model])
    run([RSCLASS, "classify", *small.images, "--model", model, "-o", folder / "small.tif"])
    maps = folder / "maps"
    command = [RSCLASS, "classify", "--each", *scenes, "--model", model, "--out-dir", maps]
    seconds = measure(command, lambda: shutil.rmtree(maps, ignore_errors=True)).seconds
    for scene in scenes:
        _require_equal(maps / Path(scene).name, folder / "small.tif")
    rate, target = (
        BATCH_SCENES * small.pixels / seconds / 1e6,
        _verdict(seconds, BATCH_SECONDS, " s"),
    )
    click.echo(
        f"| {BATCH_SCENES} small scenes, maxlike | {seconds:.2f} | {rate:.1f} | | {target} |"
    )


@contextmanager
def _cluster() -> Iterator[str]:
    """A scheduler and a one-thread worker per core, each a process on loopback."""
    from distributed import Client

    cores = rsclass.settings.current().workers
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with TemporaryDirectory() as scratch:
        contact = ["--scheduler-file", str(Path(scratch, "scheduler.json"))]
        programs = [["distributed.cli.dask_scheduler", "--port", "0"]]
        programs += [["distributed.cli.dask_worker", "--nthreads", "1", "--no-nanny"]] * cores
        quiet = os.environ | {"DASK_LOGGING__DISTRIBUTED": "error", "OPENBLAS_NUM_THREADS": "1"}
        processes = [
            subprocess.Popen([sys.executable, "-m", *words, *local, *contact], env=quiet)
            for words in programs
        ]
        try:
            with Client(scheduler_file=contact[1], set_as_default=False) as client:
                client.wait_for_workers(cores, timeout=120)
                address = client.scheduler_info()["address"]
            yield address
        finally:
            for process in reversed(processes):
                process.kill()
                process.wait()


def _best(work: Callable[[], object]) -> float:
    """The best of three; the first also pays for imports and for linking the kernels."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _verdict(value: float, most: float, unit: str) -> str:
    return f"at most {most}{unit}: {'met' if value <= most else 'MISSED'}"


def _require_equal(path: Path, reference: Path) -> None:
    with rasterio.open(path) as ours, rasterio.open(reference) as theirs:
        if not np.array_equal(ours.read(), theirs.read()):
            raise click.ClickException(f"{path.name} differs from {reference.name}.")


if __name__ == "__main__":
    main()
