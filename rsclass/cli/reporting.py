"""What the commands that write an HTML report share."""

import sys

import click

from rsclass.cli import options
from rsclass.credentials import redacted
from rsclass.markup import command_line

report_option = click.option(
    "--report",
    type=options.OutputOf("HTML"),
    metavar="FILE.html",
    help="Write one self-contained page.",
)


def typed_command() -> str | None:
    """The command line, for the foot of a report. None inside another program."""
    own_process = click.get_current_context().obj == "process"
    return command_line(["rsclass", *map(redacted, sys.argv[1:])]) if own_process else None
