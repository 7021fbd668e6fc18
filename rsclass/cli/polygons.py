from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned


@click.command("polygons", cls=Sectioned)
@click.argument("map", type=options.INPUT)
@options.output_option("The layer to write: .gpkg, .shp, .geojson, .fgb, .kml, ...")
@click.option(
    "--min-area", metavar="SIZE", help="Leave out regions under this size: 9 (pixels), or 0.5ha."
)
@running
@options.scheduler_option
@options.map_nodata_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Turn a map into polygons, each with its class and area.

    Pixels that share a side are one polygon. Clean the map with smooth first, for fewer.

    \b
    Example:
      rsclass polygons clean.tif -o cover.gpkg
    """
    from rsclass.api.polygons import polygons
    from rsclass.report.area_tables import describe_polygons

    show(polygons(**arguments).to_json(), describe_polygons)
