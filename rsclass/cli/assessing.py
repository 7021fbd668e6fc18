"""The options that accuracy, compare and sample share."""

import click

from rsclass.assessment.options import DESIGNS, MATCHES, AssessmentOptions
from rsclass.cli import options

csv_option = click.option(
    "--csv",
    type=options.OutputOf("CSV"),
    metavar="FILE",
    help="Write every figure as CSV, one to a row.",
)

MAP_OPTIONS = (
    click.option(
        "--design",
        type=click.Choice([*DESIGNS, "none"]),
        help="How the points were drawn; stratified is by the map's classes.  "
        "[default: as the file records]",
    ),
    click.option(
        "--match",
        type=click.Choice(MATCHES),
        help="Pair the classes by this alone.  [default: id, or name for text]",
    ),
    click.option(
        "--level",
        type=click.IntRange(1),
        metavar="N",
        help="Assess at this level of the class scheme; 1 is the coarsest.",
    ),
)

assessment_options = options.grouped(
    "Assessing",
    "assessing",
    AssessmentOptions,
    *MAP_OPTIONS,
    options.map_nodata_option,
    click.option(
        "--areas",
        type=options.INPUT,
        metavar="FILE",
        help="For a table: CSV of each map class's pixels or hectares.",
    ),
    click.option(
        "--pixel-size",
        type=float,
        metavar="METRES",
        help="For a table: turns pixels into hectares.",
    ),
)
