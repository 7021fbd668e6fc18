"""The command line. Each command parses, calls the Python API and prints.

Commands import the API inside their function, so that `--help` loads no numerical library.
"""

import atexit
import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper

import click

from rsclass import __version__
from rsclass.cli.repeats import refuse_repeats
from rsclass.cli.sections import Group

# Each is the module of that name here, whose `command` is the click command.
COMMANDS = {
    "composite": "Make a cloud-free stack of many dates.",
    "search": "Find scenes in a STAC catalogue.",
    "cluster": "Map spectral clusters, with no labels.",
    "train": "Learn a model from labelled pixels.",
    "classify": "Apply a model, and write the map.",
    "suggest": "Pick the places to label next.",
    "accuracy": "Assess a map against reference labels.",
    "sample": "Draw validation points from a map.",
    "compare": "Test whether maps or methods differ.",
    "signatures": "Inspect, edit and exchange signatures.",
    "unmix": "Estimate each pixel's cover fractions.",
    "smooth": "Filter, sieve or recode a map.",
    "change": "Map the change between two dates.",
    "areas": "Measure each class, in all or by zone.",
    "polygons": "Turn a map into polygons.",
    "info": "Describe a model, a map or an image.",
    "qgis": "Install the QGIS plugin.",
}


class _Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"rsclass.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            refuse_repeats(command, words, ctx)
        return name, command, words

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # click would import every command for its first line.
        with formatter.section("Commands"):
            formatter.write_dl(COMMANDS.items())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rsclass")
def cli() -> None:
    """Turn multiband satellite images into land-cover maps.

    \b
    Example:
      rsclass train scene.tif -l training.gpkg -o model.rsc
      rsclass classify scene.tif --model model.rsc -o map.tif
      rsclass accuracy map.tif -l validation.gpkg
    """


def main() -> None:
    # Tiles are the unit of parallel work. BLAS threads would only spin, and reorder sums.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # LightGBM's threads would spin too, and it is given several only if they do not.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    # Windows would write to a file or a pipe in a code page that lacks most letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Windows shells expand neither ~ nor patterns. The commands expand their own patterns: click
    # would turn --exclude "masks/*.tif" into one mask and many images.
    words = [os.path.expanduser(word) for word in sys.argv[1:]] if os.name == "nt" else None  # noqa: PTH111
    try:
        cli(words, prog_name="rsclass", obj="process")
    except SystemExit as stop:
        # Python would wait for the threads of a failed job, and take a tenth of a second more.
        atexit._run_exitfuncs()
        for stream in filter(None, (sys.stdout, sys.stderr)):  # a closed one is None
            stream.flush()
        os._exit(int(stop.code or 0))
