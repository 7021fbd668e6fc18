"""An option that is given twice adds up or is refused. click alone would keep the last."""

from collections import Counter

import click


class Setting(click.ParamType):
    """NAME=VALUE. Each name may be given once, unless its values add up."""

    name = "NAME=VALUE"

    def __init__(self, *, adds_up: bool = False) -> None:
        self.adds_up = adds_up

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        name, equals, text = value.partition("=")
        if not (name and equals):
            self.fail(f"'{value}' is not of the form NAME=VALUE.", param, ctx)
        return name, text


def refuse_repeats(command: click.Command, words: list[str], parent: click.Context) -> None:
    """Raise a usage error if `command`, or one below it, would drop any of `words`."""
    context = click.Context(command, parent, command.name)
    values, rest, given = command.make_parser(context).parse_args(list(words))
    for option, times in Counter(given).items():
        if not isinstance(option, click.Option):
            continue
        spelling = "/".join(option.opts + option.secondary_opts)
        is_switch = option.is_flag and not option.secondary_opts
        if times > 1 and not (option.multiple or option.count or is_switch):
            context.fail(f"{spelling} is given {times} times. Give it once.")
        if option.multiple and isinstance(option.type, Setting) and not option.type.adds_up:
            names = [text.partition("=")[0].casefold() for text in values[option.name or ""]]
            name, times = Counter(names).most_common(1)[0]
            if times > 1:
                context.fail(f"{spelling} sets {name} {times} times. Give each name once.")
    if isinstance(command, click.Group) and rest:
        below = command.get_command(context, rest[0])
        if below is not None:
            refuse_repeats(below, rest[1:], context)
