"""From the label files that a user names to labels on a grid."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rsclass.credentials import file_name
from rsclass.errors import ImageError, LabelError, OptionError
from rsclass.grid import Grid
from rsclass.labels.base import Labels
from rsclass.labels.options import LabelOptions
from rsclass.labels.raster import label_raster
from rsclass.raster.file import Raster
from rsclass.raster.masks import raster_unless_vector
from rsclass.raster.options import expand_paths
from rsclass.staging import PathLike
from rsclass.tables import is_table

log = logging.getLogger(__name__)

LabelPaths = PathLike | Sequence[PathLike]


def open_labels(paths: LabelPaths, grid: Grid, options: LabelOptions | None = None) -> Labels:
    """Polygons and points from any number of files, or one label raster, laid on `grid`."""
    options = options or LabelOptions()
    if not isinstance(paths, os.PathLike) and not paths:
        raise LabelError("No labels were given. Give them with -l.")
    if options.layers_as_classes and (options.field or options.name_field):
        raise OptionError(
            "--layers-as-classes takes the place of --field and --name-field. Leave those out."
        )
    files = list(dict.fromkeys(expand_paths(paths)))
    rasters = [raster for file in files if (raster := _as_raster(file))]
    if not rasters:
        return _open_vectors(files, grid, options)
    if len(files) > 1:
        raise LabelError(
            f"{rasters[0].path} is a label raster, which cannot be joined with other label files. "
            "Merge them into one."
        )
    if options.field or options.name_field or options.layer or options.layers_as_classes:
        log.warning(
            f"{files[0]} is a raster: its values are the classes, and it has no fields or layers "
            "to choose. Leave those options out."
        )
    return label_raster(rasters[0], grid, options)


def _as_raster(file: str) -> Raster | None:
    """The raster in a file, or None if the file is one of features."""
    # GDAL would read a CSV of points as a grid.
    if is_table(file) or "|" in file:
        return None
    try:
        return raster_unless_vector(file)
    except ImageError as error:
        if "not recognized" not in str(error):
            raise LabelError(str(error)) from error
        raise LabelError(
            f"{file} is in no format that holds labels. Export them as a GeoPackage, a shapefile, "
            "a CSV table or a GeoTIFF."
        ) from error


def _open_vectors(files: list[str], grid: Grid, options: LabelOptions) -> Labels:
    from rsclass.labels.features import label_layers
    from rsclass.vectors.reading import read_layers

    remedy = " or with --layer, or make each a class with --layers-as-classes"
    layers = []
    for file in files:
        found = read_layers(file, options.layer, every=options.layers_as_classes, remedy=remedy)
        # A layer that is alone in its file often has a name that nobody chose.
        if files[1:] and str(found[0]) == file and Path(file).suffix.lower() != ".zip":
            found = [replace(found[0], name=Path(file_name(file)).stem)]
        layers += found
    return label_layers(layers, grid, options)
