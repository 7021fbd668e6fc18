"""From a filled-in form to the words of a command line."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
)

from .layers import export, layer_file, raster_file, saved_features
from .log import without_address
from .parameters import SEPARATOR, Field, parameter_name


class Arguments:
    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> None:
        self._algorithm = algorithm
        self._parameters = parameters
        self._context = context
        self._feedback = feedback
        self._rasters: list[Any] = []
        self._vectors: list[Any] = []
        self.outputs: dict[str, str] = {}

    def words(self, fields: list[Field]) -> list[str]:
        options, positional = [], []
        # An extent is converted to the CRS of a raster, which must be known by then.
        for field in sorted(fields, key=lambda field: field["kind"] == "extent"):
            flag, values = field["flag"], self._values(field)
            if flag is None:
                positional += values
            elif field["kind"] == "switch":
                options += values
            elif (count := field.get("count", 1)) > 1:
                if len(values) % count:
                    message = f"{flag} takes {count} values, separated by {SEPARATOR}."
                    raise QgsProcessingException(message)
                for start in range(0, len(values), count):
                    options += [flag, *values[start : start + count]]
            else:
                key = f"{field['key']}=" if "key" in field else ""
                options += [word for value in values for word in (flag, key + value)]
        self._protect_vectors()
        return [*options, "--", *positional]

    def _values(self, field: Field) -> list[str]:
        name, kind = parameter_name(field["name"]), field["kind"]
        if kind == "scene":
            layers = [*self._raster(name), *self._read("LayerList", f"{name}_BANDS")]
            others = [*self._text(f"{name}_FOLDER"), *self._texts(f"{name}_FILES")]
            return [*self._raster_files(layers), *others]
        if kind == "one scene":
            files = [*self._raster_files(self._raster(name)), *self._text(f"{name}_FILES")]
            if len(files) != 1:
                raise QgsProcessingException(f"Give {name} either as a layer or as a file.")
            return files
        if kind in ("series", "rasters"):
            others = self._texts(f"{name}_FILES") if kind == "series" else []
            return [*self._raster_files(self._read("LayerList", name)), *others]
        if kind == "layer":
            files = [*self._features(name), *self._raster_files(self._raster(f"{name}_RASTER"))]
            if field["repeats"]:
                return [*files, *self._texts(f"{name}_FILES")]
            if files[1:]:
                raise QgsProcessingException(f"Give {name} as features or as a raster, not both.")
            return files
        if kind == "raster":
            return self._raster_files(self._raster(name))
        if kind == "output":
            return self._output(name)
        if kind == "extent":
            return self._extent(name, field["crs"])
        if kind == "switch":
            on = self._read("Boolean", name)
            return [] if on == bool(field["default"]) else [field["flag"] if on else field["off"]]
        values = self._text(name)
        if kind == "whole" and values:
            values = [str(self._read("Int", name))]
        if field.get("repeats") or field.get("count", 1) > 1:
            return self._texts(name)
        # A default is left unsaid, as it would be in a shell.
        default = field.get("default")
        return [] if default is not None and values == [str(default)] else values

    def _read(self, form: str, name: str, *more: Any) -> Any:
        read = getattr(self._algorithm, f"parameterAs{form}")
        return read(self._parameters, name, self._context, *more)

    def _text(self, name: str) -> list[str]:
        text = self._read("String", name)
        return [text] if text.strip() else []

    def _texts(self, name: str) -> list[str]:
        parts = self._read("String", name).split(SEPARATOR)
        return [part.strip() for part in parts if part.strip()]

    def _raster(self, name: str) -> list[Any]:
        layer = self._read("RasterLayer", name)
        if layer is None:
            self._require_empty(name)
        return [] if layer is None else [layer]

    def _require_empty(self, name: str) -> None:
        if given := self._text(name):
            message = f"QGIS cannot open {without_address(given[0])} as the layer for {name}."
            raise QgsProcessingException(message)

    def _raster_files(self, layers: list[Any]) -> list[str]:
        # The image may also be ticked among the bands.
        files = list(dict.fromkeys(raster_file(layer, self._feedback) for layer in layers))
        self._rasters += layers
        return files

    def _features(self, name: str) -> list[str]:
        source = self._read("Source", name)
        if source is None:
            self._require_empty(name)
            return []
        # A selection or a limit arrives as a definition, wrapped around the layer.
        value = self._parameters[name]
        whole = not isinstance(value, QgsProcessingFeatureSourceDefinition)
        bare = {name: value if whole else value.source}
        layer = self._algorithm.parameterAsVectorLayer(bare, name, self._context)
        self._vectors.append(layer)
        return [(whole and saved_features(layer)) or export(layer, source, self._context)]

    def _output(self, name: str) -> list[str]:
        is_file = self._algorithm.parameterDefinition(name).type().startswith(("file", "folder"))
        if path := self._read("FileOutput" if is_file else "OutputLayer", name):
            self.outputs[name] = path
        return [path] if path else []

    def _extent(self, name: str, crs: str | None) -> list[str]:
        if self._read("Extent", name).isNull():
            return []
        if not (crs or self._rasters):
            raise QgsProcessingException(f"{name} needs the image as a layer, to know its CRS.")
        target = QgsCoordinateReferenceSystem(crs) if crs else self._rasters[0].crs()
        box = self._read("Extent", name, target)
        return [repr(x) for x in (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())]

    def _protect_vectors(self) -> None:
        """The program guards its inputs, but of an exported layer it sees only the copy."""
        inputs = [path for path in map(layer_file, self._vectors) if path]
        for output in map(Path, self.outputs.values()):
            if output.exists() and any(output.samefile(path) for path in inputs):
                message = f"{output} is an input of this command. Choose another name."
                raise QgsProcessingException(message)
