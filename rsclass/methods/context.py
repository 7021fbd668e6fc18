"""Spatial context: let a pixel's neighbours revise its class probabilities.

Two things keep detail. A guide image, in which classes lie apart, stops the averaging at edges.
And a pixel on a long, narrow path, such as a river or a road, is left as it is.
"""

from dataclasses import dataclass

import numpy as np

from rsclass.kernels.context import LANES, contest, mark_paths, restore, strongest
from rsclass.methods.base import Prediction
from rsclass.methods.edge_filter import edge_keeping_mean, flattened

GUIDE_AXES = 3

_REJECTING = 0.5  # a pixel rejects a class that it finds under this share as likely as its own
# A path heads south, east, south-east or south-west, and may veer 45 degrees to either side.
_CONES = np.array(
    [
        [(1, -1), (1, 0), (1, 1)],
        [(-1, 1), (0, 1), (1, 1)],
        [(0, 1), (1, 1), (1, 0)],
        [(0, -1), (1, -1), (1, 0)],
    ]
)


@dataclass(frozen=True)
class Context:
    method: str  # "smooth" or "superpixels"
    size: int  # in pixels: the radius of smoothing, or the side of a superpixel
    edge: float = 2.0  # a change of the guide, in class deviations, that cuts a weight to 61%
    path_length: int = 24  # in pixels

    @property
    def halo(self) -> int:
        if self.method == "smooth":
            return self.size + self.path_length
        return self.size * max(2, -(-self.path_length // self.size))

    def revise(self, probabilities: np.ndarray, guide: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """New probabilities, which are right but for the `halo`.

        Both they and `guide` are float32 (layers, rows, columns), and zero where not `valid`.
        With its halo, a tile is larger than the kernels' vectors.
        """
        original = np.ascontiguousarray(probabilities).reshape(len(probabilities), -1)
        if self.method == "smooth":
            revised = edge_keeping_mean(probabilities, guide, valid, self.size, self.edge)[0]
        else:
            revised = flattened(self._voted(probabilities, guide, valid))
        restore(
            original.view(np.int32), self._narrow(original, revised, valid), revised.view(np.int32)
        )
        return revised[:, : valid.size].reshape(probabilities.shape)

    def _voted(self, probabilities: np.ndarray, guide: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The mean within each SLIC superpixel."""
        from skimage.segmentation import slic

        segments = slic(
            guide,
            n_segments=max(valid.size // self.size**2, 1),
            # slic scales the image to a range of 1.
            compactness=self.edge / (float(np.ptp(guide)) or 1),
            max_num_iter=5,
            convert2lab=False,
            min_size_factor=0.1,
            start_label=0,
            channel_axis=0,
        )
        flat = segments.ravel()
        counts = np.bincount(flat, valid.ravel()).clip(1)
        means = np.array([np.bincount(flat, layer.ravel()) / counts for layer in probabilities])
        return means.astype(np.float32).take(segments, axis=1)

    def _narrow(self, original: np.ndarray, revised: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The pixels on a long path of one class, or of pixels that all reject their revision.

        The second finds a road whose mixed pixels stray between classes. Neither takes a fixed
        probability, since methods differ widely in how sure they are.
        """
        classes, rejects = np.empty((2, valid.size), np.uint16)
        contest(original, revised, _REJECTING, classes, rejects)
        found = self._on_paths(classes, valid.shape[1]) | self._on_paths(rejects, valid.shape[1])
        return np.unpackbits(found.view(np.uint8), count=len(classes), bitorder="little")

    def _on_paths(self, classes: np.ndarray, width: int) -> np.ndarray:
        """A bit for each pixel: whether a path of one class, other than 0, runs through it."""
        margin = (width + 1) // 64 + 2  # words before and after the pixels, for a step to land in
        words = -(-len(classes) // 64) + 2 * margin

        def packed(marks: np.ndarray) -> np.ndarray:
            bits, octets = np.zeros(words, np.uint64), np.packbits(marks, bitorder="little")
            bits[margin:].view(np.uint8)[: len(octets)] = octets
            return bits

        cones = np.stack([_CONES, -_CONES], axis=1) @ (width, 1)
        around = np.pad(classes, width + 1)
        alike = {
            step: packed(classes == around[width + 1 + step :][: len(classes)])
            for step in set(cones.flat)
        }
        paths, found = np.zeros((2, self.path_length, words), np.uint64), np.zeros(words, np.uint64)
        paths[:, 0] = packed(classes != 0)
        for cone in cones:
            links = np.array([[alike[step] for step in way] for way in cone])
            mark_paths(links, cone, margin, paths, found)
        return found[margin:]


def most_probable(probabilities: np.ndarray) -> Prediction:
    """From float32 (classes, pixels)."""
    winners = np.empty(probabilities.shape[1], np.uint16)
    if len(winners) < LANES:
        winners[:] = probabilities.argmax(axis=0)
    else:
        strongest(probabilities, winners)
    return Prediction(winners, probabilities)
