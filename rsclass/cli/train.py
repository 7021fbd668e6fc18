from functools import partial
from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.reporting import report_option, typed_command
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned
from rsclass.cli.series_options import series_options
from rsclass.cli.validation_options import validation_options
from rsclass.methods.table import SAMPLING_PARAMETERS, SIGNATURE_PARAMETERS

_EPILOGUE = [
    options.methods_help("rule", "regions", "learner"),
    "  every method:",
    *options.parameter_lines(SIGNATURE_PARAMETERS),
    "  every learner:",
    *options.parameter_lines(SAMPLING_PARAMETERS),
]


@click.command("train", cls=Sectioned, epilog="\n".join(_EPILOGUE))
@options.image_argument(required=False)
@options.labels_option("Polygons, points or a label raster.", required=False)
@options.output_option("The .rsc model to write.")
@options.method_option("rule", "regions", "learner", default="maxlike", help="See below.")
@options.parameters_option
@options.features_option
@click.option(
    "--scenes", type=options.INPUT, help="A CSV of several scenes: image, labels and mask."
)
@click.option(
    "--save-samples", type=options.OutputOf("CSV"), help="Write every labelled pixel as CSV."
)
@click.option(
    "--save-suspects", type=options.OUTPUT, help="Write the labels that look wrong, as a layer."
)
@click.option(
    "--erode",
    type=click.IntRange(0),
    default=0,
    metavar="PIXELS",
    help="For labels from a coarser map: leave out this much along the edges of each class.",
)
@click.option(
    "--drop-contradicted",
    is_flag=True,
    help="For labels from an older map: leave out the pixels that a random forest contradicts.",
)
@report_option
@running
@series_options
@validation_options
@options.label_options
@options.rule_options
@options.matched_image_options
@options.seed_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Learn the classes from labelled pixels, and write a model.

    IMAGE is one scene (a multiband file, a file per band, or a product folder), or a CSV table
    of samples; with --series, many dates. Rule options become the model's defaults for classify.

    \b
    Examples:
      rsclass train scene.tif -l training.gpkg --field class -m forest -o model.rsc
      rsclass train scene.tif -l training.gpkg -m svm --grid c=1 --grid c=100 -o model.rsc
      rsclass train scene.tif -l training.gpkg -m auto --report model.html -o model.rsc
    """
    from rsclass.api.train import train
    from rsclass.report.training_summary import summarise

    verbose = click.get_current_context().params["verbose"] > 0
    summary = partial(summarise, model=arguments["output"], verbose=verbose)
    show(train(**arguments, command=typed_command()).to_json(), summary)
