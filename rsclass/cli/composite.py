from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned, section
from rsclass.cli.series_options import SEASON


@click.command("composite", cls=Sectioned)
@options.image_argument()
@options.output_option("The stack to write.")
@click.option(
    "--stat",
    "stats",
    metavar="NAME",
    multiple=True,
    callback=options.comma_separated,
    help="median, mean, min, max, a percentile as in p90, or count.  [default: median]",
)
@section("The season", SEASON)
@running
@options.scheduler_option
@options.matched_image_options
@options.format_options
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Make a cloud-free stack of regular periods from many dates.

    IMAGE is many dates of one place: files, product folders, netCDF or STAC items. A period takes
    the median of its valid dates, and an empty one lies between its neighbours. train, cluster
    and classify read a series themselves, and need no stack.

    \b
    Example:
      rsclass composite "dates/*.tif" --exclude "clouds/*.tif" --every 1m -o stack.tif
    """
    from rsclass.api.composite import composite
    from rsclass.report.series_tables import describe_periods

    show(composite(**arguments).to_json(), describe_periods)
