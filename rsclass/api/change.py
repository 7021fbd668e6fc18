"""Map the change between two dates, from their class maps or from their images."""

import logging
import math
import os
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from rsclass.assessment.options import MATCHES
from rsclass.credentials import file_name
from rsclass.errors import ImageError, OptionError, require_choice
from rsclass.labels.categories import read_categories
from rsclass.raster.file import Raster
from rsclass.raster.maps import MapCodes
from rsclass.raster.opening import open_image
from rsclass.raster.options import ImageOptions, ImagePaths, OutputFormat, expand_paths
from rsclass.raster.survey import survey
from rsclass.staging import PathLike, Staging
from rsclass.staging.endings import require_ending

if TYPE_CHECKING:
    from rsclass.api.change_images import ImageChange
    from rsclass.assessment.transitions import MapChange

log = logging.getLogger(__name__)

_MOST_UNNAMED_CLASSES = 64  # a lone band with more values than this, and no legend, is an image


def change(
    before: ImagePaths,
    after: ImagePaths,
    output: PathLike,
    *,
    magnitude: PathLike | None = None,
    normalised: PathLike | None = None,
    report: PathLike | None = None,
    threshold: float | None = None,
    match: str | None = None,
    kind: str | None = None,
    reading: ImageOptions | None = None,
    output_format: OutputFormat | None = None,
    overwrite: bool = False,
    command: str | None = None,
) -> "MapChange | ImageChange":
    """Write the from-to map of two class maps or, of two images, 1 for unchanged and 2 for changed.

    `kind` is "maps" or "images", should the files not tell. `match` pairs the classes of maps by
    "id" or by "name". `threshold` replaces the magnitude at which images count as changed.
    `command` is shown in the `report`.
    """
    reading, output_format = reading or ImageOptions(), output_format or OutputFormat()
    _check(kind, match, threshold, report)
    names = [file_name(expand_paths(paths)[0]) for paths in (before, after)]
    provenance = {"command": "change", "before": names[0], "after": names[1]}
    rasters = {"map": output, "magnitude": magnitude, "normalised": normalised}
    outputs = [*rasters.values(), report]
    result: MapChange | ImageChange
    if (kind or _kind_of(before, after, reading)) == "maps":
        from rsclass.api.change_maps import MapPair

        _refuse_image_options(
            reading, magnitude=magnitude, normalised=normalised, threshold=threshold
        )
        maps = MapPair.open(_one_file(before), _one_file(after), reading.nodata, match)
        with Staging(outputs, inputs=maps.files, overwrite=overwrite) as staging:
            result = maps.write(staging.path(output), output_format, provenance)
            if report is not None:
                from rsclass.report.change_page import map_pictures, write_change_page

                pictures = map_pictures(maps.transitions)
                staged = staging.path(report), staging.path(output)
                write_change_page(*staged, result, names, pictures, command)
        return result

    from rsclass.api.change_images import ImagePair

    if match is not None:
        raise OptionError("--match is for two class maps, but these are images. Leave it out.")
    images = ImagePair.open(before, after, reading)
    with Staging(outputs, inputs=images.files, overwrite=overwrite) as staging:
        paths = {name: staging.path(path) for name, path in rasters.items() if path is not None}
        result = images.write(paths, threshold, output_format, provenance)
        if report is not None:
            from rsclass.report.change_page import image_pictures, write_change_page

            pictures = image_pictures(images.scene, result.gains, result.offsets)
            write_change_page(staging.path(report), paths["map"], result, names, pictures, command)
    return result


def _check(
    kind: str | None, match: str | None, threshold: float | None, report: PathLike | None
) -> None:
    require_choice("--kind", kind, ("maps", "images"))
    require_choice("--match", match, MATCHES)
    if threshold is not None and not 0 < threshold < math.inf:
        raise OptionError(f"--threshold is a magnitude above 0, not {threshold}.")
    if report is not None:
        require_ending(report, "HTML")


def _kind_of(before: ImagePaths, after: ImagePaths, reading: ImageOptions) -> str:
    first, second = (_is_map(paths, reading) for paths in (before, after))
    if first != second:
        one, other = (expand_paths(p)[0] for p in ((before, after) if first else (after, before)))
        raise ImageError(
            f"{one} is a class map, but {other} is an image. Give two maps or two images; "
            "if they are of one kind after all, say which with --kind."
        )
    return "maps" if first else "images"


def _is_map(paths: ImagePaths, reading: ImageOptions) -> bool:
    file, *others = expand_paths(paths)
    try:
        raster = Raster(file)
    except ImageError:
        open_image(paths, reading)  # a product or a catalogue's item, or else refused as neither
        return False
    if others or raster.count > 1:
        return False
    categories, _ = read_categories(raster)
    if MapCodes.tagged_in(raster) or any(name for name, _ in categories.values()):
        return True
    scene = open_image(file, ImageOptions(nodata=reading.nodata)).scene()
    values = np.unique(survey(scene, 1, 100_000, patches=4, seed=0))
    if (values % 1).any():
        return False
    if len(values) > _MOST_UNNAMED_CLASSES:
        log.info(
            f"{raster.path} has over {_MOST_UNNAMED_CLASSES} values and no class names, so it is "
            "taken for an image. If it is a class map, pass --kind maps."
        )
    return len(values) <= _MOST_UNNAMED_CLASSES


def _refuse_image_options(reading: ImageOptions, **others: object) -> None:
    plain = replace(ImageOptions(), nodata=reading.nodata)
    given = [name for name, value in others.items() if value is not None]
    given += [f.name for f in fields(reading) if getattr(reading, f.name) != getattr(plain, f.name)]
    if given:
        option = "-b" if given[0] == "bands" else "--" + given[0].replace("_", "-")
        raise OptionError(f"{option} is for two images, but these are class maps. Leave it out.")


def _one_file(paths: ImagePaths) -> str:
    first, *others = expand_paths(paths)
    if others:
        raise ImageError(f"A class map is one file. Name {first} or {others[0]}, not both.")
    return os.fspath(first)
