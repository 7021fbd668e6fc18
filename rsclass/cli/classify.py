from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.running import running, show
from rsclass.cli.sections import Sectioned


@click.command("classify", cls=Sectioned, epilog=options.methods_help("rule", "regions"))
@options.image_argument(required=False)
@click.option("--model", type=options.INPUT, required=True, help="The .rsc model to apply.")
@options.output_option("The map to write; a .vrt is a mosaic of parts.", required=False)
@click.option("--each", is_flag=True, help="Take each IMAGE as a scene of its own.")
@click.option(
    "--scenes", type=options.INPUT, help="A CSV list with the columns image, mask and output."
)
@click.option(
    "--out-dir",
    type=click.Path(file_okay=False, readable=False),
    help="The folder for the maps of --each or --scenes.",
)
@options.method_option(
    "rule", "regions", "learner", default=None, help="Another rule than the model's own; see below."
)
@options.parameters_option
@click.option(
    "--start",
    metavar="DATE",
    help="For a model of a series: the first day of the season to map.  "
    "[default: its own day, in the year that the dates cover]",
)
@click.option(
    "--parcels", type=options.INPUT, help="Polygons, such as fields, that each get one class."
)
@click.option(
    "--save-parcels", type=options.OUTPUT, help="Write the parcels with class and confidence."
)
@running
@options.scheduler_option
@options.rule_options
@options.extra_output_options
@options.matched_image_options
@options.format_options
@options.overwrite_option
def command(
    image: tuple[str, ...],
    output: str | None,
    each: bool,
    scenes: str | None,
    out_dir: str | None,
    parcels: str | None,
    save_parcels: str | None,
    **arguments: Any,
) -> None:
    """Apply a model to an image, and write the land-cover map.

    IMAGE is one scene: a multiband file, a file per band, or a product folder; or many dates,
    if the model was trained with --series. For many scenes use --each or --scenes; in the paths of
    other outputs, {name} then stands for each map's name. Decision rules that were given to train
    replace the defaults below.

    \b
    Examples:
      rsclass classify scene.tif --model model.rsc -o map.tif --quicklook map.png
      rsclass classify --each scenes/*.tif --model model.rsc --out-dir maps
    """
    if complaint := _misuse(bool(image), output, each, scenes, out_dir):
        raise click.UsageError(complaint)
    if output:
        _one(image, output, arguments | {"parcels": parcels, "save_parcels": save_parcels})
    elif parcels or save_parcels:
        raise click.UsageError("--parcels goes with one scene. Give -o, and run once for each.")
    else:
        _many(scenes or image, out_dir, arguments)


def _misuse(
    has_image: bool, output: str | None, each: bool, scenes: str | None, out_dir: str | None
) -> str | None:
    if scenes and (each or has_image):
        return "--scenes lists the images itself. Leave out IMAGE and --each."
    if not (scenes or has_image):
        return "Missing argument 'IMAGE...'."
    if (each or scenes) and output:
        return "-o names one map. For many scenes, give --out-dir."
    if each and not out_dir:
        return "--each needs --out-dir, the folder for the maps."
    if not (each or scenes) and out_dir:
        return "--out-dir goes with --each, which takes each IMAGE as a scene. For one, give -o."
    return None if each or scenes or output else "Missing option '-o' / '--output'."


def _one(image: tuple[str, ...], output: str, arguments: dict[str, Any]) -> None:
    from rsclass.api.classify import classify
    from rsclass.report.tables import area_table

    areas = classify(image, output=output, **arguments)
    show(areas.to_json(), lambda document: [area_table(document)])


def _many(scenes: str | tuple[str, ...], out_dir: str | None, arguments: dict[str, Any]) -> None:
    from rsclass.api.batch import classify_each
    from rsclass.report.tables import figure, table

    def row(scene: dict[str, Any]) -> list[str]:
        if scene["error"]:
            return [scene["image"], "FAILED", "", "", ""]
        classified = sum(item["pixels"] for item in scene["classes"])
        counts = classified, scene["unclassified"]["pixels"], scene["nodata"]["pixels"]
        return [scene["image"], scene["output"], *map(figure, counts)]

    result = classify_each(scenes, out_dir=out_dir, **arguments)
    headers = ["Scene", "Map", "Classified pixels", "Unclassified", "Nodata"]
    show(
        result.to_json(), lambda batch: [table(headers, map(row, batch["scenes"]), text_columns=2)]
    )
    if failures := result.failures:
        causes = "".join(f"\n  {scene.image}: {scene.error}" for scene in failures)
        raise click.ClickException(
            f"{len(failures)} of {len(result.scenes)} scenes failed:{causes}"
        )
