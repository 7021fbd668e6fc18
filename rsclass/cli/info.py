import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned
from rsclass.cli.series_options import series_options
from rsclass.raster.options import ImageOptions
from rsclass.series.options import SeriesOptions


@click.command("info", cls=Sectioned)
@click.argument("files", nargs=-1, required=True, type=options.INPUT)
@running
@series_options
@options.image_options
def command(files: tuple[str, ...], reading: ImageOptions, series: SeriesOptions | None) -> None:
    """Describe a model, a map, an image or a series.

    \b
    Examples:
      rsclass info model.rsc
      rsclass info --series "dates/*.tif" --exclude "clouds/*.tif"
    """
    from rsclass.api.info import info
    from rsclass.report.descriptions import describe

    show(info(files, reading=reading, series=series), describe)
