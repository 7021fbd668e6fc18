from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned
from rsclass.raster.stac.catalogues import CATALOGUES


@click.command("search", cls=Sectioned)
@click.option(
    "--catalog",
    required=True,
    metavar="NAME|URL",
    help=f"The address of a STAC API, or one of: {', '.join(CATALOGUES)}.",
)
@click.option(
    "--collection",
    required=True,
    metavar="ID",
    help="The catalogue's collection, such as sentinel-2-l2a.",
)
@click.option("--aoi", type=options.INPUT, help="Vectors or a raster, whose extent is the area.")
@click.option(
    "--bbox", type=float, nargs=4, metavar="W S E N", help="In place of --aoi: the area in degrees."
)
@click.option("--start", required=True, metavar="DATE", help="The first day, as 2024-03-31.")
@click.option("--end", required=True, metavar="DATE", help="The last day.")
@click.option(
    "--max-cloud",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Leave out scenes with more cloud than this.",
)
@click.option(
    "-o",
    "--output",
    type=options.OutputOf("JSON"),
    required=True,
    help="The JSON file of items to write.",
)
@running
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Find the scenes of an area and a season in a STAC catalogue.

    No pixel is fetched. Give the file to other commands as their image, with --series.

    \b
    Example:
      rsclass search --catalog earth-search --collection sentinel-2-c1-l2a \\
        --aoi training.gpkg --start 2024-03-01 --end 2024-10-31 -o items.json
    """
    from rsclass.api.search import search

    show(search(**arguments).to_json(), _describe)


def _describe(found: dict[str, Any]) -> list[Any]:
    from rsclass.report.tables import plain

    items, dates = found["items"], found["dates"]
    return [plain(f"Items: {items:,}\nDates: {len(dates):,}, from {dates[0]} to {dates[-1]}")]
