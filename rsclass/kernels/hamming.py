"""Neighbours by the number of bands that differ, with a sample in each lane."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from rsclass.kernels import jit, kernel
from rsclass.kernels.simd import any_lane, load, spread, store, where

LANES, BYTES = 16, 64


class Combinations(NamedTuple):
    """The samples' distinct combinations of codes, padded to whole vectors with empty ones."""

    codes: ndarray  # (bands, combinations), int32
    sizes: ndarray  # the samples that have each
    votes: ndarray  # (combinations, classes)
    k: int
    by_distance: bool


@jit
def _poll(pixel: ndarray, known: Combinations, distances: ndarray, votes: ndarray) -> None:
    for at in range(0, distances.size, LANES):
        distance = spread(0, load(distances, at, BYTES))
        for band in range(pixel.size):
            differs = load(known.codes, (band, at), BYTES) != pixel[band]
            distance = where(differs, distance + 1, distance)
        store(distances, at, distance)
    voters = 0
    for reach in range(pixel.size + 1):
        weight = 1 / reach if known.by_distance and reach else 1.0
        for at in range(0, distances.size, LANES):
            if any_lane(load(distances, at, BYTES) == np.int32(reach)):
                for near in range(at, at + LANES):
                    if distances[near] == reach:
                        voters += known.sizes[near]
                        for class_index in range(votes.size):
                            votes[class_index] += weight * known.votes[near, class_index]
        if voters >= known.k or (voters and known.by_distance and not reach):
            return


@kernel
def vote_by_matches(
    pixels: ndarray, known: Combinations, distances: ndarray, votes: ndarray
) -> None:
    """Add to `votes` (pixels, classes) those of the k nearest samples, and of all that are as near.

    `pixels` is (pixels, bands) of codes. By distance, only exact matches vote where there are any.
    """
    for i in range(pixels.shape[0]):
        _poll(pixels[i], known, distances, votes[i])
