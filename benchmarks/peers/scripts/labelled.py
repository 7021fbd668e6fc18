"""Read the labelled pixels of a scene, from a label raster."""

import numpy as np
from features import WIDTH, with_features
from job import INPUTS, LABELS
from rasterio.windows import Window, union
from scene import Scene, valid_pixels


def read_labelled() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels as (pixels, bands), their classes, and the labels in the box that holds them."""
    scene = Scene(INPUTS)
    box, labels = _read()
    wider = Window(box.col_off, box.row_off, box.width + WIDTH, box.height + WIDTH)
    tile = with_features(scene.stack(wider.crop(*scene.grid.shape)))[:, : box.height, : box.width]
    if (valid := valid_pixels(tile, scene.grid.nodata)) is not None:
        labels *= valid
    return tile[:, labels > 0].T.astype(float), labels[labels > 0], labels


def patches(labels: np.ndarray) -> np.ndarray:
    """For each labelled pixel, a number for its connected patch of one class."""
    from scipy.ndimage import label

    numbered = (label(labels == c, np.ones((3, 3)))[0] for c in np.unique(labels[labels > 0]))
    return (sum(numbered) * 256 + labels)[labels > 0]


def _read() -> tuple[Window, np.ndarray]:
    raster = Scene([LABELS])
    box = union(*filter(None, raster.each_window(lambda w: raster.stack(w).any() and w)))
    return box, raster.stack(box)[0]
