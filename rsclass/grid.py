"""A raster's geometry as a value, and where one grid's pixels fall on another."""

import math
from dataclasses import dataclass, replace

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.errors import ImageError

Bounds = tuple[float, float, float, float]  # left, bottom, right, top

# Grids count as aligned when no pixel is further than this share of a pixel from its twin.
ALIGNMENT_TOLERANCE = 1e-3

# Projections are exact every this many pixels, and linear between (millimetres off at 30 m).
_LATTICE_STEP = 16


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    transform: Affine
    crs: CRS | None

    def __str__(self) -> str:
        left, bottom, right, top = self.bounds
        return f"x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g} in {crs_name(self.crs)}"

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def is_georeferenced(self) -> bool:
        return self.crs is not None or not self.transform.is_identity

    @property
    def bounds(self) -> Bounds:
        xs, ys = self.coordinates(*_corners(self.height, self.width))
        return float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max())

    def coordinates(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map x and y of positions on the grid; a pixel's centre is at its index plus 0.5."""
        return _apply(self.transform, columns, rows)

    def positions(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fractional rows and columns of map coordinates."""
        columns, rows = _apply(~self.transform, xs, ys)
        return rows, columns

    def crop(self, window: Window) -> "Grid":
        shifted = self.transform @ Affine.translation(window.col_off, window.row_off)
        return replace(self, height=window.height, width=window.width, transform=shifted)

    def window_over(self, bounds: Bounds) -> Window | None:
        """The pixels that `bounds` touch, or None."""
        left, bottom, right, top = bounds
        xs, ys = np.array([left, right, right, left]), np.array([top, top, bottom, bottom])
        return self._enclosing(*self.positions(xs, ys))

    def footprint_on(self, other: "Grid") -> Window | None:
        """The pixels of `other` around this grid's extent, or None where they do not meet."""
        rows, columns = _corners(self.height, self.width)
        if self.needs_projection(other):  # which bends the edges
            rows, columns = np.meshgrid(*(np.linspace(0, n, 21) for n in (self.height, self.width)))
        return other._enclosing(*self._project(other, rows, columns))

    def offset_on(self, other: "Grid") -> tuple[int, int] | None:
        """The row and column of `other` at which this grid starts, if their pixels coincide."""
        if self.needs_projection(other):
            return None
        rows, columns = _corners(self.height, self.width)
        there = np.array(self._project(other, rows, columns)) - (rows, columns)
        offset = np.rint(there[:, :1])
        if np.abs(there - offset).max() > ALIGNMENT_TOLERANCE:
            return None
        return int(offset[0, 0]), int(offset[1, 0])

    def pixel_size_on(self, other: "Grid") -> float:
        """The area of this grid's middle pixel, in pixels of `other`."""
        rows = self.height / 2 + np.array([0.0, 1, 0])
        columns = self.width / 2 + np.array([0.0, 0, 1])
        there = np.array(self._project(other, rows, columns))
        (a, b), (c, d) = there[:, 1:] - there[:, :1]
        return abs(float(a * d - b * c))

    def nearest_on(self, other: "Grid", window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of `other` under each pixel centre of `window`.

        The two arrays broadcast to the window's shape, and do not depend on how windows are cut.
        """
        rows = np.arange(window.row_off, window.row_off + window.height)
        columns = np.arange(window.col_off, window.col_off + window.width)
        relative = ~other.transform @ self.transform
        if self.needs_projection(other):
            found = self._interpolate(other, rows, columns)
        elif relative.b == relative.d == 0:
            found = (
                relative.e * (rows[:, None] + 0.5) + relative.f,
                relative.a * (columns[None] + 0.5) + relative.c,
            )
        else:
            found = self._project(other, rows[:, None] + 0.5, columns[None] + 0.5)
        # The nudge puts centres that lie exactly on an edge on one side, despite rounding.
        row, column = (np.floor(np.fmin(np.fmax(part + 1e-6, -1), 2**40)) for part in found)
        return row.astype(np.int64), column.astype(np.int64)

    def needs_projection(self, other: "Grid") -> bool:
        return self.crs is not None and other.crs is not None and self.crs != other.crs

    def _project(
        self, other: "Grid", rows: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        xs, ys = self.coordinates(rows, columns)
        if self.needs_projection(other):
            xs, ys = reproject_points(self.crs, other.crs, xs, ys)
        return other.positions(xs, ys)

    def _interpolate(
        self, other: "Grid", rows: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        down, across = rows / _LATTICE_STEP, columns / _LATTICE_STEP
        knots = [
            np.arange(math.floor(part[0]), math.floor(part[-1]) + 2) for part in (down, across)
        ]
        lattice = np.meshgrid(*(part * _LATTICE_STEP + 0.5 for part in knots), indexing="ij")
        row, column = (
            bilinear(exact, down - knots[0][0], across - knots[1][0])
            for exact in self._project(other, *lattice)
        )
        return row, column

    def _enclosing(self, rows: np.ndarray, columns: np.ndarray) -> Window | None:
        known = np.isfinite(rows) & np.isfinite(columns)
        if not known.any():
            return None
        top, left = (math.floor(part[known].min() + 1e-6) for part in (rows, columns))
        bottom, right = (math.ceil(part[known].max() - 1e-6) for part in (rows, columns))
        return overlap(Window(left, top, max(right - left, 1), max(bottom - top, 1)), self.window)


def reproject_points(
    source: CRS, target: CRS, xs: np.ndarray, ys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in another CRS, with NaN for points that it cannot show."""
    try:
        moved = np.array(warp.transform(source, target, xs.ravel(), ys.ravel()))
    except CPLE_BaseError as error:
        names = f"{crs_name(source)} to {crs_name(target)}"
        raise ImageError(
            f"Cannot convert coordinates from {names} ({error}). Check the files' CRS."
        ) from error
    moved[~np.isfinite(moved)] = np.nan
    return moved[0].reshape(xs.shape), moved[1].reshape(xs.shape)


def bilinear(lattice: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """`lattice` at every pair of a fractional row in `down` and a column in `across`."""
    rows, left, shares = between_knots(lattice, down, across)
    return rows[:, left] + np.diff(rows, axis=1)[:, left] * shares


def between_knots(
    lattice: np.ndarray, down: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lattice's rows at `down`; and for `across`, the knot before and the share to the next."""
    top = np.minimum(down.astype(np.intp), lattice.shape[0] - 2)
    left = np.minimum(across.astype(np.intp), lattice.shape[1] - 2)
    rows = lattice[top] + (lattice[top + 1] - lattice[top]) * (down - top)[:, None]
    return rows, left, across - left


def overlap(first: Window, second: Window) -> Window | None:
    top, left = max(first.row_off, second.row_off), max(first.col_off, second.col_off)
    bottom = min(first.row_off + first.height, second.row_off + second.height)
    right = min(first.col_off + first.width, second.col_off + second.width)
    return Window(left, top, right - left, bottom - top) if bottom > top and right > left else None


def shift(window: Window, rows: int, columns: int) -> Window:
    return Window(window.col_off + columns, window.row_off + rows, window.width, window.height)


def grow(window: Window, halo: int) -> Window:
    return Window(
        window.col_off - halo,
        window.row_off - halo,
        window.width + 2 * halo,
        window.height + 2 * halo,
    )


def blocks_under(window: Window, first: Window) -> list[Window]:
    """Row by row, the whole blocks that `window` meets, of those laid in line with `first`."""
    (top, bottom), (left, right) = window.toranges()
    column, row, width, height = first.flatten()
    return [
        Window(x, y, width, height)
        for y in range(top - (top - row) % height, bottom, height)
        for x in range(left - (left - column) % width, right, width)
    ]


def slices_within(inner: Window, outer: Window) -> tuple[slice, slice]:
    """Where `inner` lies in an array that holds `outer`."""
    top, left = inner.row_off - outer.row_off, inner.col_off - outer.col_off
    return slice(top, top + inner.height), slice(left, left + inner.width)


def crs_name(crs: CRS | None) -> str:
    if crs is None:
        return "no CRS"
    authority = crs.to_authority()
    return ":".join(authority) if authority else crs.to_proj4() or "a local CRS"


def _corners(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    return np.array([0.0, 0, height, height]), np.array([0.0, width, width, 0])


def _apply(transform: Affine, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a, b, c, d, e, f = transform[:6]
    return a * xs + b * ys + c, d * xs + e * ys + f
