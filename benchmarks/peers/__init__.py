"""Other tools that do rsclass's jobs. Each module offers `Peer` values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.process import Command


@dataclass(frozen=True)
class Job:
    method: str  # a method of rsclass
    images: list[Path]  # the scene, or the maps of a command that reads maps
    labels: Path
    scratch: Path  # an empty folder for the preparation
    output: Path
    task: str = "classify"  # our command
    options: Mapping[str, list[str]] = field(default_factory=dict)  # its options' values, by flag


@dataclass(frozen=True)
class Peer:
    name: str
    version: Callable[[], str | None]  # None when it is not installed
    prepare: Callable[[Job], Command]  # does the untimed work and returns the command to time
    first_class: int | None = None  # for a map that numbers the classes in order, from here


def read_samples(job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The training pixels of a one-file workload, (pixels, bands), and their class ids."""
    with rasterio.open(job.labels) as raster:
        labels = raster.read(1)
    rows, columns = np.nonzero(labels)
    with rasterio.open(job.images[0]) as image:
        corner = image.read(window=((0, rows.max() + 1), (0, columns.max() + 1)))
    return corner[:, rows, columns].T.astype(float), labels[rows, columns]
