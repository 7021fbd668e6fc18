from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned

_MOST_ZONES_PRINTED = 200


@click.command("areas", cls=Sectioned)
@click.argument("map", type=options.INPUT)
@click.option("--zones", type=options.INPUT, help="Polygons to measure one by one.")
@click.option(
    "--field",
    metavar="NAME",
    help="The column that names the zones. Features with the same name are one zone.",
)
@options.output_option("A table to write: .csv, or .gpkg with the zones' polygons.", required=False)
@running
@options.map_nodata_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Measure the mapped area of each class, in all or by zone.

    These areas include the map's errors. To estimate the true ones, use sample and accuracy.

    \b
    Example:
      rsclass areas map.tif --zones districts.gpkg --field name -o areas.csv
    """
    from rsclass.api.areas import areas
    from rsclass.report.area_tables import describe_areas

    as_json = click.get_current_context().meta["json"]
    show(areas(**arguments).to_json(None if as_json else _MOST_ZONES_PRINTED), describe_areas)
