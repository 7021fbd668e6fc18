"""The main thread's share of a sweep's CPU time: `python -m benchmarks.serial_share`.

It bounds what more cores can gain. Start-up, which is the same job on the small scene, is left out.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import rsclass
from benchmarks.workloads import FOLDER, workload

TARGET = 0.04
SWEEPS = {  # a method, a workload, and whether it writes probabilities
    "maxlike": ("maxlike", "landsat", False),
    "maxlike, deflate": ("maxlike", "landsat-deflate", False),
    "maxlike with --probabilities": ("maxlike", "medium", True),
    "forest": ("forest", "medium", False),
    "forest with --probabilities": ("forest", "medium", True),
    "auto, with its context": ("auto", "medium", False),
}


@click.command()
def main() -> None:
    click.echo(f"| Sweep | CPU seconds | Main thread, at most {TARGET:.0%} |\n|---|--:|--:|")
    for name, (method, scene, with_probabilities) in SWEEPS.items():
        start, whole = (_seconds(method, each, with_probabilities) for each in ("small", scene))
        in_main, in_all = whole - start
        click.echo(f"| {name} | {in_all:.1f} | {in_main / in_all:.1%} |")


def _seconds(method: str, scene: str, with_probabilities: bool) -> np.ndarray:
    """Of the main thread and of the process, once the kernels are linked."""
    data = workload(scene)
    with TemporaryDirectory(dir=FOLDER) as scratch:
        rsclass.train(data.images, data.labels, model := Path(scratch, "a.rsc"), method=method)
        for run in range(2):
            shares = Path(scratch, f"shares{run}.tif") if with_probabilities else None
            extras = rsclass.ExtraOutputs(probabilities=shares)
            before = np.array([time.thread_time(), time.process_time()])
            rsclass.classify(data.images, model, Path(scratch, f"{run}.tif"), extras=extras)
        return np.array([time.thread_time(), time.process_time()]) - before


if __name__ == "__main__":
    main()
