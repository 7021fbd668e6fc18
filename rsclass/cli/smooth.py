from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned


@click.command("smooth", cls=Sectioned)
@click.argument("class_map", metavar="MAP", type=options.INPUT)
@options.output_option("The map to write.")
@options.recode_option
@options.level_option
@click.option(
    "--majority",
    type=int,
    metavar="WIDTH",
    help="Give each pixel the commonest class in a window this wide: 3, 5, ...",
)
@click.option(
    "--sieve", metavar="SIZE", help="Merge regions under this size: 9 (pixels), or 0.5ha."
)
@click.option(
    "--connectivity",
    type=click.Choice([4, 8]),
    default=4,
    show_default=True,
    help="With 8, the sieve joins pixels at corners too, so polygons may be under its size.",
)
@options.map_nodata_option
@options.quicklook_option
@running
@options.format_options
@options.overwrite_option
def command(**arguments: Any) -> None:
    """Clean a map: recode, majority filter and sieve.

    The steps given run in the order listed below. The legend is kept.

    \b
    Example:
      rsclass smooth map.tif -o clean.tif --majority 3 --sieve 0.5ha
    """
    from rsclass.api.smooth import smooth
    from rsclass.report.tables import area_table, facts, figure

    def parts(document: dict[str, Any]) -> list[Any]:
        changed = [("Pixels changed by the filters", figure(document["changed_pixels"]))]
        filtered = arguments["majority"] or arguments["sieve"]
        return [area_table(document), *([facts(changed)] if filtered else [])]

    show(smooth(**arguments).to_json(), parts)
