"""Each band's mean and deviation in a window, by SciPy."""

import numpy as np
from job import option

# The windows of our `spatial` stop at edges, which no library offers; plain ones cost less.
WIDTH = {"": 0, "mean=5,texture=5": 5, "spatial": 11}[option("--features")]


def with_features(tile: np.ndarray) -> np.ndarray:
    if not WIDTH:
        return tile
    from scipy.ndimage import uniform_filter

    tile = tile.astype(np.float32)
    mean, square = (uniform_filter(values, WIDTH, axes=(1, 2)) for values in (tile, tile * tile))
    return np.concatenate([tile, mean, np.sqrt((square - mean * mean).clip(0))])
