from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.reporting import report_option, typed_command
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned


@click.command("change", cls=Sectioned)
@click.argument("before", type=options.INPUT)
@click.argument("after", type=options.INPUT)
@options.output_option("The map of change to write.")
@click.option(
    "--magnitude", type=options.OUTPUT, help="For images: write how much each pixel changed."
)
@click.option(
    "--normalised", type=options.OUTPUT, help="For images: write AFTER in BEFORE's radiometry."
)
@report_option
@running
@options.scheduler_option
@click.option(
    "--threshold",
    type=float,
    metavar="MAGNITUDE",
    help="For images: the magnitude that counts as change.  [default: chosen from the data]",
)
@click.option(
    "--match",
    type=click.Choice(["id", "name"]),
    help="For maps: pair the classes by this alone, where ids and names disagree.",
)
@click.option(
    "--kind",
    type=click.Choice(["maps", "images"]),
    help="What BEFORE and AFTER are.  [default: as the files show]",
)
@options.matched_image_options
@options.format_options
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Map the change between two class maps, or two images.

    Two maps give a from-to map and the transition matrix. Two images give 1 for unchanged and 2
    for changed, by IR-MAD; each is a file, a product folder or a quoted wildcard.

    \b
    Example:
      rsclass change map_2015.tif map_2025.tif -o change.tif --report change.html
    """
    from rsclass.api.change import change
    from rsclass.report.change_tables import describe_change

    result = change(**arguments, command=typed_command())
    show(result.to_json(), lambda document: describe_change(document, arguments["output"]))
