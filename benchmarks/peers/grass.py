"""GRASS: rasters are linked by r.external beforehand; the module and the export are timed."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

from benchmarks.peers import Job, Peer
from benchmarks.process import Command, run

GROUP = "group=scene subgroup=scene"


def version() -> str | None:
    return run(["grass", "--config", "version"]).strip() if shutil.which("grass") else None


def maximum_likelihood(images: Sequence[Path], labels: Path) -> np.ndarray:
    """Train and classify with i.gensig and i.maxlik, as an independent check for tests.

    `labels` is a raster on the images' grid, with class ids from 1. Only pixels valid in every
    band train. Returns the map in those ids, with 0 wherever any band is nodata.
    """
    with TemporaryDirectory() as folder:
        job = Job("maxlike", list(images), labels, Path(folder), Path(folder, "map.tif"))
        run(prepare(job))
        ids = run(_session(job, "r.stats -n training")).split()
        with rasterio.open(job.output) as raster:
            ranks = raster.read(1, masked=True).filled(0)
    for path in images:
        with rasterio.open(path) as raster:
            ranks *= raster.read_masks().all(axis=0)
    return np.array([0, *map(int, ids)])[ranks]


def prepare(job: Job) -> Command:
    bands = _link(job)
    signatures = f"{GROUP} signaturefile=classes"
    maxlik = f"i.maxlik {signatures} output=result"
    export = (
        f"r.out.gdal -c -f input=result output={_quoted(job.output)} type=Byte nodata=255 "
        "createopt=TILED=YES,COMPRESS=DEFLATE,ZLEVEL=1"
    )
    match job.task:
        case "classify" if "--context" in job.options:
            run(_session(job, *_training(bands, "i.gensigset")))
            steps = [f"i.smap {signatures} output=result", export]
        case "classify":
            run(_session(job, *_training(bands, "i.gensig")))
            steps = [maxlik, export]
        case "cluster":
            steps = [f"i.cluster {signatures} classes={job.options['-k'][0]}", maxlik, export]
        case "smooth":
            mode = f"method=mode size={job.options['--majority'][0]} nprocs={os.cpu_count()}"
            steps = [f"r.neighbors input={bands[0]} output=result {mode}", export]
    return _session(job, *steps)


def _link(job: Job) -> list[str]:
    """Make a location that holds the bands, as a group, and the labels. Returns the bands."""
    run(["grass", "-c", job.images[0], "-e", job.scratch / "location"])
    steps = [f"r.external -o input={_quoted(job.labels)} output=labels"]
    bands: list[str] = []
    for path in job.images:
        with rasterio.open(path) as raster:
            for index in raster.indexes:
                bands.append(f"band{len(bands) + 1}")
                steps.append(f"r.external -o input={_quoted(path)} band={index} output={bands[-1]}")
    run(_session(job, *steps, f"i.group {GROUP} input={','.join(bands)}"))
    return bands


def _training(bands: list[str], module: str) -> list[str]:
    unusable = " || ".join(["labels <= 0", *(f"isnull({band})" for band in bands)])
    return [
        "g.region zoom=labels",
        f"r.mapcalc expression='training = if({unusable}, null(), int(labels))'",
        f"{module} trainingmap=training {GROUP} signaturefile=classes",
        f"g.region raster={bands[0]}",
    ]


def _session(job: Job, *steps: str) -> Command:
    script = " && ".join(["export GRASS_OVERWRITE=1 GRASS_VERBOSE=0", *steps])
    return ["grass", job.scratch / "location" / "PERMANENT", "--exec", "sh", "-c", script]


def _quoted(path: Path) -> str:
    return shlex.quote(str(Path(path).resolve()))


GRASS = Peer("GRASS", version, prepare, first_class=1)
