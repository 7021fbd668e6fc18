"""SLIC superpixels: compact groups of like pixels, and averages within them."""

import math

import numpy as np

from rsclass.kernels import Kernel
from rsclass.methods.edge_filter import flattened

_cluster, _connect = Kernel("superpixels.cluster"), Kernel("superpixels.connect")
_average = Kernel("superpixels.average")

_ROUNDS = 5
_LEAST_SHARE, _MOST_SHARE = 0.1, 3  # of the mean superpixel's size


def superpixels(guide: np.ndarray, side: int, edge: float) -> np.ndarray:
    """Each pixel's segment. A change of `edge` in the float32 `guide` weighs as much as a distance
    of `side` pixels. Neither side of the tile may be shorter than twice `side`."""
    height, width = guide.shape[1:]
    spacing = math.sqrt(height * width / (height * width // side**2))
    rows, columns = (np.arange(spacing // 2, end, round(spacing)) for end in (height, width))
    centres = np.zeros((len(rows) * len(columns), 2 + len(guide)), np.float32)
    centres[:, 0], centres[:, 1] = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    share = height * width / len(centres)

    # By way of a range of 1, to round as scikit-image does.
    low, span = guide.min(), np.ptp(guide) or np.float32(1)
    scaled = flattened((guide - low) / span * (1 / (edge / float(span))))
    clusters = np.zeros(scaled.shape[1], np.int32)
    _cluster(
        scaled,
        np.arange(width + 8, dtype=np.float32),
        height,
        2 * round(math.sqrt(share)),
        1 / round(spacing) ** 2,
        _ROUNDS,
        centres,
        np.ones(len(centres), np.int64),
        np.empty(len(clusters), np.float32),
        clusters,
    )
    framed = np.pad(clusters[: height * width].reshape(height, width), 1, constant_values=-1)
    segments, most = np.full_like(framed, -1), int(_MOST_SHARE * share)
    members = np.empty(most + 1, np.int64)
    _connect(framed.ravel(), width + 2, int(_LEAST_SHARE * share), most, members, segments.ravel())
    return segments[1:-1, 1:-1]


def segment_means(layers: np.ndarray, segments: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """At each pixel, the mean over its segment's valid pixels. `layers` is (layers, pixels), and
    zero at the others."""
    counts = np.bincount(segments.ravel(), valid.ravel()).clip(1)
    means = np.empty_like(layers)
    _average(layers, segments.ravel(), counts, np.zeros((len(counts), len(layers))), means)
    return means
