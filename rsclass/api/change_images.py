"""Change between two images."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.bands import pair_bands
from rsclass.errors import ImageError, listed, no_valid_pixels
from rsclass.grid import grow
from rsclass.kernels.change import HALO, normalise
from rsclass.legend import Legend
from rsclass.methods.change_detector import ChangeDetector, fit_detector
from rsclass.methods.coregistration import LARGEST_SHIFT
from rsclass.model.matching import describe_bands, match_bands
from rsclass.raster.area import PixelAreas
from rsclass.raster.bands import StoredBand
from rsclass.raster.engine import plan, sweep
from rsclass.raster.maps import ClassAreas, MapCodes, MapTile, create_map
from rsclass.raster.opening import Image, open_image
from rsclass.raster.options import ImageOptions, ImagePaths, OutputFormat
from rsclass.raster.scene import Scene
from rsclass.raster.survey import evenly_spread
from rsclass.raster.tile import Tile
from rsclass.raster.writer import create_raster

log = logging.getLogger(__name__)

_CODES = MapCodes.of(Legend.build([(1, "unchanged", "#e3e3dc"), (2, "changed", "#d7301f")]))
# The sample is of chips, since the cut is chosen from means over neighbours.
_CHIPS, _CHIP_ROWS, _CHIP_COLUMNS = 64, 16, (24, 256)  # the more bands, the narrower
_SAMPLE_VALUES = 1 << 22
_PIXELS_PER_BAND = 10


@dataclass(frozen=True)
class ImageChange:
    """The change that two images show. `gains` and `offsets` normalise the second one."""

    areas: ClassAreas  # unchanged, then changed
    bands: list[tuple[str, str]]  # each image's, pair by pair
    correlations: np.ndarray  # canonical, over the unchanged pixels
    threshold: float
    noise: float  # the median magnitude of unchanged ground
    shift: np.ndarray  # between the images, in rows and columns, that was made up for
    gains: np.ndarray
    offsets: np.ndarray

    def to_json(self) -> dict[str, Any]:
        areas = self.areas.to_json()
        return {
            "kind": "images",
            "basis": "mapped",
            "changed_pixels": areas["classes"][1]["pixels"],
            "changed_ha": areas["classes"][1]["area_ha"],
            "threshold": self.threshold,
            "unchanged_magnitude": self.noise,
            "shift_pixels": self.shift.tolist(),
            "correlations": self.correlations.tolist(),
            "bands": [
                {"before": before, "after": after, "gain": float(gain), "offset": float(offset)}
                for (before, after), gain, offset in zip(
                    self.bands, self.gains, self.offsets, strict=True
                )
            ],
            **areas,
        }


@dataclass(frozen=True)
class ImagePair:
    scene: Scene  # the first image's bands, then their partners in the second
    after: Image

    @classmethod
    def open(cls, before: ImagePaths, after: ImagePaths, reading: ImageOptions) -> "ImagePair":
        first, second = open_image(before, reading), open_image(after, reading)
        # Each image's own scene leaves out its empty bands, and one that is the mask.
        usable = {band.place for image in (first, second) for band in image.scene().bands}
        bands = first.chosen()
        if not reading.by_position:
            bands = _shared(bands, second.chosen())
        sides = "first image", "second image"
        partners = match_bands(describe_bands(first, bands), len(first.bands), second, sides)
        both = replace(
            first,
            bands=(*first.bands, *second.bands),
            masks=(*first.masks, *second.masks),
            metadata_files=(*first.metadata_files, *second.metadata_files),
        )
        pairs = [
            (a, b) for a, b in zip(bands, partners, strict=True) if {a.place, b.place} <= usable
        ]
        if not pairs:
            raise ImageError("No band holds data in both images. Check their nodata values.")
        return cls(both.scene([*(a for a, _ in pairs), *(b for _, b in pairs)]), second)

    @property
    def files(self) -> list[str]:
        return self.scene.files

    def write(
        self,
        paths: dict[str, Path],
        threshold: float | None,
        output_format: OutputFormat,
        provenance: dict[str, Any],
    ) -> ImageChange:
        """`paths` has the "map", and perhaps "magnitude" and "normalised"."""
        values, valid = _sample(self.scene)
        pixels = values[:, valid].reshape(2, len(values) // 2, -1)
        used = self._usable(pixels)
        twice = np.tile(used, 2)
        detector, unshifted = fit_detector(values[twice], valid, threshold)
        if (apart := float(np.hypot(*detector.shift))) > 1:
            log.warning(
                f"The images lie {apart:.1f} pixels or more apart, and at most {LARGEST_SHIFT:g} "
                "are made up for. If edges show as change, co-register the images."
            )
        # A band that is left out is moved to the first image's mean.
        gains, offsets = np.zeros(len(used)), pixels[0].mean(axis=1, dtype=float)
        gains[used], offsets[used] = unshifted.normalisation()
        del values, pixels

        bands, scene = self.scene.bands, self.scene.take(np.flatnonzero(twice).tolist())
        tags = {**provenance, "threshold": detector.threshold}
        areas = _write_map(scene, detector, paths, output_format, tags)
        if "normalised" in paths:
            self._write_normalised(paths["normalised"], gains, offsets, output_format)
        names = [(a.label, b.label) for a, b in zip(bands, bands[len(used) :], strict=False)]
        figures = detector.mad.correlations, detector.threshold, detector.noise, detector.shift
        return ImageChange(areas, names, *figures, gains, offsets)

    def _usable(self, pixels: np.ndarray) -> np.ndarray:
        """Which pairs of bands vary in both images. `pixels` is (2, bands, pixels)."""
        _, bands, count = pixels.shape
        if count < 2 * bands * _PIXELS_PER_BAND:
            raise ImageError(
                f"Only {count:,} pixels are valid in both images, which is too few to compare "
                f"{bands} bands. Give a larger area, or fewer bands with -b."
            )
        used = (pixels.max(axis=2) > pixels.min(axis=2)).all(axis=0)
        if not used.any():
            raise ImageError(f"No band of {self.scene} varies in both images. Check the files.")
        if not used.all():
            left_out = listed(self.scene.bands[at].label for at in np.flatnonzero(~used))
            log.info(f"Left out, being constant in an image: {left_out}.")
        return used

    def _write_normalised(
        self, path: Path, gains: np.ndarray, offsets: np.ndarray, output_format: OutputFormat
    ) -> None:
        """All of the second image, with the first one's names, so that its models read it."""
        first, second = self.scene.bands[: len(gains)], self.scene.bands[len(gains) :]
        scene = self.after.scene(second)
        tiling = plan(scene, extra_bytes=12 * len(gains))

        def normalised(tile: Tile) -> np.ndarray:
            values, flat = np.empty(tile.values.shape, np.float32), (len(gains), -1)
            valid = tile.valid.view(np.uint8).ravel()
            normalise(tile.values.reshape(flat), gains, offsets, valid, values.reshape(flat))
            return values

        names = [band.name or "" for band in first]
        with create_raster(
            path,
            tiling,
            output_format.for_reflectance(),
            dtype=np.float32,
            nodata=np.nan,
            descriptions=names,
        ) as dataset:
            for window, values in sweep(
                scene, normalised, tiling.windows, together=tiling.together, task="Normalising"
            ):
                dataset.write(values, window=window)


