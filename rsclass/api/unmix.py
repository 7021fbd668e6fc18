"""Map the fraction of each class within every pixel."""

import json
import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rsclass import __version__
from rsclass.credentials import file_name
from rsclass.errors import OptionError, no_valid_pixels
from rsclass.legend import Legend
from rsclass.methods.signatures import class_starts
from rsclass.methods.unmixing import Unmixer
from rsclass.model.endmembers import POOR_FIT, read_endmembers, require_fitting_units, spectra_of
from rsclass.model.exchange import files_of
from rsclass.model.inspection import inspect_against
from rsclass.model.matching import match_bands
from rsclass.model.model import Model
from rsclass.model.signature_names import signature_labels
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import plan, sweep
from rsclass.raster.opening import open_image
from rsclass.raster.options import ImageOptions, ImagePaths, OutputFormat
from rsclass.raster.tile import Tile
from rsclass.raster.writer import create_raster
from rsclass.staging import PathLike, Staging

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class UnmixResult:
    legend: Legend
    pixels: int
    fractions: np.ndarray  # each class's mean
    hectares: np.ndarray | None
    residual: float  # the mean over the pixels

    def to_json(self) -> dict[str, Any]:
        classes = [
            {
                "id": item.id,
                "name": item.name,
                "band": position + 1,
                "mean_fraction": float(self.fractions[position]),
                "area_ha": None if self.hectares is None else float(self.hectares[position]),
            }
            for position, item in enumerate(self.legend)
        ]
        return {"pixels": self.pixels, "classes": classes, "mean_residual": self.residual}


def unmix(
    image: ImagePaths,
    endmembers: Model | PathLike,
    output: PathLike,
    *,
    endmember_scale: float = 1.0,
    reading: ImageOptions | None = None,
    output_format: OutputFormat | None = None,
    overwrite: bool = False,
) -> UnmixResult:
    """Write a band of fractions for each class, then the root mean square residual.

    `endmembers` is a model, a CSV of spectra, a spectral library or another signature file.
    """
    if not 1e-30 < endmember_scale < 1e30:
        raise OptionError(f"--endmember-scale must be above 0, not {endmember_scale}.")
    files = [] if isinstance(endmembers, Model) else files_of(endmembers)
    model = endmembers if isinstance(endmembers, Model) else read_endmembers(endmembers)
    spectra = spectra_of(model) * endmember_scale
    unmixer = Unmixer.of(spectra, signature_labels(model))
    opened = open_image(image, reading)
    scene = opened.scene(match_bands(model.bands, model.image_band_count, opened))

    with Staging([output], inputs=[*scene.files, *files], overwrite=overwrite) as staging:
        if not opened.options.trust_units:
            # A trained model knows its scene's conversion and ranges, which reveal offsets too.
            if endmember_scale == 1 and model.used_bands[0].low is not None:
                inspect_against(model, scene, opened)
            require_fitting_units(unmixer, spectra, scene, scene.sample, endmember_scale)
        areas = PixelAreas.of(scene.grid)
        work = _TileUnmixer(unmixer, class_starts(model.signatures), areas)
        tiling = plan(scene, extra_bytes=20 * len(spectra) + 48)
        counts, sums = np.zeros(2, np.int64), np.zeros((2, len(model.legend) + 1))
        made = {"rsclass": __version__, "command": "unmix", "endmember_scale": endmember_scale}
        made["endmembers"] = file_name(files[0]) if files else None
        with create_raster(
            staging.path(output),
            tiling,
            output_format or OutputFormat(),
            dtype=np.float32,
            nodata=np.nan,
            descriptions=[*model.legend.names, "residual"],
            tags={"RSCLASS_PROVENANCE": json.dumps(made)},
        ) as dataset:
            for window, piece in sweep(scene, work, tiling.windows, task="Unmixing"):
                dataset.write(piece.layers, window=window)
                counts, sums = counts + piece.counts, sums + piece.sums
            if not counts[0]:
                raise no_valid_pixels(scene)

    means = sums[0] / counts[0]
    if counts[1]:
        log.warning(
            f"{counts[1]:,} pixels are too far from every endmember to solve, and are left as "
            "nodata. The image may have a nodata value that it does not declare (--nodata)."
        )
    typical = math.sqrt(np.mean(spectra**2))
    if means[-1] > POOR_FIT * typical:
        log.warning(
            f"The fit is poor: the mean residual is {means[-1] / typical:.0%} of the endmembers' "
            "size. Add an endmember for the cover where the last band, the residual, is highest."
        )
    hectares = sums[1, :-1] if areas else None
    return UnmixResult(model.legend, int(counts[0]), means[:-1], hectares, float(means[-1]))


@dataclass(frozen=True)
class _Piece:
    layers: np.ndarray  # each class's fraction, then the residual
    counts: tuple[int, int]  # of the pixels solved, and of those not
    sums: np.ndarray  # of each layer: plain, and weighted by hectares


@dataclass(frozen=True)
class _TileUnmixer:
    unmixer: Unmixer
    starts: np.ndarray  # see `class_starts`
    areas: PixelAreas | None

    def __call__(self, tile: Tile) -> _Piece:
        fractions, residuals = self.unmixer.unmix(tile.pixels())
        layers = np.empty((len(self.starts), len(residuals)), np.float32)
        for layer, subclasses in zip(layers, np.split(fractions, self.starts[1:-1]), strict=False):
            layer[:] = subclasses[0] if len(subclasses) == 1 else subclasses.sum(axis=0)
        layers[-1] = residuals
        unsolved = np.flatnonzero(np.isnan(residuals))
        layers[:, unsolved] = 0
        sums = layers.sum(axis=1, dtype=np.float64)
        each = self.areas.within(tile.window) if self.areas else 0.0
        hectares = layers @ each[tile.valid] if isinstance(each, np.ndarray) else sums * each
        layers[:, unsolved] = np.nan
        counts = len(residuals) - len(unsolved), len(unsolved)
        return _Piece(tile.scatter(layers, np.nan), counts, np.array([sums, hectares]))
