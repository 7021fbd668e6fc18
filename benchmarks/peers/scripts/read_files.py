"""Read a whole job's files on all cores, and do nothing else."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import rasterio
from job import LABELS


def read(path: str) -> None:
    with rasterio.open(path) as raster:
        raster.read(1)


dates = json.loads(Path(LABELS).with_name("files.json").read_bytes())
list(ThreadPoolExecutor(os.cpu_count()).map(read, chain(*dates)))
