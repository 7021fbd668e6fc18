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
from rsclass.staging.endings import usual_ending

# The plugin passes these to every command that takes them. QGIS asks before replacing a file.
_ALWAYS = {"--overwrite": "--overwrite", "--progress": "--progress=json"}
LEFT_OUT = {
    *_ALWAYS,
    *("--json", "--verbose", "--quiet"),
    *("--each", "--out-dir", "--scenes"),  # QGIS has its own batch mode
    *("--layer", "--layers-as-classes"),  # a picker gives one layer
}
# A command declares its main options above `@running`, which adds this one, and the rest below.
_FIRST_ADVANCED = "--threads"
_ALSO_MAIN = {"--design", "--size", "--standard-error", "--series", "--start", "--end"}
# A shell may give --out-dir or --report in place of these.
_NEEDED_IN_A_FORM = {"classify --output", "train --output"}

# What click cannot say: the paths that are layers. Any other path gets a file picker.
_INPUT_KINDS = {
    "image": "scene",
    "composite image": "series",
    "compare inputs": "rasters",
    "map": "raster",
    **dict.fromkeys(("before", "after"), "one scene"),
    **dict.fromkeys(("--labels", "--mask", "--exclude", "--zones", "--parcels", "--aoi"), "layer"),
}
# Each output's title and file ending, by which QGIS knows whether to load it.
_OUTPUTS = {
    "search --output": ("Items", "json"),
    "composite --output": ("Stack", "tif"),
    "train --output": ("Model", "rsc"),
    "suggest --output": ("Points to label", "gpkg"),
    "sample --output": ("Sample points", "gpkg"),
    "smooth --output": ("Smoothed map", "tif"),
    "unmix --output": ("Fractions", "tif"),
    "change --output": ("Change", "tif"),
    "areas --output": ("Areas", "csv"),
    "polygons --output": ("Polygons", "gpkg"),
    **{f"signatures {verb} --output": ("Model", "rsc") for verb in ("edit", "name", "import")},
    "signatures export --output": ("Signatures", "json"),
    "signatures legend --output": ("Legend", "csv"),
    "--out-dir": ("Folder", "/"),
    "--magnitude": ("Magnitude", "tif"),
    "--normalised": ("Normalised image", "tif"),
    "--save-parcels": ("Parcels", "gpkg"),
    "--save-suspects": ("Suspect labels", "gpkg"),
    "--save-table": ("Recode table", "csv"),
    "--output": ("Map", "tif"),
    "--probabilities": ("Probabilities", "tif"),
    "--confidence": ("Confidence", "tif"),
    "--distance": ("Distance", "tif"),
    "--reason": ("Reason", "tif"),
    "--save-model": ("Model", "rsc"),
    "--save-samples": ("Labelled pixels", "csv"),
    "--csv": ("Figures", "csv"),
}


def describe_forms() -> dict[str, Any]:
    forms = [describe_command(command, name) for name, command in all_commands(cli)]
    forms = [form for form in forms if form["words"][0] != "qgis"]
    return {"format": FORMAT, "version": __version__, "commands": forms}


def all_commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    """Each command by its full name, such as "signatures edit"."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{prefix}{name} ")
        elif command is not None:
            yield prefix + name, command


def describe_command(command: click.Command, name: str) -> dict[str, Any]:
    fields, advanced = [], False
    for option in command.params:
        advanced |= _FIRST_ADVANCED in option.opts
        is_offered = LEFT_OUT.isdisjoint(option.opts) and not getattr(option, "hidden", False)
        if is_offered or option.required:
            fields.append(field := _describe_option(command, name, option, advanced))
            # An empty box leaves it to the model or the method, so "off" needs a box of its own.
            if (off := field.get("off")) and field["default"] is None:
                about = f"Turn {field['name']} off where it is the default."
                fields.append(field | {"name": off.lstrip("-"), "flag": off, "help": about})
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
        "name": name.replace(" ", "_"),
        "words": name.split(),
        "always": [_ALWAYS[flag] for flag in _ALWAYS if _has_option(command, flag)],
        "help": [" ".join(text.split()) for text in paragraphs],
        "methods": {name: METHODS[name].summary for name in _method_choices(command)},
        "fields": fields,
    }


def spelling_of(option: click.Parameter) -> str:
    if isinstance(option, click.Option):
        return max(option.opts, key=len)
    shown = option.human_readable_name.lower()
    return shown if shown.isidentifier() else str(option.name)


def _has_option(command: click.Command, flag: str) -> bool:
    return any(flag in option.opts for option in command.params)


def _describe_option(
    command: click.Command, name: str, option: click.Parameter, advanced: bool
) -> dict[str, Any]:
    is_option = isinstance(option, click.Option)
    spelling = spelling_of(option)
    facts = option.to_info_dict()
    default = facts["default"]
    field = {
        "name": spelling.lstrip("-"),
        "flag": spelling if is_option else None,
        "help": " ".join(re.sub(r"(; s|S)ee below\.", "", facts.get("help") or "").split()),
        "example": option.metavar or "",
        "default": default if isinstance(default, str | int | float) else None,
        "required": option.required or f"{name} {spelling}" in _NEEDED_IN_A_FORM,
        "repeats": option.multiple or option.nargs == -1,
        "count": max(option.nargs, 1),
    } | _describe_value(command, name, option)
    # Each name that -p takes has a field of its own.
    advanced = (advanced and spelling not in _ALSO_MAIN) or spelling == "--param"
    field["advanced"] = advanced and field["kind"] != "column" and not field["required"]
    return field


def _describe_value(command: click.Command, name: str, option: click.Parameter) -> dict[str, Any]:
    value, spelling = option.type, spelling_of(option)
    full_name = f"{name} {spelling}"
    if value is options.OUTPUT or isinstance(value, options.OutputOf):
        usual = _OUTPUTS.get(spelling, (spelling.lstrip("-").capitalize(), None))
        title, ending = _OUTPUTS.get(full_name, usual)
        if isinstance(value, options.OutputOf):
            ending = usual_ending(value.file_format)[1:]
        main = spelling == "--output" or option.required or full_name == "accuracy --report"
        return {"kind": "output", "title": title, "ending": ending, "main": main}
    if isinstance(value, click.Path) or "FILE" in (option.metavar or ""):
        return {"kind": _INPUT_KINDS.get(full_name) or _INPUT_KINDS.get(spelling, "file")}
    if isinstance(option, click.Option) and option.is_flag:
        return {"kind": "switch", "off": next(iter(option.secondary_opts), None)}
    if isinstance(value, click.Choice):
        kind = "text" if option.multiple else "choice"
        return {"kind": kind, "choices": [str(choice) for choice in value.choices]}
    if spelling in ("--bounds", "--bbox"):
        return {"kind": "extent", "crs": "EPSG:4326" if spelling == "--bbox" else None}
    tables = [flag for flag in ("--labels", "--zones") if _has_option(command, flag)]
    if spelling.endswith("-field") and tables:
        return {"kind": "column", "of": tables[0].lstrip("-")}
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
