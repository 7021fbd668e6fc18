from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Decorator, Group

_WRITTEN = ("json", "grass", "saga", "arcgis", "csv")

_model_argument = click.argument("model", type=options.INPUT)


def _list_option(*names: str, metavar: str, help: str) -> Decorator:
    return click.option(
        *names, metavar=metavar, multiple=True, callback=options.comma_separated, help=help
    )


def _format_option(*formats: str) -> Decorator:
    return click.option(
        "--format",
        "file_format",
        type=click.Choice(formats),
        help="The program or format.  [default: by the file's ending]",
    )


def _repeated_option(name: str, metavar: str, *types: Any, help: str) -> Decorator:
    return click.option(name, type=types, multiple=True, metavar=metavar, help=help)


def _show(result: Any, tables: str) -> None:
    from rsclass.report import signature_tables

    show(result.to_json(), getattr(signature_tables, tables))


@click.group("signatures", cls=Group)
def command() -> None:
    """Inspect, edit and exchange a model's signatures.

    \b
    Example:
      rsclass signatures separability model.rsc
      rsclass signatures edit model.rsc --merge forest mangrove -o merged.rsc
    """


@command.command("separability")
@_model_argument
@_list_option("-b", "--bidx", "bands", metavar="BANDS", help="Only these of the model's bands.")
@running
def separability_command(**arguments: Any) -> None:
    """Show how well each pair of classes separates.

    Jeffries-Matusita and transformed divergence, from 0 to 2, with the worst pair first.

    \b
    Example:
      rsclass signatures separability model.rsc -b red,nir
    """
    from rsclass.api.signatures import separability

    _show(separability(**arguments), "separability_tables")


@command.command("subsets")
@_model_argument
@click.option("--size", type=int, help="The largest subset.  [default: 6, or all if fewer]")
@click.option(
    "--top", type=click.IntRange(1, 100), default=3, show_default=True, help="Subsets of each size."
)
@click.option(
    "--by",
    type=click.Choice(["average", "minimum"]),
    default="average",
    show_default=True,
    help="Rank by the average pair of classes, or by the worst.",
)
@running
def subsets_command(**arguments: Any) -> None:
    """Find the band subsets that separate the classes best.

    \b
    Example:
      rsclass signatures subsets model.rsc --size 4
    """
    from rsclass.api.signatures import band_subsets

    _show(band_subsets(**arguments), "subset_tables")


@command.command("rank")
@options.image_argument()
@options.labels_option("Polygons, points or a label raster.", required=False)
@click.option("--pair", nargs=2, metavar="CLASS CLASS", help="Rank for these two, by Mann-Whitney.")
@click.option(
    "--redundant",
    type=click.FloatRange(0, 1),
    default=0.95,
    show_default=True,
    help="List the pairs of bands whose Spearman correlation reaches this.",
)
@options.features_option
@running
@options.label_options
@options.image_options
@options.seed_option
def rank_command(**arguments: Any) -> None:
    """Rank bands by Kruskal-Wallis, and list redundant ones.

    IMAGE is one scene, or a CSV table of samples.

    \b
    Example:
      rsclass signatures rank scene.tif -l training.gpkg --pair forest mangrove
    """
    from rsclass.api.band_ranking import rank_bands

    _show(rank_bands(**arguments), "rank_tables")


@command.command("plot")
@_model_argument
@options.image_argument(required=False)
@options.labels_option("Labels, which add histograms and the training areas.", required=False)
@click.option("--out-dir", type=options.OUTPUT, required=True, help="The folder for the PNGs.")
@_list_option("--plane", metavar="X,Y", help="The two bands of the feature space.")
@running
@options.label_options
@options.matched_image_options
@options.seed_option
@options.overwrite_option
def plot_command(**arguments: Any) -> None:
    """Draw profiles, feature space, a dendrogram and more.

    IMAGE adds the scene's density to the feature space, and colour composites.

    \b
    Example:
      rsclass signatures plot model.rsc scene.tif -l training.gpkg --out-dir plots
    """
    from rsclass.api.signatures import plot_signatures

    _show(plot_signatures(**arguments), "plot_list")


