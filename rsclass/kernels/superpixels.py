"""SLIC superpixels (Achanta and others 2012), on a flattened tile.

Sums run in float32 and in raster order, so the segments are those of scikit-image's `slic`.
Rows have 8 spare entries at the end, for the last vector.
"""

import numpy as np
from numpy import ndarray, uint64

from rsclass.kernels.compiler import jit
from rsclass.kernels.simd import convert, load, smaller_number, spread, store, where


@jit
def _claim(
    guide: ndarray,
    columns: ndarray,
    centre: ndarray,
    number: int,
    reach: int,
    weight: float,
    distances: ndarray,
    nearest: ndarray,
    height: int,
) -> None:
    """Give a centre the pixels within its reach that are nearer to it than to any before."""
    width, y, x = columns.size - 8, centre[0], centre[1]
    far, one = np.float32(reach), np.float32(1)
    top, bottom = int(max(y - far, 0)), int(min(y + far + one, height))
    left, right = int(max(x - far, 0)), int(min(x + far + one, width))
    for row in range(top, bottom):
        rise = y - np.float32(row)
        for column in range(left, right, 8):
            at, places = row * width + column, load(columns, column, 32)
            unlike = spread(0, places)
            for axis in range(guide.shape[0]):
                gap = load(guide, (axis, at), 32) - centre[2 + axis]
                unlike += gap * gap
            distance = ((x - places) * (x - places) + rise * rise) * weight + unlike
            distance = where(places < right, distance, np.inf)
            least, owner = load(distances, at, 32), load(nearest, at, 32)
            taken = 0 - convert(distance < least, np.int32)
            store(nearest, at, owner ^ (owner ^ number) & taken)
            store(distances, at, smaller_number(least, distance))


@jit
def cluster(
    guide: ndarray,
    columns: ndarray,
    height: int,
    reach: int,
    weight: float,
    rounds: int,
    centres: ndarray,
    counts: ndarray,
    distances: ndarray,
    nearest: ndarray,
) -> None:
    """k-means among nearby pixels. A centre is a row, a column and a guide; `columns` counts up."""
    width = columns.size - 8
    for done in range(rounds):
        distances[:] = np.inf
        for number in range(counts.size):
            if counts[number]:
                centre = centres[number]
                _claim(guide, columns, centre, number, reach, weight, distances, nearest, height)
        if done == rounds - 1:
            return
        centres[:], counts[:] = 0, 0
        for row in range(height):
            for column in range(width):
                at = uint64(row * width + column)
                owner = uint64(nearest[at])
                counts[owner] += 1
                centres[owner, 0] += np.float32(row)
                centres[owner, 1] += columns[column]
                for axis in range(guide.shape[0]):
                    centres[owner, 2 + axis] += guide[axis, at]
        for number in range(counts.size):
            for axis in range(centres.shape[1]):
                centres[number, axis] /= np.float32(counts[number])


@jit
def connect(
    clusters: ndarray, width: int, least: int, most: int, members: ndarray, segments: ndarray
) -> None:
    """Number each connected piece of a cluster, of up to `most` pixels. One of under `least`
    joins the last earlier piece that it met. `clusters` has a rim of -1; `segments` is all -1."""
    number = 0
    for seed in range(clusters.size):
        own = clusters[seed]
        if own < 0 or segments[seed] >= 0:
            continue
        members[0], segments[seed] = seed, number
        done, size, met = 0, 1, 0
        while done < size < most:
            pixel = members[uint64(done)]
            done += 1
            for step in (1, -1, width, -width):
                other = uint64(pixel + step)
                theirs = segments[other]
                joins = (clusters[other] == own) & (theirs < 0) & (size < most)
                members[uint64(size)] = other
                segments[other] = theirs + joins * (number + 1)
                size += joins
                met += (theirs - met) * ((theirs >= 0) & (theirs != number))
        if size < least:
            for pixel in members[:size]:
                segments[pixel] = met
        else:
            number += 1


@jit
def average(
    layers: ndarray, segments: ndarray, counts: ndarray, sums: ndarray, means: ndarray
) -> None:
    """Each pixel gets its segment's sum over its count. `sums` is (segments, layers) zeros."""
    for pixel in range(segments.size):
        own = sums[uint64(segments[pixel])]
        for layer in range(layers.shape[0]):
            own[layer] += layers[layer, pixel]
    for layer in range(layers.shape[0]):
        for segment in range(counts.size):
            sums[segment, layer] /= counts[segment]
        for pixel in range(segments.size):
            means[layer, pixel] = sums[uint64(segments[pixel]), layer]