def _shared(bands: list[StoredBand], others: list[StoredBand]) -> list[StoredBand]:
    """Two sensors are compared in the bands that both have."""
    found = pair_bands(bands, others)
    alone = [band for band, at in zip(bands, found, strict=True) if at is None]
    if not 0 < len(alone) < len(bands) or not all(band.centre for band in (*alone, *others)):
        return bands
    log.info(f"Left out, since the second image has no such band: {listed(alone)}.")
    return [band for band in bands if band not in alone]


def _sample(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Chips from all over the scene, one below the other with gaps: values, and which are valid."""
    wanted, height, bands = _CHIPS, _CHIP_ROWS, len(scene.bands)
    width = int(np.clip(_SAMPLE_VALUES // (wanted * height * bands), *_CHIP_COLUMNS))
    across, down = -(-scene.grid.width // width), -(-scene.grid.height // height)
    queue = evenly_spread(across * down)
    chips: list[Tile] = []
    for start in range(0, len(queue), wanted):
        cells = (divmod(at, across) for at in sorted(queue[start : start + wanted]))
        batch = [Window(column * width, row * height, width, height) for row, column in cells]
        chips += [tile for _, tile in sweep(scene, _if_valid, batch, task="Sampling") if tile]
        chips = sorted(chips, key=lambda chip: -chip.valid_count)[: 2 * wanted]
        if sum(chip.valid_count for chip in chips) >= wanted * height * width // 2:
            break
    if not chips:
        raise no_valid_pixels(scene)
    values = np.zeros((bands, len(chips), height + HALO, width), scene.dtype)
    valid = np.zeros(values.shape[1:], bool)
    for at, chip in enumerate(chips):
        values[:, at, :height], valid[at, :height] = chip.values, chip.valid
    return values.reshape(bands, -1, width), valid.reshape(-1, width)


def _if_valid(tile: Tile) -> Tile | None:
    return tile if tile.valid_count else None


def _write_map(
    scene: Scene,
    detector: ChangeDetector,
    paths: dict[str, Path],
    output_format: OutputFormat,
    provenance: dict[str, Any],
) -> ClassAreas:
    areas, halo, has_magnitude = PixelAreas.of(scene.grid), detector.halo, "magnitude" in paths
    tiling = plan(scene, extra_bytes=20 + 4 * len(scene.bands), halo=halo)

    def detect(tile: Tile) -> tuple[MapTile, np.ndarray | None]:
        changed, magnitude = detector(tile.values, tile.valid)
        positions, valid = changed.astype(np.uint16), tile.valid[tile.core]
        if tile.valid_count < tile.valid.size:
            positions[~valid] = len(_CODES.legend) + 1
        piece = _CODES.encode(positions, grow(tile.window, -halo), areas)
        return piece, np.where(valid, magnitude, np.nan) if has_magnitude else None

    with ExitStack() as stack:
        target = tiling, output_format
        writer = stack.enter_context(create_map(paths["map"], *target, _CODES, areas, provenance))
        if has_magnitude:
            layer: dict[str, Any] = {"nodata": np.nan, "descriptions": ["magnitude"]}
            raster = create_raster(paths["magnitude"], *target, dtype=np.float32, **layer)
            dataset = stack.enter_context(raster)
        for window, (piece, magnitude) in sweep(
            scene, detect, tiling.windows, halo=halo, task="Comparing"
        ):
            writer.write(window, piece)
            if magnitude is not None:
                dataset.write(magnitude[None], window=window)
    return writer.totals
