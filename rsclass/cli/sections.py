"""Help that lists a command's options under headings."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from rsclass.credentials import redacted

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


class Sectioned(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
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
        sections["Running"] = sections.pop("Running")  # the same everywhere, so last
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
