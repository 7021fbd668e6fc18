from typing import Any

import click

from rsclass.assessment import options as defaults
from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned

_sampling_options = options.grouped(
    "Sample design",
    "sampling",
    defaults.SamplingOptions,
    click.option(
        "--design",
        type=click.Choice(defaults.DESIGNS),
        default="stratified",
        show_default=True,
        help="Within each of the map's classes, or over the whole map.",
    ),
    click.option("-n", "--size", type=click.IntRange(2), metavar="N", help="The number of points."),
    click.option(
        "--standard-error",
        type=float,
        metavar="SE",
        help="In place of -n: enough points for this standard error of the overall accuracy.  "
        f"[default: {defaults.STANDARD_ERROR}]",
    ),
    click.option(
        "--expected-accuracy",
        multiple=True,
        metavar="P|CLASS=P",
        help="A guess at the user's accuracy, for the standard error. Repeat for several.  "
        f"[default: {defaults.EXPECTED_ACCURACY}]",
    ),
    click.option(
        "--allocation",
        type=click.Choice(defaults.ALLOCATIONS),
        help="By area with a minimum for each class, by area alone, or equal.  [default: minimum]",
    ),
    click.option(
        "--minimum",
        type=click.IntRange(2),
        metavar="N",
        help=f"The fewest points in a class.  [default: {defaults.MINIMUM_POINTS}]",
    ),
)


@click.command("sample", cls=Sectioned)
@click.argument("map", type=options.INPUT)
@options.output_option("The GeoPackage to write.")
@running
@_sampling_options
@options.map_nodata_option
@options.seed_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Draw random points from a map, to label as its reference.

    The file records how they were drawn, so that accuracy can estimate areas from it.

    \b
    Example:
      rsclass sample map.tif -o validation.gpkg --standard-error 0.015
    """
    from rsclass.api.sample import sample
    from rsclass.report.accuracy_tables import describe_sample

    show(sample(**arguments).to_json(), describe_sample)
