"""The options that commands share. Each is defined once, and means the same everywhere."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from rsclass import settings
from rsclass.cli.repeats import Setting
from rsclass.cli.sections import Decorator, section
from rsclass.errors import OutputError
from rsclass.features.request import INDICES
from rsclass.labels.options import ZERO_CHOICES, LabelOptions
from rsclass.methods.options import CONTEXT_SIZES, OVERLAP_CHOICES, UNCLASSIFIED_CHOICES, Rules
from rsclass.methods.parameters import Parameter
from rsclass.methods.table import METHODS, Kind, method_names
from rsclass.raster.options import EXCLUDE_PRESETS, ExtraOutputs, ImageOptions, OutputFormat
from rsclass.staging.endings import require_ending

# GDAL's virtual paths and patterns are not files, so the API checks what exists.
INPUT = click.Path(readable=False)
OUTPUT = click.Path(readable=False)


class OutputOf(click.Path):
    """An output of one format. A name that promises another is refused before the work."""

    def __init__(self, file_format: str) -> None:
        super().__init__(readable=False)
        self.file_format = file_format

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            require_ending(value, self.file_format)
        except OutputError as error:
            self.fail(str(error), param, ctx)
        return super().convert(value, param, ctx)


class _Integers(click.ParamType):
    name = "LIST"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        numbers: list[int] = []
        for part in value.split(","):
            span = re.fullmatch(r"(-?[0-9]{1,5})(?:-([0-9]{1,5}))?", part.strip())
            if not span or int(span[2] or span[1]) < int(span[1]):
                self.fail(f"'{value}' is not a list such as 2,4 or 0-4.", param, ctx)
            numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
        return tuple(numbers)


PAIR = Setting()


def as_dict(ctx: click.Context, param: click.Parameter, pairs: Any) -> dict[str, str]:
    return dict(pairs)


def comma_separated(ctx: click.Context, param: click.Parameter, values: Any) -> tuple[str, ...]:
    return tuple(part.strip() for value in values for part in value.split(","))


def grouped(heading: str, argument: str, value_type: Any, *options: Decorator) -> Decorator:
    """Add `options` under `heading`, and pass one `value_type` made of them as `argument`."""

    def decorate(work: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(work)
        def run(**given: Any) -> Any:
            members = {f.name: given.pop(f.name) for f in fields(value_type) if f.name in given}
            values = {name: value for name, value in members.items() if value not in (None, ())}
            return work(**given, **{argument: value_type(**values)})

        return section(heading, options)(run)

    return decorate


def method_option(*kinds: Kind, default: str | None, help: str) -> Decorator:
    return click.option(
        "-m",
        "--method",
        type=click.Choice(method_names(*kinds)),
        metavar="METHOD",
        default=default,
        show_default=True,
        help=help,
    )


def methods_help(*kinds: Kind) -> str:
    """An epilogue that lists methods with their parameters and defaults."""
    lines = ["\b", "Methods, with their -p parameters and defaults:"]
    for method in (METHODS[name] for name in method_names(*kinds)):
        lines += [f"  {method.name}: {method.summary}", *parameter_lines(method.parameters)]
    return "\n".join(lines)


def parameter_lines(parameters: tuple[Parameter, ...]) -> list[str]:
    return [
        f"      {f'{item.name}={item.default}':<22} {item.help}"
        + (f" ({'|'.join(item.choices)})" if item.choices else "")
        for item in parameters
    ]


def output_option(what: str, *, required: bool = True) -> Decorator:
    return click.option("-o", "--output", type=OUTPUT, required=required, help=what)


def image_argument(*, required: bool = True) -> Decorator:
    return click.argument("image", nargs=-1, required=required, type=INPUT)


def labels_option(what: str, *, required: bool = True) -> Decorator:
    return click.option("-l", "--labels", type=INPUT, multiple=True, required=required, help=what)


def scheduler_option(work: Callable[..., Any]) -> Callable[..., Any]:
    @click.option(
        "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler."
    )
    @wraps(work)
    def run(scheduler: str | None, **given: Any) -> Any:
        with settings.using(scheduler=scheduler):
            return work(**given)

    return run


overwrite_option = click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    metavar="N",
    default=0,
    show_default=True,
    help="Seed of every random choice.",
)
parameters_option = click.option(
    "-p",
    "--param",
    "parameters",
    type=PAIR,
    multiple=True,
    callback=as_dict,
    help="A parameter of the method. Repeat for several.",
)
features_option = click.option(
    "--features",
    multiple=True,
    metavar="LIST",
    help=f"Features to add to the bands: {', '.join(INDICES)} (name unclear bands as in "
    "ndvi,red=3,nir=4), nd=BAND:BAND, mean=WIDTH, texture=WIDTH, patch-mean=WIDTH, "
    "patch-texture=WIDTH (these two stop at edges), raster=FILE, category=FILE, "
    "pca=N (replaces the bands), or spatial (a set for use with --context).",
)
level_option = click.option(
    "--level",
    type=click.IntRange(1),
    metavar="N",
    help="Map this level of the class scheme; 1 is the coarsest.",
)
map_nodata_option = click.option("--nodata", type=float, help="Replaces the map's declared nodata.")
recode_option = click.option(
    "--recode",
    type=INPUT,
    help="A CSV with the columns from and to, and optionally name and colour.",
)
quicklook_option = click.option(
    "--quicklook", type=OutputOf("PNG"), help="Write a PNG of the map and its legend."
)

_IMAGE = (
    click.option(
        "-b",
        "--bidx",
        "bands",
        metavar="BANDS",
        multiple=True,
        callback=comma_separated,
        help="Bands to use, by number or name: 2-4,B8A.",
    ),
    click.option(
        "--nodata",
        type=float,
        help="An undeclared nodata value, or nan for none.  [default: any fill that is found]",
    ),
    click.option(
        "--scale",
        type=float,
        help="Multiply the stored values by this, in place of the declared scale.",
    ),
    click.option("--offset", type=float, help="Add this after --scale."),
    click.option(
        "--bounds",
        type=float,
        nargs=4,
        metavar="LEFT BOTTOM RIGHT TOP",
        help="Work on this part only, in the image's CRS.",
    ),
    click.option(
        "--mask",
        type=INPUT,
        multiple=True,
        help="Work only on these polygons, or where this raster is not 0. Several all apply.",
    ),
    click.option(
        "--exclude",
        type=INPUT,
        multiple=True,
        help="Clouds to leave out: polygons, or where this raster is not 0. Several add up.",
    ),
    click.option(
        "--exclude-band", type=click.IntRange(1), metavar="N", help="The band of --exclude to read."
    ),
    click.option(
        "--exclude-values",
        type=_Integers(),
        help="Leave out only these values of --exclude, as 2,4.",
    ),
    click.option(
        "--exclude-bits",
        type=_Integers(),
        help="Leave out only where --exclude has any of these bits, as 0-4.",
    ),
    click.option(
        "--exclude-preset",
        type=click.Choice(list(EXCLUDE_PRESETS)),
        help="The kind of --exclude, whose fill, cloud and shadow are left out.",
    ),
    click.option("--keep-clouds", is_flag=True, help="Ignore a product folder's own cloud mask."),
)
_BY_POSITION = click.option(
    "--by-position", is_flag=True, help="Match bands by their order, whatever their names."
)
_TRUST_UNITS = click.option(
    "--trust-units", is_flag=True, help="Do not check the image's units against the training's."
)
image_options = grouped("Reading the image", "reading", ImageOptions, *_IMAGE)
# For the commands that lay an image beside a model or another image.
matched_image_options = grouped(
    "Reading the image", "reading", ImageOptions, *_IMAGE, _BY_POSITION, _TRUST_UNITS
)

label_options = grouped(
    "Reading the labels",
    "labelling",
    LabelOptions,
    click.option("--field", metavar="NAME", help="The column that holds the class."),
    click.option("--name-field", metavar="NAME", help="The column that holds the class's name."),
    click.option("--layer", metavar="NAME", help="The layer to read, in a file with several."),
    click.option(
        "--legend", metavar="FILE|SCHEME", help="Ids, names, colours and parents of the classes."
    ),
    click.option(
        "--layers-as-classes", is_flag=True, help="Each layer or file is one class, named after it."
    ),
    click.option(
        "--zero",
        type=click.Choice(ZERO_CHOICES),
        help="What 0 is in a label raster.  [default: as its pixels show]",
    ),
)

format_options = grouped(
    "File format",
    "output_format",
    OutputFormat,
    click.option("--cog", is_flag=True, help="Write cloud-optimised GeoTIFFs, with overviews."),
    click.option(
        "--co",
        "creation_options",
        type=PAIR,
        multiple=True,
        callback=as_dict,
        help="A GDAL creation option.",
    ),
)

rule_options = grouped(
    "Decision rules",
    "rules",
    Rules,
    click.option(
        "--overlap",
        type=click.Choice(OVERLAP_CHOICES),
        help="What decides a pixel in several boxes or regions.  [default: parametric]",
    ),
    click.option(
        "--unclassified",
        type=click.Choice(UNCLASSIFIED_CHOICES),
        help="What decides a pixel in no box or region.  [default: parametric]",
    ),
    click.option(
        "--parametric",
        type=click.Choice(method_names("rule", "learner")),
        metavar="METHOD",
        help="The method that parametric stands for.  [default: the model's learner, or maxlike]",
    ),
    click.option("--regions", type=INPUT, help="Feature-space polygons, as JSON."),
    click.option(
        "--priors",
        metavar="equal|sample|FILE",
        help="The classes' priors.  [default: equal, or a learner's own]",
    ),
    click.option(
        "--reject",
        type=float,
        metavar="ALPHA",
        help="Unclassify outliers at this chi-square level, such as 0.01.",
    ),
    click.option(
        "--max-distance", type=float, metavar="D", help="Unclassify beyond this distance."
    ),
    click.option(
        "--min-confidence", type=float, metavar="P", help="Unclassify below this probability."
    ),
    click.option(
        "--context/--no-context",
        default=None,
        help="Let neighbours revise the probabilities, keeping edges, rivers and roads.",
    ),
    click.option(
        "--context-method",
        type=click.Choice(list(CONTEXT_SIZES)),
        help="Smooth, or vote within superpixels.  [default: smooth]",
    ),
    click.option(
        "--context-size",
        type=int,
        metavar="PIXELS",
        help="The radius of smoothing, or the side of a superpixel.  "
        f"[default: {' or '.join(str(sizes[0]) for sizes in CONTEXT_SIZES.values())}]",
    ),
    level_option,
    click.option(
        "--feature-raster",
        "feature_rasters",
        type=PAIR,
        multiple=True,
        callback=as_dict,
        metavar="NAME=FILE",
        help="Another file for a raster of --features, such as a DEM.  [default: training's]",
    ),
)

extra_output_options = grouped(
    "More outputs",
    "extras",
    ExtraOutputs,
    click.option("--probabilities", type=OUTPUT, help="Write each class's probability."),
    click.option("--confidence", type=OUTPUT, help="Write the chosen class's probability."),
    click.option(
        "--percent",
        is_flag=True,
        help="Store probabilities and confidence as bytes, from 0 to 100.",
    ),
    click.option("--distance", type=OUTPUT, help="Write the distance to the chosen class."),
    click.option("--reason", type=OUTPUT, help="Write how each pixel was decided."),
    quicklook_option,
)