@command.command("edit")
@_model_argument
@options.output_option("The edited model to write.")
@_repeated_option("--merge", "INTO OTHER", str, str, help="Pool the second into the first.")
@click.option(
    "--keep-subclasses", is_flag=True, help="With --merge: keep each signature, as a subclass."
)
@click.option("--delete", multiple=True, metavar="CLASS", help="Drop a class or a signature.")
@_repeated_option("--rename", "CLASS NAME", str, str, help="Give a class another name.")
@_repeated_option("--renumber", "CLASS ID", str, int, help="Give a class another id.")
@_repeated_option(
    "--colour", "CLASS COLOUR", str, str, help="Give a class a colour, as '#1b7837' or darkgreen."
)
@_list_option("--order", metavar="CLASSES", help="Put these first in the signature order.")
@_repeated_option(
    "--box", "CLASS BAND LOW HIGH", str, str, float, float, help="Set a parallelepiped's limits."
)
@click.option("--priors", metavar="equal|sample|FILE", help="The default priors.")
@options.recode_option
@click.option(
    "--legend", metavar="FILE|SCHEME", help="Take ids, names, colours and parents from this."
)
@click.option("--drop-learner", is_flag=True, help="Keep only the signatures of a learner's model.")
@running
@options.overwrite_option
def edit_command(model: str, output: str, overwrite: bool, **edits: Any) -> None:
    """Merge, delete, rename, recolour or reorder classes.

    A CLASS is an id or a name in MODEL; 4.2 is the second signature of class 4. Repeat an option
    for several edits.

    \b
    Example:
      rsclass signatures edit model.rsc --merge forest mangrove --rename forest trees -o new.rsc
    """
    from rsclass.api.signature_edits import Edits, edit_signatures
    from rsclass.report.descriptions import describe

    show(edit_signatures(model, output, Edits(**edits), overwrite=overwrite).to_json(), describe)


@command.command("name")
@_model_argument
@options.image_argument()
@options.labels_option("Polygons, points or a label raster.")
@options.output_option("The model of named classes to write.")
@click.option(
    "--min-purity",
    type=click.FloatRange(0, 1),
    default=0.0,
    help="Leave a cluster unnamed unless one class has this share of its labelled pixels.",
)
@click.option(
    "--drop-unnamed", is_flag=True, help="Drop unnamed clusters; their pixels go to the named ones."
)
@click.option(
    "--save-table", type=options.OutputOf("CSV"), help="Write the naming as a recode table."
)
@running
@options.label_options
@options.matched_image_options
@options.seed_option
@options.overwrite_option
def name_command(**arguments: Any) -> None:
    """Name a cluster model's clusters from labels.

    Each cluster becomes a signature of the class that most of its labelled pixels have.

    \b
    Example:
      rsclass cluster scene.tif -k 30 -o clusters.tif --save-model clusters.rsc
      rsclass signatures name clusters.rsc scene.tif -l training.gpkg -o named.rsc
    """
    from rsclass.api.signature_edits import name_clusters

    _show(name_clusters(**arguments), "naming_tables")


@command.command("export")
@_model_argument
@options.output_option("Ends in .json, .sig (GRASS), .xml (SAGA), .gsg (ArcGIS) or .csv.")
@_format_option(*_WRITTEN)
@_list_option("--band-names", metavar="NAMES", help="What the other tool calls the bands.")
@running
@options.overwrite_option
def export_command(**arguments: Any) -> None:
    """Write signatures as JSON, or for GRASS, SAGA or ArcGIS.

    \b
    Example:
      rsclass signatures export model.rsc -o signatures.json
    """
    from rsclass.api.signatures import export_signatures

    _show(export_signatures(**arguments), "export_tables")


@command.command("import")
@click.argument("source", type=options.INPUT)
@options.output_option("The .rsc model to write.")
@_format_option(*_WRITTEN, "envi")
@_list_option("--band-names", metavar="NAMES", help="What your images call the bands.")
@running
@options.overwrite_option
def import_command(**arguments: Any) -> None:
    """Make a model of a signature file or spectral library.

    \b
    Example:
      rsclass signatures import classes.gsg -o model.rsc
    """
    from rsclass.api.signatures import import_signatures
    from rsclass.report.descriptions import describe

    show(import_signatures(**arguments).to_json(), describe)


@command.command("legend")
@click.argument("source")
@options.output_option("Write it as a legend file, to edit.", required=False)
@running
@options.overwrite_option
def legend_command(**arguments: Any) -> None:
    """List the classes of a scheme, legend file or model.

    SOURCE is anderson, ccap, cowardin, a CSV legend or a .rsc model.

    \b
    Example:
      rsclass signatures legend anderson -o legend.csv
    """
    from rsclass.api.signatures import show_legend

    _show(show_legend(**arguments), "legend_tables")
