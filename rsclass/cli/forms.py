"""The commands' options as data, read from click and the method table, for the QGIS forms."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import click

from rsclass import __version__
from rsclass.cli import cli, options
from rsclass.methods.parameters import Parameter
from rsclass.methods.table import METHODS, SAMPLING_PARAMETERS, SIGNATURE_PARAMETERS
from rsclass.qgis import FORMAT

FORMS = ("cluster", "train", "classify", "accuracy", "sample", "smooth", "unmix")

LEFT_OUT = {
    *("--overwrite", "--progress", "--json", "--verbose", "--quiet"),  # the plugin's to decide
    *("--each", "--out-dir", "--scenes"),  # QGIS has its own batch mode
    *("--layer", "--layers-as-classes"),  # a picker gives one layer
}
# A command declares its main options above `@running`, which adds this one, and the rest below.
_FIRST_ADVANCED = "--threads"
_ALSO_MAIN = {"--design", "--size", "--standard-error"}

# What click cannot say: the paths that are layers. Any other path gets a file picker.
_INPUT_KINDS = {
    "image": "scene",
    "map": "raster",
    "--labels": "layer",
    "--mask": "layer",
    "--exclude": "layer",
}
# Each output's title and file ending, by which QGIS knows whether to load it.
_OUTPUTS = {
    "train --output": ("Model", "rsc"),
    "sample --output": ("Sample points", "gpkg"),
    "smooth --output": ("Smoothed map", "tif"),
    "unmix --output": ("Fractions", "tif"),
    "--output": ("Map", "tif"),
    "--probabilities": ("Probabilities", "tif"),
    "--confidence": ("Confidence", "tif"),
    "--distance": ("Distance", "tif"),
    "--reason": ("Reason", "tif"),
    "--save-model": ("Model", "rsc"),
    "--save-samples": ("Labelled pixels", "csv"),
    "--quicklook": ("Quicklook", "png"),
    "--report": ("Report", "html"),
    "--csv": ("Figures", "csv"),
}


def describe_forms() -> dict[str, Any]:
    context = click.Context(cli)
    commands = [cli.get_command(context, name) for name in FORMS]
    return {
        "format": FORMAT,
        "version": __version__,
        "commands": [describe_command(command) for command in commands if command],
    }


def describe_command(command: click.Command) -> dict[str, Any]:
    fields, advanced = [], False
    for option in command.params:
        advanced |= _FIRST_ADVANCED in option.opts
        if LEFT_OUT.isdisjoint(option.opts) and not getattr(option, "hidden", False):
            fields.append(_describe_option(command, option, advanced))
        if "--method" in option.opts:
            fields += _describe_parameters(command)
    columns = [field for field in fields if field["kind"] == "column"]
    for column in reversed(columns):
        fields.remove(column)
        fields.insert([field["name"] for field in fields].index(column["of"]) + 1, column)
    # The example, and how to spell IMAGE, are of use only in a shell.
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    paragraphs = [text for text in paragraphs if not text.startswith(("\b", "IMAGE "))]
    return {
        "name": command.name,
        "help": [" ".join(text.split()) for text in paragraphs],
        "methods": {name: METHODS[name].summary for name in _method_choices(command)},
        "fields": fields,
    }


def _describe_option(
    command: click.Command, option: click.Parameter, advanced: bool
) -> dict[str, Any]:
    is_option = isinstance(option, click.Option)
    spelling = max(option.opts, key=len) if is_option else option.human_readable_name.lower()
    facts = option.to_info_dict()
    default = facts["default"]
    field = {
        "name": spelling.lstrip("-"),
        "flag": spelling if is_option else None,
        "help": " ".join(re.sub(r"(; s|S)ee below\.", "", facts.get("help") or "").split()),
        "example": option.metavar or "",
        "default": default if isinstance(default, str | int | float) else None,
        "required": option.required or spelling == "--output",
        "repeats": option.multiple or option.nargs == -1,
        "count": max(option.nargs, 1),
    } | _describe_value(command, option, spelling)
    # Each name that -p takes has a field of its own.
    advanced = (advanced and spelling not in _ALSO_MAIN) or spelling == "--param"
    field["advanced"] = advanced and field["kind"] != "column" and not field["required"]
    return field


def _describe_value(
    command: click.Command, option: click.Parameter, spelling: str
) -> dict[str, Any]:
    value = option.type
    if value is options.OUTPUT or isinstance(value, options.OutputOf):
        usual = _OUTPUTS.get(spelling, (spelling.lstrip("-").capitalize(), None))
        title, ending = _OUTPUTS.get(f"{command.name} {spelling}", usual)
        main = spelling == "--output" or (command.name, spelling) == ("accuracy", "--report")
        return {"kind": "output", "title": title, "ending": ending, "main": main}
    if isinstance(value, click.Path) or "FILE" in (option.metavar or ""):
        return {"kind": _INPUT_KINDS.get(spelling, "file")}
    if isinstance(option, click.Option) and option.is_flag:
        return {"kind": "switch", "off": next(iter(option.secondary_opts), None)}
    if isinstance(value, click.Choice):
        return {"kind": "choice", "choices": [str(choice) for choice in value.choices]}
    if spelling == "--bounds":
        return {"kind": "extent"}
    if spelling.endswith("-field") and any("--labels" in item.opts for item in command.params):
        return {"kind": "column", "of": "labels"}
    if isinstance(value, click.types.IntParamType) and option.nargs == 1 and not option.multiple:
        low, high = getattr(value, "min", None), getattr(value, "max", None)
        # An empty spin box steps up from its minimum, so it needs one.
        if low is not None or isinstance(option.default, int):
            return {"kind": "whole", "low": low, "high": high}
    # Also fractions: a spin box would round a scale of 0.0000275, and cannot hold nan.
    return {"kind": "text"}


def _method_choices(command: click.Command) -> list[str]:
    return [
        name
        for option in command.params
        if "--method" in option.opts and isinstance(option.type, click.Choice)
        for name in option.type.choices
        if name in METHODS
    ]


def _describe_parameters(command: click.Command) -> Iterator[dict[str, Any]]:
    """A field for each name that -p takes, shared by the methods that have it."""
    by_name: dict[str, dict[str, Parameter]] = {}
    for method in _method_choices(command):
        sampling = SAMPLING_PARAMETERS if METHODS[method].kind == "learner" else ()
        for parameter in (*METHODS[method].parameters, *sampling, *SIGNATURE_PARAMETERS):
            # The help knows which apply: classify can choose a learner, but not retrain it.
            if options.parameter_lines((parameter,))[0] in (command.epilog or ""):
                by_name.setdefault(parameter.name, {})[method] = parameter
    shared = {parameter.name for parameter in (*SAMPLING_PARAMETERS, *SIGNATURE_PARAMETERS)}
    for name, uses in by_name.items():
        # Where one method takes free text, the field must.
        choices = [c for p in uses.values() for c in p.choices]
        closed = all(parameter.choices for parameter in uses.values())
        yield {
            "name": f"param-{name}",
            "flag": "--param",
            "key": name,
            "kind": "choice" if closed else "text",
            "advanced": name in shared,
            "choices": list(dict.fromkeys(choices)),
            "methods": {
                method: {"help": parameter.help, "default": parameter.default}
                for method, parameter in uses.items()
            },
        }
