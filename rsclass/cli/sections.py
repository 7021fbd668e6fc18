"""Commands and groups, with help that lists the options under headings."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from rsclass.credentials import redacted
from rsclass.errors import RsclassError
from rsclass.markup import printable

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_heading_of: dict[click.Parameter, str] = {}


def section(heading: str, options: Sequence[Decorator]) -> Decorator:
    """Add `options` to a command, to be listed under `heading`."""

    def decorate(work: Any) -> Any:
        for option in reversed(options):
            work = option(work)
            _heading_of[work.__click_params__[-1]] = heading
        return work

    return decorate


@contextmanager
def printing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # as after `| head`, on which click ends quietly
    except OSError as error:
        sys.stdout = None  # or the flush at exit would fail on the same text
        message = f"Cannot print the result: {error.strerror}. Any output files are complete."
        raise click.ClickException(message) from error


class Sectioned(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            with printing():  # --help prints as it is parsed
                return super().parse_args(ctx, args)
        except click.UsageError as error:
            if redacted(message := error.format_message()) == message:
                raise
            raise click.UsageError(redacted(message), ctx) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(_heading_of.get(parameter, "Options"), []).append(record)
        # The options of running are the same everywhere, so they come last.
        for heading in sorted(sections, key=lambda heading: heading == "Running"):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])


class Group(click.Group, Sectioned):
    """Its commands are listed in the order in which they are defined."""

    command_class = Sectioned

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RsclassError as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            message = "There is not enough memory. Use fewer threads, with -j."
            raise click.ClickException(message) from error
