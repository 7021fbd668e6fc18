"""Sweep a scene with a decision chain, and write the map and its companions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.windows import Window

from rsclass.credentials import file_name
from rsclass.errors import no_valid_pixels
from rsclass.grid import shift
from rsclass.methods.chain import Chain
from rsclass.model.model import Model
from rsclass.model.tile_classifier import NO_PERCENT, PROBABILITIES, REASON_CODES, TileClassifier
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import Tiling, plan, superpixel_tiling, sweep
from rsclass.raster.maps import ClassAreas, create_map
from rsclass.raster.options import OutputFormat
from rsclass.raster.scene import Scene
from rsclass.raster.tile import Source
from rsclass.raster.writer import create_raster
from rsclass.staging import PathLike, Staging

if TYPE_CHECKING:
    from rsclass.features.source import FeatureSource


def model_source(model: Model, scene: Scene) -> "Scene | FeatureSource":
    """The model's variables over a scene of its bands."""
    if not model.features:
        return scene
    from rsclass.features.source import FeatureSource

    return FeatureSource.of(scene, model.features, model.rules.feature_rasters or {})


@dataclass(frozen=True)
class Classification:
    """A scene's classification, in windows that can be worked on anywhere and in any order.

    Files, mosaics and arrays are all cut alike, and so get the same pixels.
    """

    source: Source
    classifier: TileClassifier
    tiling: Tiling
    description: dict[str, Any]  # of the model, for a map's tags

    @classmethod
    def of(
        cls,
        source: Source,
        model: Model,
        chain: Chain,
        wanted: Iterable[str] = (),
        percent: bool = False,
    ) -> "Classification":
        """`source` gives the model's variables. `wanted` names the layers besides the map."""
        classifier = TileClassifier.of(model, chain, PixelAreas.of(source.grid), wanted)
        if percent:
            classifier = replace(classifier, in_percent=PROBABILITIES)
        return cls(source, classifier, _tiling(source, model, classifier), _describe(model))

    def pieces(self, windows: Sequence[Window]) -> Iterator[tuple[Window, dict[str, Any]]]:
        """Each window with its piece of the map and of each output that is wanted, by name."""
        work, together = self.classifier, self.tiling.together
        return sweep(
            self.source, work, windows, halo=work.halo, together=together, task="Classifying"
        )

    def write(
        self, paths: Mapping[str, Path], output_format: OutputFormat, provenance: dict[str, Any]
    ) -> ClassAreas:
        """Write the "map" and each other layer to its path, and return the map's areas."""
        totals = self.write_part(self.tiling.grid.window, paths, output_format, provenance)
        return self.checked(totals["map"])

    def write_part(
        self,
        part: Window,
        paths: Mapping[str, Path],
        output_format: OutputFormat,
        provenance: dict[str, Any],
    ) -> dict[str, ClassAreas]:
        """Write some whole windows of the tiling, and return the areas of each layer of classes."""
        codes, tags = self.classifier.codes, {**provenance, **self.description}
        tiling = replace(self.tiling, grid=self.tiling.grid.crop(part))
        legends = {"map": (codes, self.classifier.areas), "reason": (REASON_CODES, None)}
        with ExitStack() as stack:
            maps, measures = {}, {}
            for name, path in paths.items():
                target = path, tiling, output_format
                if name in legends:
                    maps[name] = stack.enter_context(create_map(*target, *legends[name], tags))
                else:
                    bands = codes.legend.names if name == "probabilities" else [name]
                    is_percent = name in self.classifier.in_percent
                    dtype, nodata = ("uint8", NO_PERCENT) if is_percent else ("float32", np.nan)
                    units = [(0.01, 0.0)] * len(bands) if is_percent else []
                    raster = create_raster(
                        *target, dtype=dtype, nodata=nodata, descriptions=bands, units=units
                    )
                    measures[name] = stack.enter_context(raster)
            on_part = tiling.windows
            on_scene = [shift(window, part.row_off, part.col_off) for window in on_part]
            for window, (_, pieces) in zip(on_part, self.pieces(on_scene), strict=True):
                for name, writer in maps.items():
                    writer.write(window, pieces[name])
                for name, dataset in measures.items():
                    dataset.write(pieces[name], window=window)
        return {name: writer.totals for name, writer in maps.items()}

    def checked(self, areas: ClassAreas) -> ClassAreas:
        """The whole map's areas, unless it is all nodata."""
        if not areas.pixels[:-1].any():
            raise no_valid_pixels(self.source)
        return areas


def add_quicklook(
    staging: Staging, output: PathLike, areas: ClassAreas, picture: PathLike | None
) -> None:
    """Draw the map that is staged for `output`, if a picture is asked for."""
    if picture is not None:
        from rsclass.report.quicklook import draw_quicklook

        draw_quicklook(staging.path(output), areas, staging.path(picture), Path(output).stem)


def _tiling(source: Source, model: Model, classifier: TileClassifier) -> Tiling:
    halo = classifier.halo + (model.features.halo if model.features else 0)
    if classifier.context and (context := classifier.context[0]).method == "superpixels":
        layers = len(model.used_bands) + len(model.variables) + 4 * len(model.legend) + 16
        return superpixel_tiling(source.grid, layers, halo, context.size)
    return plan(source, extra_bytes=classifier.working_bytes, halo=halo)


def _describe(model: Model) -> dict[str, Any]:
    rules = model.stated_rules
    if rasters := rules.get("feature_rasters"):
        rules["feature_rasters"] = {name: file_name(path) for name, path in rasters.items()}
    return {
        "method": model.method,
        "parameters": dict(model.parameters),
        "rules": rules,
        "bands": model.variables,
        "training": model.training_record,
    }
