"""The non-parametric rules: boxes, and polygons in the plane of two bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from rsclass.errors import ModelError
from rsclass.kernels.batches import batch_for
from rsclass.kernels.regions import in_boxes, in_polygons
from rsclass.methods.base import ROUNDING, padded
from rsclass.methods.signatures import Region, Signature, pooled_covariance

# Edges are inside, so a polygon's sides give way by the rounding error of their equations.
_EDGE_TOLERANCE = 1e-14


class Regions(Protocol):
    def hits(self, pixels: np.ndarray) -> np.ndarray:
        """(signatures, padded pixels), uint8: 1 where the pixel lies in the signature's region."""
        ...


@dataclass(frozen=True)
class Boxes:
    lows: np.ndarray  # (signatures, bands)
    highs: np.ndarray

    def hits(self, pixels: np.ndarray) -> np.ndarray:
        hits = np.empty((len(self.lows), padded(pixels.shape[1])), np.uint8)
        in_boxes(pixels, *self._limits_as(pixels.dtype), hits)
        return hits

    def _limits_as(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """Limits rounded inwards, so that they hold exactly the same values of `dtype`."""
        if dtype.kind == "f":
            with np.errstate(over="ignore"):
                lows, highs = self.lows.astype(dtype), self.highs.astype(dtype)
            return (
                np.where(lows < self.lows, np.nextafter(lows, np.inf), lows),
                np.where(highs > self.highs, np.nextafter(highs, -np.inf), highs),
            )
        lows = np.maximum(np.ceil(self.lows), np.iinfo(dtype).min)
        highs = np.minimum(np.floor(self.highs), np.iinfo(dtype).max)
        empty = lows > highs
        return np.where(empty, 1, lows).astype(dtype), np.where(empty, 0, highs).astype(dtype)


@dataclass(frozen=True)
class FeatureSpace:
    signatures: int
    bands: list[int]  # the only ones that any polygon needs
    polygons: np.ndarray  # see the kernel
    sides: np.ndarray

    def hits(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels[self.bands]
        hits = self._hits(pixels, np.float32)
        if len(unsure := np.flatnonzero(hits[-1, : pixels.shape[1]].view(bool))):
            hits[:, unsure] = self._hits(pixels.take(unsure, axis=1), np.float64)[:, : len(unsure)]
        return hits[:-1]

    def _hits(self, pixels: np.ndarray, real: type[np.floating]) -> np.ndarray:
        hits = np.zeros((self.signatures + 1, padded(pixels.shape[1])), np.uint8)
        reach, batch = np.abs(self.sides[:, 2]).max(), batch_for(len(pixels), real)
        sides = self.sides.astype(real)
        in_polygons(pixels, self.polygons, sides, reach, 4 * ROUNDING, batch, hits)
        return hits


def parallelepiped(signatures: Sequence[Signature], box: str = "minmax") -> Boxes:
    lows, highs = np.array([box_limits(signature, box) for signature in signatures]).swapaxes(0, 1)
    return Boxes(np.ascontiguousarray(lows), np.ascontiguousarray(highs))


def box_limits(signature: Signature, box: str) -> np.ndarray:
    """(2, bands). `box` is "minmax" or such as "2sd"; limits set by hand outrank it."""
    if signature.box is not None:
        return signature.box
    if box == "minmax":
        if signature.minimum is None or signature.maximum is None:
            raise ModelError("These signatures have no minima and maxima. Try -p box=2sd.")
        return np.array([signature.minimum, signature.maximum])
    if signature.covariance is None:
        raise ModelError(
            f"These signatures have no deviations, which box={box} needs. Use -m mindist."
        )
    reach = float(box.removesuffix("sd")) * np.sqrt(np.diag(signature.covariance))
    return np.array([signature.mean - reach, signature.mean + reach])


def feature_space(signatures: Sequence[Signature]) -> FeatureSpace:
    regions = [
        (i, region) for i, signature in enumerate(signatures) for region in signature.regions
    ]
    if not regions:
        raise ModelError("The model has no feature-space regions. Give them with --regions FILE.")
    bands = sorted({band for _, region in regions for band in region.bands})
    sides = [_sides(region.vertices) for _, region in regions]
    ends = np.cumsum([0, *map(len, sides)])
    polygons = [
        (signature, *map(bands.index, region.bands), ends[i], ends[i + 1])
        for i, (signature, region) in enumerate(regions)
    ]
    rows = np.concatenate(sides)
    # Powers of two bring a and b within 1 and round nothing. The kernel reads -0.0 as outside.
    rows = np.ldexp(rows, -np.frexp(np.abs(rows[:, :2]).max(axis=1, keepdims=True))[1]) + 0.0
    return FeatureSpace(
        len(signatures), bands, np.array(polygons, np.int64), np.ascontiguousarray(rows)
    )


def with_hull(signature: Signature, values: np.ndarray, plane: tuple[int, int]) -> Signature:
    """The signature with the convex hull of its pixels, (pixels, bands), as its region."""
    import shapely

    hull = shapely.convex_hull(shapely.linestrings(values[:, plane].repeat(2, axis=0)))
    corners = shapely.get_coordinates(hull)
    return replace(signature, regions=(Region(plane, corners[:-1] if hull.area else corners),))


def best_plane(signatures: Sequence[Signature]) -> tuple[int, int]:
    """The two bands with the highest Fisher criterion, trace(inv(within) between)."""
    within = pooled_covariance(signatures)
    between = np.cov([signature.mean for signature in signatures], rowvar=False, bias=True)
    first, second = np.triu_indices(len(within), 1)
    (w11, w12, w22), (b11, b12, b22) = (
        (m[first, first], m[first, second], m[second, second]) for m in (within, between)
    )
    best = np.argmax((w22 * b11 - 2 * w12 * b12 + w11 * b22) / (w11 * w22 - w12**2))
    return int(first[best]), int(second[best])


def _sides(vertices: np.ndarray) -> np.ndarray:
    """Rows (a, b, c) such that a x + b y + c >= 0 inside."""
    (x, y), (next_x, next_y) = vertices.T, np.roll(vertices, -1, axis=0).T
    a, b = y - next_y, next_x - x
    if np.sum((x - x[0]) * (next_y - y[0]) - (next_x - x[0]) * (y - y[0])) < 0:
        a, b = -a, -b
    slack = _EDGE_TOLERANCE * (np.abs(a) * np.abs(x).max() + np.abs(b) * np.abs(y).max())
    sides = np.column_stack([a, b, slack - a * x - b * y])
    if len(vertices) > 2:
        return sides
    # A point or a segment needs ends as well.
    return np.vstack(
        [sides, [(1, 0, -x.min()), (-1, 0, x.max()), (0, 1, -y.min()), (0, -1, y.max())]]
    )
