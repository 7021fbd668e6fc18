"""Points and polygons in a grid's own pixel coordinates, and the pixels that they cover.

A polygon covers a pixel if it holds the pixel's centre. A centre on an edge belongs to the polygon
to its left or below it, so neighbours never share a pixel. Nothing is computed relative to a
window, so no cut changes the outcome.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.windows import Window

# Positions snap to this share of a pixel, so that rounding in a file cannot decide a tie.
_SNAP = 2.0**-20
_FARTHEST, _LAST_ROW = 2.0**60, 2**31 - 1
_BATCH = 1 << 20  # crossings or pixels held at a time
_BATCH_VERTICES = 1 << 16

_POINT, _POLYGON, _FIRST_COLLECTION = 0, 3, 4  # shapely's type ids


@dataclass(frozen=True)
class Shapes:
    """Plain arrays, which pickle and are safe to share. Multi-part features have been split."""

    points: np.ndarray  # (points, 2): column and row, in order of row
    point_features: np.ndarray
    # Those that cross a row of centres, each from its top: so two polygons that share an edge
    # find the same crossings on it.
    edges: np.ndarray  # (edges, 2 ends, 2): column and row
    edge_rows: np.ndarray  # (2, edges): the first row that each crosses, and the one past its last
    offsets: np.ndarray  # where each polygon's edges start, and where the last one's end
    boxes: np.ndarray  # (4, polygons): left, top, right, bottom
    polygon_features: np.ndarray  # ascending

    @classmethod
    def of(cls, geometries: np.ndarray, first: int = 0) -> "Shapes":
        """From one geometry or None per feature, in pixel coordinates. Lines are left out."""
        parts, features = _single_parts(geometries, first)
        kinds = shapely.get_type_id(parts)
        points = np.floor(_snapped(shapely.get_coordinates(parts[kinds == _POINT])))
        by_row = np.argsort(points[:, 1], kind="stable")
        polygons = parts[kinds == _POLYGON]
        rings, polygon_of = shapely.get_rings(polygons, return_index=True)
        vertices, ring_of = shapely.get_coordinates(rings, return_index=True)
        vertices = _snapped(vertices)
        rows = np.ceil(vertices[:, 1] - 0.5).astype(np.int64)
        starts = np.flatnonzero((ring_of[1:] == ring_of[:-1]) & (rows[1:] != rows[:-1]))
        rising = rows[starts] > rows[starts + 1]
        ends = np.array([starts + rising, starts + ~rising])
        return cls(
            np.asfortranarray(points[by_row], np.int64),
            features[kinds == _POINT][by_row],
            vertices[ends.T],
            rows[ends].clip(-_LAST_ROW, _LAST_ROW).astype(np.int32),
            np.searchsorted(polygon_of[ring_of[starts]], np.arange(len(polygons) + 1)),
            np.ascontiguousarray(shapely.bounds(polygons).T),
            features[kinds == _POLYGON],
        )

    @classmethod
    def joined(cls, batches: Iterable["Shapes"]) -> "Shapes":
        """From batches whose features follow each other. Their edges are never held twice."""
        edges, parts = np.empty((0, 2, 2)), []
        for part in batches:
            edges.resize((len(edges) + len(part.edges), 2, 2), refcheck=False)
            edges[len(edges) - len(part.edges) :] = part.edges
            parts.append(replace(part, edges=np.empty(0)))
        points = np.concatenate([part.points for part in parts])
        by_row = np.argsort(points[:, 1], kind="stable")
        return cls(
            np.asfortranarray(points[by_row]),
            np.concatenate([part.point_features for part in parts])[by_row],
            edges,
            np.hstack([part.edge_rows for part in parts]),
            np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])),
            np.hstack([part.boxes for part in parts]),
            np.concatenate([part.polygon_features for part in parts]),
        )

    def only(self, kept: np.ndarray) -> "Shapes":
        """`kept` says of each feature whether it stays."""
        points, polygons = kept[self.point_features], kept[self.polygon_features]
        counts = np.diff(self.offsets)
        edges = polygons.repeat(counts)
        return Shapes(
            np.asfortranarray(self.points[points]),
            self.point_features[points],
            self.edges[edges],
            self.edge_rows[:, edges],
            np.cumsum(np.append(0, counts[polygons])),
            self.boxes[:, polygons],
            self.polygon_features[polygons],
        )

    def features_in(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The features whose bounds reach into the window, and those that cover a pixel of it."""
        points = self.points_within(window)[1]
        covering = [features[lengths > 0] for _, lengths, features in self.runs(window)]
        near = self.polygon_features[self._polygons_near(window)]
        return np.append(points, near), np.concatenate([points, *covering])

    def touches(self, window: Window) -> bool:
        return bool(len(self._polygons_near(window)) or len(self.points_within(window)[0]))

    def points_within(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Each point's flat index in the window, and its feature."""
        left, top, width, height = window.flatten()
        band = slice(*np.searchsorted(self.points[:, 1], [top, top + height]))
        columns, rows = (self.points[band] - (left, top)).T
        inside = (columns >= 0) & (columns < width)
        return (rows * width + columns)[inside], self.point_features[band][inside]

    def covers(self, window: Window) -> np.ndarray:
        """Which pixels lie in any polygon."""
        size = window.height * window.width
        covered = np.zeros(size, bool)
        for starts, lengths, _ in self.runs(window):
            order = np.argsort(starts)
            starts, stops = starts[order], np.maximum.accumulate((starts + lengths)[order])
            starts[1:] = np.maximum(starts[1:], stops[:-1])
            stretches = np.diff(np.column_stack([starts, stops]).ravel(), prepend=0, append=size)
            covered |= (np.arange(len(stretches)) % 2 == 1).repeat(stretches)
        return covered.reshape(window.height, window.width)

    def polygon_pixels(self, window: Window) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of flat indexes in the window, and the feature over each, in ascending order."""
        for starts, lengths, features in self.runs(window):
            for part in _batches(lengths):
                yield _ranges(starts[part], lengths[part]), features[part].repeat(lengths[part])

    def _polygons_near(self, window: Window) -> np.ndarray:
        left, top, right, bottom = self.boxes
        across = (right > window.col_off) & (left < window.col_off + window.width)
        return np.flatnonzero(
            across & (bottom > window.row_off) & (top < window.row_off + window.height)
        )

    def runs(self, window: Window) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Batches of the start, length and feature of each stretch of a row inside a polygon."""
        left, top, width, height = window.flatten()
        near = self._polygons_near(window)
        for some in _batches((self.boxes[3, near] - self.boxes[1, near]).clip(1, height)):
            polygons = near[some]
            counts = self.offsets[polygons + 1] - self.offsets[polygons]
            edges = _ranges(self.offsets[polygons], counts)
            first, stop = self.edge_rows[:, edges].clip(top, top + height)
            spans = stop - first
            rows, polygon_of = _ranges(first, spans), polygons.repeat(counts).repeat(spans)
            (x0, y0), (x1, y1) = self.edges[edges.repeat(spans)].transpose(1, 2, 0)
            crossings = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            columns = np.floor(crossings + 0.5).clip(left, left + width).astype(np.int64)
            pixels = (rows - top) * width + columns - left
            order = np.lexsort((pixels, polygon_of))
            starts, stops = pixels[order[::2]], pixels[order[1::2]]
            yield starts, stops - starts, self.polygon_features[polygon_of[order[::2]]]


def feature_batches(geometries: np.ndarray) -> list[np.ndarray]:
    """Their positions, so few at a time that copies of the vertices take little memory."""
    return _batches(shapely.get_num_coordinates(geometries), _BATCH_VERTICES)


def _single_parts(geometries: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Every part that is neither empty nor a collection, and the feature that it came from."""
    parts, features = geometries, first + np.arange(len(geometries))
    while (shapely.get_type_id(parts) >= _FIRST_COLLECTION).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        features = features[within]
    present = shapely.get_num_coordinates(parts) > 0
    return parts[present], features[present]


def _snapped(positions: np.ndarray) -> np.ndarray:
    return np.rint(positions.clip(-_FARTHEST, _FARTHEST) / _SNAP) * _SNAP


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    return (starts - (np.cumsum(lengths) - lengths)).repeat(lengths) + np.arange(lengths.sum())


def _batches(sizes: np.ndarray, total: int = _BATCH) -> list[np.ndarray]:
    """Consecutive positions, in groups whose sizes add up to about `total`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // total)) + 1
    return np.split(np.arange(len(sizes)), cuts) if len(sizes) else []
