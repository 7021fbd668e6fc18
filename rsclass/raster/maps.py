"""Class maps: their codes, the tags that explain them, and the count of each class."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass import __version__
from rsclass.credentials import redacted
from rsclass.errors import ImageError, RsclassError
from rsclass.kernels.pixels import encode_classes
from rsclass.legend import Legend
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import Tiling
from rsclass.raster.file import Raster
from rsclass.raster.options import OutputFormat
from rsclass.raster.provenance import read_provenance
from rsclass.raster.styles import write_styles
from rsclass.raster.writer import RasterWriter, create_raster


@dataclass(frozen=True)
class MapCodes:
    """How a legend's classes are stored.

    In memory a map holds uint16 positions: the classes', then len(legend) for unclassified and
    len(legend) + 1 for nodata.
    """

    legend: Legend
    dtype: np.dtype
    unclassified: int
    nodata: int

    @classmethod
    def of(cls, legend: Legend) -> "MapCodes":
        ids = legend.ids
        reserved = 2 if 0 in ids else 1
        dtype = next(
            np.dtype(name)
            for name in (("uint8", "uint16", "uint32") if min(ids) >= 0 else ("int16", "int32"))
            if np.iinfo(name).min <= min(ids) and max(ids) <= np.iinfo(name).max - reserved
        )
        nodata = int(np.iinfo(dtype).max)
        return cls(legend, dtype, nodata - 1 if 0 in ids else 0, nodata)

    @classmethod
    def tagged_in(cls, raster: Raster) -> "MapCodes | None":
        """The codes of one of our own maps, or None for any other raster."""
        if "RSCLASS_LEGEND" not in raster.tags:
            return None
        try:
            # Maps of 0.2.0 say in their provenance whether the ids were given.
            given = (read_provenance(raster).get("training") or {}).get("ids_from_labels", True)
            document = {"ids_given": given} | json.loads(raster.tags["RSCLASS_LEGEND"])
            return cls.of(Legend.from_json(document))
        except (ValueError, KeyError, TypeError, AttributeError, RsclassError) as error:
            raise ImageError(
                f"The legend in the tags of {raster.path} is damaged. Make the map again."
            ) from error

    @cached_property
    def table(self) -> np.ndarray:
        """The code of each position."""
        return np.array([*self.legend.ids, self.unclassified, self.nodata], self.dtype)

    def encode(self, positions: np.ndarray, window: Window, areas: PixelAreas | None) -> "MapTile":
        codes = np.empty(positions.shape, self.dtype)
        counts = np.zeros((4, len(self.table)), np.int64)
        positions = np.ascontiguousarray(positions, np.uint16).ravel()
        encode_classes(positions, self.table, codes.ravel(), counts)
        hectares = areas.by_position(positions, window, len(self.table)) if areas else None
        return MapTile(codes, counts.sum(axis=0), hectares)


@dataclass(frozen=True)
class MapTile:
    codes: np.ndarray
    counts: np.ndarray  # per position
    hectares: np.ndarray | None  # per position, where pixels differ in area


@dataclass(frozen=True)
class ClassAreas:
    """Pixels and hectares per position: the classes, unclassified, nodata."""

    codes: MapCodes
    pixels: np.ndarray
    hectares: np.ndarray | None
    unlike_share: float | None = None  # of the image, that is unlike the model's training

    def to_json(self) -> dict[str, Any]:
        amounts = [
            {"pixels": int(count), "area_ha": None if self.hectares is None else self.hectares[i]}
            for i, count in enumerate(self.pixels)
        ]
        *classes, unclassified, nodata = amounts
        return {
            "classes": [
                {"id": item.id, "name": item.name, "colour": item.colour, **amount}
                for item, amount in zip(self.codes.legend, classes, strict=True)
            ],
            "unclassified": {"id": self.codes.unclassified, **unclassified},
            "nodata": {"id": self.codes.nodata, **nodata},
            **({} if self.unlike_share is None else {"unlike_share": self.unlike_share}),
        }


class MapWriter:
    def __init__(self, dataset: RasterWriter, codes: MapCodes, areas: PixelAreas | None) -> None:
        self._dataset, self._codes, self._areas = dataset, codes, areas
        self._pixels = np.zeros(len(codes.table), np.int64)
        self._hectares = np.zeros(len(codes.table))

    def write(self, window: Window, tile: MapTile) -> None:
        self._dataset.write(tile.codes[None], window=window)
        self._pixels += tile.counts
        if tile.hectares is not None:
            self._hectares += tile.hectares

    @property
    def totals(self) -> ClassAreas:
        if self._areas is None:
            return ClassAreas(self._codes, self._pixels, None)
        each = self._areas.hectares
        hectares = self._hectares if isinstance(each, np.ndarray) else self._pixels * each
        return ClassAreas(self._codes, self._pixels, hectares)


@contextmanager
def create_map(
    path: Path,
    tiling: Tiling,
    options: OutputFormat,
    codes: MapCodes,
    areas: PixelAreas | None,
    provenance: Mapping[str, Any],
) -> Iterator[MapWriter]:
    """Write a map with its colours, tags and sidecars. `provenance` says how it was made."""
    colours = {item.id: (*item.rgb, 255) for item in codes.legend}
    has_palette = codes.dtype in (np.uint8, np.uint16)
    with create_raster(
        path,
        tiling,
        options,
        dtype=codes.dtype,
        nodata=codes.nodata,
        descriptions=["class"],
        colours={codes.unclassified: (0, 0, 0, 255), **colours} if has_palette else None,
        tags={
            "RSCLASS_LEGEND": json.dumps(codes.legend.to_json()),
            "RSCLASS_UNCLASSIFIED": codes.unclassified,
            "RSCLASS_PROVENANCE": redacted(json.dumps({"rsclass": __version__, **provenance})),
        },
    ) as dataset:
        writer = MapWriter(dataset, codes, areas)
        yield writer
    write_styles(path, codes.legend, codes.unclassified, writer.totals.pixels)
