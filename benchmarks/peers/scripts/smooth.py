"""A majority filter, as a box filter of each class."""

import numpy as np
from job import INPUTS, OUTPUT, option
from scene import Scene
from scipy.ndimage import uniform_filter

WIDTH = int(option("--majority"))


def majority(tile: np.ndarray, _: object) -> list[np.ndarray]:
    best, most = tile.copy(), np.zeros(tile.shape, np.float32)
    for code in np.flatnonzero(np.bincount(tile.ravel())):
        own = (tile == code).astype(np.float32)
        votes = uniform_filter(own, WIDTH, mode="constant", axes=(1, 2))
        votes += own * (0.5 / WIDTH**2)  # the centre wins a tie
        np.copyto(best, np.uint8(code), where=votes > most)
        np.maximum(most, votes, out=most)
    return [best]


Scene(INPUTS).sweep(majority, {OUTPUT: (1, "uint8")}, WIDTH // 2)
