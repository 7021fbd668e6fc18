"""The options of cross-validation, for `train` and `compare`."""

from typing import Any

import click

from rsclass.cli import options
from rsclass.cli.repeats import Setting
from rsclass.training.options import MOST_FOLDS, ValidationOptions


def _by_name(ctx: click.Context, param: click.Parameter, pairs: Any) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for name, value in dict.fromkeys(pairs):
        grid.setdefault(name, []).append(value)
    return grid


_FOLDS = (
    click.option(
        "--cv",
        type=click.IntRange(2, MOST_FOLDS),
        metavar="K",
        help="Cross-validate in K folds of whole polygons.",
    ),
    click.option(
        "--cv-block",
        type=float,
        metavar="SIZE",
        help="Hold out square blocks of this size, in the image's map units.",
    ),
)
fold_options = options.grouped("Validation", "validating", ValidationOptions, *_FOLDS)
validation_options = options.grouped(
    "Validation",
    "validating",
    ValidationOptions,
    *_FOLDS,
    click.option(
        "--grid",
        type=Setting(adds_up=True),
        multiple=True,
        callback=_by_name,
        help="A value of a -p parameter to try. Repeat it; the best combination is kept.",
    ),
    click.option("--learning-curve", is_flag=True, help="Find out if more labels would help."),
)
