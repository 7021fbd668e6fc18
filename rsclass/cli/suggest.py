from functools import partial
from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned
from rsclass.training.options import DEFAULT_SUGGESTIONS


@click.command("suggest", cls=Sectioned)
@options.image_argument()
@click.option("--model", type=options.INPUT, required=True, help="The .rsc model to improve.")
@options.labels_option("The labels that it was trained on.", required=False)
@click.option(
    "-n",
    "--size",
    type=click.IntRange(1),
    default=DEFAULT_SUGGESTIONS,
    show_default=True,
    metavar="N",
    help="The number of points.",
)
@options.output_option("The GeoPackage to write.")
@click.option("--start", metavar="DATE", help="The first day of the season, for a series.")
@running
@options.label_options
@options.matched_image_options
@options.seed_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Pick the places whose labels would help a model most.

    Fill in the column 'reference', then train on the points beside the first labels.

    \b
    Example:
      rsclass suggest scene.tif --model model.rsc -l training.gpkg -o round2.gpkg
    """
    from rsclass.api.suggest import suggest
    from rsclass.report.training_summary import describe_suggestions

    show(suggest(**arguments).to_json(), partial(describe_suggestions, output=arguments["output"]))
