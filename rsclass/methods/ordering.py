"""Pixels in order of likeness, in which a batch of them reaches few of a tree's nodes."""

from dataclasses import dataclass

import numpy as np

from rsclass.kernels.ordering import grow_splits, sort_into_leaves

_LEAF_PIXELS, _SAMPLE_STEP = 256, 61


@dataclass(frozen=True)
class SpectralOrder:
    order: np.ndarray  # the pixel in each place
    places: np.ndarray  # of each pixel

    @classmethod
    def of(cls, pixels: np.ndarray) -> "SpectralOrder":
        count = pixels.shape[1]
        sample = np.ascontiguousarray(pixels[:, ::_SAMPLE_STEP].T, np.float64)
        means, spreads = sample.mean(axis=0), sample.std(axis=0) + 1e-30
        leaves = 1 << (count // _LEAF_PIXELS).bit_length() - 1
        bands, cuts = np.zeros(leaves, np.uint32), np.zeros(leaves)
        nodes, moments = np.empty(len(sample), np.int64), np.zeros((2, leaves, len(pixels)))
        grow_splits((sample - means) / spreads, nodes, moments, bands, cuts)
        cuts = cuts * spreads[bands] + means[bands]
        places, order = np.empty((2, count), np.uint32)
        sort_into_leaves(pixels, bands, cuts, np.zeros(leaves, np.uint32), places, order)
        return cls(order, places)

    def sorted(self, layers: np.ndarray) -> np.ndarray:
        return layers.take(self.order, axis=-1, mode="clip")

    def restored(self, layers: np.ndarray) -> np.ndarray:
        return layers.take(self.places, axis=-1, mode="clip")
