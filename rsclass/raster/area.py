"""True areas of pixels, whatever the projection."""

import re
from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.errors import ImageError, OptionError
from rsclass.grid import Grid, between_knots, bilinear, reproject_points
from rsclass.kernels.counting import add_areas

# Within this of the truth (as UTM and national grids are), a pixel has the area that everyone
# quotes for it: 0.09 ha at 30 m.
_NOMINAL_TOLERANCE = 0.005

_WGS84_RADIUS, _WGS84_ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


@dataclass(frozen=True)
class PixelAreas:
    """Hectares per pixel: one figure for the whole grid, or a lattice to interpolate."""

    grid: Grid
    hectares: float | np.ndarray

    @classmethod
    def of(cls, grid: Grid) -> "PixelAreas | None":
        """None where the grid has no CRS that gives areas."""
        if grid.crs is None or not (grid.crs.is_projected or grid.crs.is_geographic):
            return None
        try:
            if grid.crs.is_projected:
                metres = grid.crs.linear_units_factor[1]
                nominal = abs(grid.transform.determinant) * metres**2 / 1e4
                if np.abs(_ground_hectares(grid, 3, 3) / nominal - 1).max() < _NOMINAL_TOLERANCE:
                    return cls(grid, nominal)
            lattice = _ground_hectares(grid, 257, 33)
        except ImageError:
            return None
        return cls(grid, lattice) if np.isfinite(lattice).all() else None

    @property
    def varies(self) -> bool:
        return isinstance(self.hectares, np.ndarray)

    def within(self, window: Window) -> float | np.ndarray:
        """The one figure, or an array of the window's shape."""
        if not isinstance(self.hectares, np.ndarray):
            return self.hectares
        return bilinear(self.hectares, *self._on_lattice(window))

    def by_position(self, positions: np.ndarray, window: Window, count: int) -> np.ndarray | None:
        """The hectares of each of `count` uint16 positions, or None if all pixels are alike."""
        if not isinstance(self.hectares, np.ndarray):
            return None
        knots, totals = (
            between_knots(self.hectares, *self._on_lattice(window)),
            np.zeros((4, count)),
        )
        add_areas(positions.reshape(window.height, window.width), *knots, totals)
        return totals.sum(axis=0)

    def _on_lattice(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        down = (window.row_off + np.arange(window.height)) / max(self.grid.height - 1, 1)
        across = (window.col_off + np.arange(window.width)) / max(self.grid.width - 1, 1)
        rows, columns = np.shape(self.hectares)
        return down * (rows - 1), across * (columns - 1)


def parse_area(
    size: int | str, option: str, areas: PixelAreas | None, path: object
) -> tuple[int, float]:
    """The pixels in "9" or the hectares in "0.5ha", with 0 for the other."""
    text = str(size).strip().lower()
    if re.fullmatch("[0-9]{1,18}", text):
        return int(text), 0.0
    if not (hectares := re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9}) ?ha", text)):
        raise OptionError(
            f"{option} takes pixels, as in 9, or hectares, as in 0.5ha; not '{size}'."
        )
    if areas is None:
        raise OptionError(f"{path} has no CRS that gives areas. Give {option} in pixels.")
    return 0, float(hectares[1])


def _ground_hectares(grid: Grid, rows: int, columns: int) -> np.ndarray:
    """Areas on the ellipsoid of evenly spaced pixels, from the first to the last."""
    down, across = np.meshgrid(
        np.linspace(0.5, grid.height - 0.5, rows),
        np.linspace(0.5, grid.width - 0.5, columns),
        indexing="ij",
    )
    steps = np.array([[-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]])[..., None, None]
    xs, ys = grid.coordinates(down + steps[:, 0], across + steps[:, 1])
    longitude, latitude = np.radians(reproject_points(grid.crs, CRS.from_epsg(4326), xs, ys))
    radius = _WGS84_RADIUS / np.sqrt(1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    above, below, left, right = np.stack(
        [
            radius * np.cos(latitude) * np.cos(longitude),
            radius * np.cos(latitude) * np.sin(longitude),
            radius * (1 - _WGS84_ECCENTRICITY_SQUARED) * np.sin(latitude),
        ],
        axis=-1,
    )
    return np.linalg.norm(np.cross(below - above, right - left), axis=-1) / 1e4
