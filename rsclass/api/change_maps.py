"""Change between two class maps."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rsclass.assessment.class_map import open_map_file, read_class_maps
from rsclass.assessment.transitions import MapChange, Transitions
from rsclass.errors import ImageError
from rsclass.raster.area import PixelAreas
from rsclass.raster.engine import sweep
from rsclass.raster.maps import MapCodes, MapTile, create_map
from rsclass.raster.options import OutputFormat
from rsclass.raster.tile import Tile
from rsclass.staging import PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MapPair:
    transitions: Transitions

    @classmethod
    def open(
        cls, before: PathLike, after: PathLike, nodata: float | None, match: str | None
    ) -> "MapPair":
        rasters = [open_map_file(path, nodata) for path in (before, after)]
        grid = rasters[0].grid
        first, second = read_class_maps(rasters, grid)
        for class_map in (first, second):
            class_map.legend.refuse_clusters(class_map)
        if grid.offset_on(rasters[1].grid) is None:
            log.info(f"{after} is resampled to the grid of {before}, by nearest neighbour.")
        return cls(Transitions.between(first, second, match))

    @property
    def files(self) -> list[str]:
        return [*self.transitions.before.raster.files, *self.transitions.after.raster.files]

    def write(
        self, path: Path, output_format: OutputFormat, provenance: dict[str, Any]
    ) -> MapChange:
        both = self.transitions
        codes, areas = MapCodes.of(both.legend), PixelAreas.of(both.before.grid)
        tiling = both.before.tiling

        def encode(tile: Tile) -> MapTile:
            return codes.encode(both.positions(tile.window, tile.values[0]), tile.window, areas)

        with create_map(path, tiling, output_format, codes, areas, provenance) as writer:
            for window, piece in sweep(both.before, encode, tiling.windows, task="Comparing"):
                writer.write(window, piece)
        if not writer.totals.pixels[:-2].any():
            raise ImageError(
                f"No pixel is classified in both {both.before} and {both.after}. "
                "Check that they show the same place."
            )
        return MapChange(writer.totals, both.classes, both.matched_by, both.pairs)
