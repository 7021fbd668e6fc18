from dataclasses import replace
from typing import Any

import click

from rsclass.assessment.options import AssessmentOptions
from rsclass.cli import assessing, options
from rsclass.cli.reporting import report_option, typed_command
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned
from rsclass.cli.validation_options import fold_options
from rsclass.methods.table import method_names


@click.command("compare", cls=Sectioned)
@click.argument("inputs", nargs=-1, type=options.INPUT, metavar="MAP...|IMAGE...")
@options.labels_option("The reference or, with -m, the training labels.", required=False)
@click.option(
    "-m",
    "--method",
    "methods",
    type=click.Choice(method_names("rule", "regions", "learner")),
    metavar="METHOD",
    multiple=True,
    help="A method to cross-validate, as train lists them. Give two or more.",
)
@click.option("--independent", is_flag=True, help="Each map has its own -l, in the same order.")
@report_option
@click.option(
    "--csv",
    type=options.OutputOf("CSV"),
    metavar="FILE",
    help="Write a CSV with a row for each map or method.",
)
@running
@options.label_options
@options.grouped("Assessing", "assessing", AssessmentOptions, *assessing.MAP_OPTIONS)
@fold_options
@options.parameters_option
@options.features_option
@click.option("--scenes", type=options.INPUT, help="With -m: a CSV of several labelled scenes.")
@options.matched_image_options
@options.seed_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Test whether maps or methods really differ in accuracy.

    It also compares models on a table of samples, and error matrices; and it gathers the JSON or
    CSV outputs of accuracy into one table. With -m, a parameter is written -p forest.trees=200.

    \b
    Examples:
      rsclass compare maxlike.tif forest.tif -l validation.gpkg
      rsclass compare scene.tif -l training.gpkg -m maxlike -m forest -m svm
      rsclass compare 2019.json 2020.json 2021.json --csv accuracy.csv
    """
    from rsclass.api.compare import compare
    from rsclass.report.comparison_tables import describe_comparison

    if not arguments["methods"]:  # --nodata is then the maps'
        reading = arguments["reading"]
        arguments["assessing"] = replace(arguments["assessing"], nodata=reading.nodata)
        arguments["reading"] = replace(reading, nodata=None)
    show(compare(**arguments, command=typed_command()).to_json(), describe_comparison)
