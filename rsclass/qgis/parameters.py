"""From a field of the program's description to the Processing parameters that ask for it."""

from __future__ import annotations

import html
import re
import textwrap
from typing import Any

from qgis import core

Field = dict  # as `rsclass qgis describe` prints it

SEPARATOR = ";"

_FLAGS = core.QgsProcessingParameterDefinition.Flag
_SOURCES = core.QgsProcessing.SourceType


def parameter_name(name: str, suffix: str = "") -> str:
    """`name-field` is NAME_FIELD in scripts and models."""
    return name.upper().replace("-", "_") + suffix


def make_parameters(field: Field, *, fold_methods: bool) -> list[Any]:
    """The first takes the value; any others are further ways to give it."""
    name = parameter_name(field["name"])
    if "methods" in field:
        label = f"{field['key']} ({', '.join(field['methods'])})"
        tip = "; ".join(f"{m}: {describe_use(use)}" for m, use in field["methods"].items())
        parameter = _value_parameter({**field, "default": None}, name, label)
        return [_finish(parameter, tip, optional=True, advanced=fold_methods or field["advanced"])]
    tip = f"{field['flag'] or name} {field['example']} {field['help']}"
    if field["kind"] == "output":
        parameter = _output_parameter(field, name)
        parameter.setCreateByDefault(field["main"])
        return [_finish(parameter, tip, optional=not field["required"], advanced=False)]
    if field["kind"] in ("scene", "one scene", "series", "layer"):
        # An image is as often a download as a layer, so both of those ways are in plain sight.
        shown = 0 if field["advanced"] else 1 if field["kind"] == "layer" else 2
        # None is required, since any one will do: the program says so if all are empty.
        return [
            _finish(parameter, tip, optional=True, advanced=index >= shown)
            for index, parameter in enumerate(_layer_parameters(field, name))
        ]
    parameter = _value_parameter(field, name, _label(field))
    optional = not field["required"] and field["default"] is None
    return [_finish(parameter, tip, optional=optional, advanced=field["advanced"])]


def describe_use(use: dict[str, str]) -> str:
    """What a parameter means to one method."""
    return f"{use['help']} [default: {use['default']}]"


def _title(field: Field) -> str:
    return field["name"].replace("-", " ").capitalize()


def _label(field: Field) -> str:
    # The tooltip has all of it.
    sentence = re.sub(r"(?<!\.)\.( .*)?$", "", field["help"])
    # A check box cannot wrap its label, and would push the form's buttons out of sight.
    if field["kind"] == "switch" and len(_title(field) + sentence) > 62:
        return _title(field)
    sentence = textwrap.shorten(sentence, 90, placeholder=" …")
    if sentence[1:2].islower() or sentence[1:2] == " ":
        sentence = sentence[0].lower() + sentence[1:]
    label = f"{_title(field)}: {sentence}" if sentence else _title(field)
    if field["count"] > 1 and field["kind"] != "extent":
        return f"{label} ({field['example'] or field['count']}, separated by {SEPARATOR})"
    return f"{label} (separate several with {SEPARATOR})" if field["repeats"] else label


def _value_parameter(field: Field, name: str, label: str) -> Any:
    kind, default = field["kind"], field["default"]
    text = None if default is None else str(default)
    if kind == "raster":
        return core.QgsProcessingParameterRasterLayer(name, label)
    if kind == "rasters":
        return core.QgsProcessingParameterMultipleLayers(name, _title(field), _SOURCES.TypeRaster)
    if kind == "file":
        return core.QgsProcessingParameterFile(name, label, defaultValue=default)
    if kind == "column":
        parent = parameter_name(field["of"])
        return core.QgsProcessingParameterField(name, label, parentLayerParameterName=parent)
    if kind == "extent":
        return core.QgsProcessingParameterExtent(name, label)
    if kind == "switch":
        return core.QgsProcessingParameterBoolean(name, label, defaultValue=bool(default))
    if kind == "choice":
        # Saved models then hold words, which survive a change in the list of choices.
        choice = core.QgsProcessingParameterEnum(name, label, field["choices"], False, text)
        choice.setUsesStaticStrings(True)
        return choice
    if kind == "whole":
        number = core.QgsProcessingParameterNumber(name, label, defaultValue=default)
        if field["low"] is not None:
            number.setMinimum(field["low"])
        if field["high"] is not None:
            number.setMaximum(field["high"])
        return number
    return core.QgsProcessingParameterString(name, label, text)


def _layer_parameters(field: Field, name: str) -> list[Any]:
    title = _title(field)
    several = f"files, patterns or URLs (separate several with {SEPARATOR})"
    if field["kind"] == "one scene":
        several = "a product's zip or folder, a pattern or a URL"
    elif field["kind"] != "layer":
        several = f"products' zips, {several}"
    files = core.QgsProcessingParameterFile(f"{name}_FILES", f"{title}, as {several}")
    if field["kind"] == "one scene":
        return [core.QgsProcessingParameterRasterLayer(name, f"{title}, as a layer"), files]
    if field["kind"] == "series":
        label = f"{title}, as a layer for each date"
        return [core.QgsProcessingParameterMultipleLayers(name, label, _SOURCES.TypeRaster), files]
    if field["kind"] == "scene":
        folder = core.QgsProcessingParameterFile.Behavior.Folder
        return [
            core.QgsProcessingParameterRasterLayer(name, f"{title}, as a layer"),
            files,
            core.QgsProcessingParameterMultipleLayers(
                f"{name}_BANDS", f"{title}, as a layer for each band or date", _SOURCES.TypeRaster
            ),
            core.QgsProcessingParameterFile(
                f"{name}_FOLDER", f"{title}, as a product folder", folder
            ),
        ]
    # Only a feature source offers "Selected features only", and it cannot be a raster.
    label = f"{title}, as a vector layer"
    return [
        core.QgsProcessingParameterFeatureSource(name, label, [_SOURCES.TypeVector]),
        core.QgsProcessingParameterRasterLayer(f"{name}_RASTER", f"{title}, as a raster"),
        *([files] if field["repeats"] else []),
    ]


def _output_parameter(field: Field, name: str) -> Any:
    # QGIS names a temporary layer after this label, so it is short.
    label, ending = field["title"], field["ending"]
    if ending == "tif":
        return core.QgsProcessingParameterRasterDestination(name, label)
    if ending == "gpkg":
        return core.QgsProcessingParameterVectorDestination(name, label)
    if ending == "/":
        return core.QgsProcessingParameterFolderDestination(name, label)
    kinds = f"{ending.upper()} files (*.{ending})" if ending else ""
    return core.QgsProcessingParameterFileDestination(name, label, kinds)


def _finish(parameter: Any, tip: str, *, optional: bool, advanced: bool) -> Any:
    parameter.setHelp(html.escape(" ".join(tip.split())))
    if optional:
        parameter.setFlags(parameter.flags() | _FLAGS.FlagOptional)
    if advanced:
        parameter.setFlags(parameter.flags() | _FLAGS.FlagAdvanced)
    return parameter
