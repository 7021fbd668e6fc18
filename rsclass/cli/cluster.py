from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned
from rsclass.cli.series_options import series_options


@click.command("cluster", cls=Sectioned, epilog=options.methods_help("clusterer"))
@options.image_argument()
@options.output_option("The map to write.")
@click.option("-k", type=int, default=10, show_default=True, help="The number of clusters wanted.")
@options.method_option("clusterer", default="isodata", help="See below.")
@options.parameters_option
@options.features_option
@click.option(
    "--save-model", type=options.OUTPUT, help="Write the clusters' signatures as a model."
)
@options.quicklook_option
@running
@series_options
@options.matched_image_options
@options.format_options
@options.seed_option
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Map the spectral clusters of an image, with no labels.

    IMAGE is one scene: a multiband file, a file per band, or a product folder. With --series it
    is many dates.

    \b
    Example:
      rsclass cluster scene.tif -k 12 -o clusters.tif --save-model clusters.rsc
    """
    from rsclass.api.cluster import cluster
    from rsclass.report.tables import area_table

    show(cluster(**arguments).to_json(), lambda document: [area_table(document)])
