import json
from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import echo, running, show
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
@options.output_option(
    "A table to write: .csv, .xlsx, or .gpkg with the zones' polygons.", required=False
)
@running
@options.scheduler_option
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

    result = areas(**arguments)
    if not (click.get_current_context().meta["json"] and result.by_zone):
        show(result.to_json(_MOST_ZONES_PRINTED), describe_areas)
        return
    # Line by line, since all the zones at once would take more memory than the work.
    echo(json.dumps(result.to_json(0), indent=2).removesuffix("]\n}"))
    for number, zone in enumerate(result.zones(), 1):
        echo(f"    {json.dumps(zone)}{',' if number < len(result.by_zone.zones) else ''}")
    echo("  ]\n}")
