"""How far a peer's result, or that of our Python call, agrees with our command's."""

import filecmp
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import rasterio

from benchmarks.peers import Job


def of_rasters(ours: Path, job: Job, first_class: int | None) -> float:
    if job.task == "cluster":
        return same_cluster(ours, job.output)
    if job.task in ("unmix", "composite"):
        gap = 1e-4 if job.task == "unmix" else 1  # halves may round either way
        near = [np.isclose(a, b, atol=gap).all(axis=0) for a, b in _blocks(ours, job.output)]
        return sum(map(np.count_nonzero, near)) / sum(block.size for block in near)
    if job.task == "classify" and first_class is not None:
        return same_rank(ours, job.output, job.labels, first_class)
    return same_class(ours, job.output)


def of_figures(document: dict[str, Any], job: Job, printed: str) -> float | None:
    """The smaller of two figures over the larger: one of our result's, and the peer's last word."""
    match job.task, document:
        case "train", {"validation": {"overall_accuracy": ours}}:
            pass
        case "compare", {"methods": methods}:
            ours = np.mean([method["overall_accuracy"] for method in methods])
        case ("accuracy", {"kappa": ours}) | ("compare", {"maps": [{"kappa": ours}, *_]}):
            pass
        case "polygons", {"polygons": ours}:
            pass
        case "areas", {"zones": zones}:
            ours = sum(zone["pixels"] for zone in zones)
        case "signatures rank", {"bands": [{"statistic": ours}, *_]}:
            pass
        case _:
            return None
    smaller, larger = sorted([ours, float(printed.split()[-1])])
    return smaller / larger


def same_files(ours: Path, theirs: Path) -> bool:
    """Whether two folders hold the same results, whatever each records of how it was asked for."""
    names, others = ({p.relative_to(root) for p in root.rglob("*.*")} for root in (ours, theirs))
    return names == others and all(_same_file(ours / name, theirs / name) for name in names)


def _same_file(ours: Path, theirs: Path) -> bool:
    if ours.suffix == ".html" or filecmp.cmp(ours, theirs, shallow=False):
        return True  # a page shows the command and the time
    if ours.suffix == ".tif":
        return all(a.tobytes() == b.tobytes() for a, b in _blocks(ours, theirs))
    read = {".rsc": _arrays, ".gpkg": _points}.get(ours.suffix, Path.read_bytes)
    return read(ours) == read(theirs)


def _arrays(model: Path) -> dict[str, bytes]:
    with ZipFile(model) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.endswith(".npy")}


def _points(package: Path) -> list[Any]:
    with closing(sqlite3.connect(package)) as database:
        [[table]] = database.execute("SELECT table_name FROM gpkg_geometry_columns")
        return database.execute(f'SELECT * FROM "{table}"').fetchall()


def _blocks(ours: Path, theirs: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    with rasterio.open(ours) as first, rasterio.open(theirs) as second:
        for _, window in first.block_windows(1):
            yield first.read(window=window), second.read(window=window)


def same_class(ours: Path, theirs: Path) -> float:
    """The share of pixels with the same code."""
    counts = _cross_tabulate(ours, theirs)
    return float(counts.trace() / counts.sum())


def same_rank(ours: Path, theirs: Path, labels: Path, first: int) -> float:
    """As `same_class`, for a peer that numbers the labels' classes in order from `first`."""
    with rasterio.open(labels) as raster:
        ids = np.unique(raster.read(1, masked=True).compressed())
    counts = _cross_tabulate(ours, theirs)
    return float(counts[ids, first + np.arange(len(ids))].sum() / counts.sum())


def same_cluster(ours: Path, theirs: Path) -> float:
    """The share of pixels that agree under the best one-to-one pairing of clusters."""
    from scipy.optimize import linear_sum_assignment

    counts = _cross_tabulate(ours, theirs)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def _cross_tabulate(ours: Path, theirs: Path) -> np.ndarray:
    counts = np.zeros(256 * 256, np.int64)
    for blocks in _blocks(ours, theirs):
        rows, columns = (block.astype(np.uint8).ravel() for block in blocks)
        counts += np.bincount(rows * np.int64(256) + columns, minlength=1 << 16)
    return counts.reshape(256, 256)
