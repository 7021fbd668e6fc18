"""A map as GeoTIFF parts under one VRT, so that no single writer holds a cluster up."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rasterio.windows import Window

from rsclass import settings
from rsclass.api.mapping import Classification
from rsclass.errors import OutputError
from rsclass.raster.engine import Tiling
from rsclass.raster.maps import ClassAreas
from rsclass.raster.options import OutputFormat
from rsclass.raster.styles import write_styles
from rsclass.raster.vrt import write_vrt
from rsclass.staging import PathLike, Staging

_PART_SIDE = 4  # in windows, at least
_MOST_PARTS = 4096
# Parts of sea or cloud take no time, and their results are tiny, so many may wait behind one.
_PARTS_AHEAD = 8


def check_mosaic(rasters: Mapping[str, PathLike], inputs: list[PathLike], overwrite: bool) -> None:
    """Staging knows the VRTs, but not that their folders of parts are replaced too."""
    for name, output in rasters.items():
        if Path(output).suffix.lower() != ".vrt":
            raise OutputError(f"The map is a mosaic, so --{name} {output} must end in .vrt too.")
        if not (folder := _parts_folder(Path(output))).exists():
            continue
        if any(Path(path).resolve().is_relative_to(folder.resolve()) for path in inputs):
            raise OutputError(f"{folder} holds an input of this command. Choose another name.")
        if not overwrite:
            raise OutputError(f"{folder} already exists. Pass --overwrite to replace it.")


def write_mosaic(
    job: Classification,
    vrts: Mapping[str, Path],
    output_format: OutputFormat,
    provenance: dict[str, Any],
) -> ClassAreas:
    """`vrts` are the staged paths of the map and of the other rasters, by name."""
    running, parts = settings.current(), _parts(job.tiling)
    folders = {name: _parts_folder(path).absolute() for name, path in vrts.items()}
    for folder in folders.values():
        folder.mkdir()
    writer = _PartWriter(job, folders, output_format, provenance)
    if running.scheduler:
        from rsclass.raster.remote import on_cluster

        results = on_cluster(running.scheduler, writer, parts, ahead=_PARTS_AHEAD)
    else:
        results = (writer(part) for part in parts)

    totals: dict[str, ClassAreas] = {}
    running.report("Classifying", 0, len(parts))
    with closing(results):
        for done, areas in enumerate(results, 1):
            totals = {name: _added(totals.get(name), layer) for name, layer in areas.items()}
            running.report("Classifying", done, len(parts))
    job.checked(totals["map"])
    for name, path in vrts.items():
        if layer := totals.get(name):
            write_styles(path, layer.codes.legend, layer.codes.unclassified, layer.pixels)
        files = {_part_path(_parts_folder(path), part): part for part in parts}
        write_vrt(path, job.tiling.grid, files)
    return totals["map"]


@dataclass(frozen=True)
class _PartWriter:
    job: Classification
    folders: dict[str, Path]
    output_format: OutputFormat
    provenance: dict[str, Any]

    def __call__(self, part: Window) -> dict[str, ClassAreas]:
        """Write a part of every output. It is staged, since a worker may die and another retry."""
        paths = {name: _part_path(folder, part) for name, folder in self.folders.items()}
        with Staging(paths.values(), overwrite=True) as staging, settings.using(progress=None):
            staged = {name: staging.path(path) for name, path in paths.items()}
            return self.job.write_part(part, staged, self.output_format, self.provenance)


def _parts(tiling: Tiling) -> list[Window]:
    """Whole windows each. Windows that span the grid, as strips do, are only stacked."""
    side, grid = _PART_SIDE, tiling.grid
    windows = -(-grid.height // tiling.height) * -(-grid.width // tiling.width)
    while windows > _MOST_PARTS * side**2:
        side *= 2
    down = side**2 if tiling.width >= grid.width else side
    return Tiling(grid, tiling.height * down, tiling.width * side).windows


def _parts_folder(vrt: Path) -> Path:
    return vrt.with_suffix(".parts")


def _part_path(folder: Path, part: Window) -> Path:
    return folder / f"row{part.row_off}-column{part.col_off}.tif"


def _added(total: ClassAreas | None, more: ClassAreas) -> ClassAreas:
    if total is None:
        return more
    hectares = None if total.hectares is None else total.hectares + more.hectares
    return ClassAreas(total.codes, total.pixels + more.pixels, hectares)
