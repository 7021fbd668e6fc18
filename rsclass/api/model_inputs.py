"""Open images as a model reads them: its own kind decides between a scene and a series."""

from rsclass.credentials import file_name
from rsclass.dates import find_date
from rsclass.errors import ImageError, OptionError
from rsclass.model.inspection import Inspected
from rsclass.model.inspection import open_for as open_scene_for
from rsclass.model.model import Model
from rsclass.raster.options import ImageOptions, ImagePaths, expand_paths
from rsclass.series.options import DateLike, as_date


def open_for(
    model: Model, paths: ImagePaths, reading: ImageOptions | None, start: DateLike | None = None
) -> Inspected:
    """`start` lays the season of a series' model on another year."""
    if model.season is not None:
        from rsclass.series.models import open_series_for

        return open_series_for(model, paths, reading or ImageOptions(), as_date(start, "--start"))
    if start is not None:
        raise OptionError("--start is for a model of a series, and this one is of a single scene.")
    try:
        return open_scene_for(model, paths, reading)
    except ImageError as error:
        dates = {find_date(file_name(path)) for path in expand_paths(paths)} - {None}
        if len(dates) < 2 or len({band.source for band in model.bands}) == len(dates):
            raise
        raise ImageError(
            f"The model was trained on one scene, and these files are of {len(dates)} dates. "
            f"Map each date with --each, or train with --series. As one scene: {error}"
        ) from error
