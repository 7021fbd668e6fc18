"""A scene of square fields, each a patch of a label raster, for tests of validation."""

import numpy as np
from support import write_raster

SIDE = 5  # pixels, of which the last row and column are unlabelled


def field_scene(folder, *, rows=6, columns=6, gap=30.0, own=2.0, wrong=(), seed=0, name="fields"):
    """Three classes whose means lie `gap` apart. Each field has its `own` tint, in deviations.

    The fields numbered in `wrong` are labelled as the next class. Returns the image and labels.
    """
    random = np.random.default_rng(seed)
    truth = np.arange(rows * columns) % 3
    spectra = 100 + gap * np.eye(3, 4)[truth] + random.normal(0, own, (len(truth), 4))
    labels = (truth + np.isin(np.arange(len(truth)), wrong)) % 3 + 1
    image = np.kron(spectra.T.reshape(4, rows, columns), np.ones((SIDE, SIDE)))
    image += random.normal(0, 3, image.shape)
    inner = np.pad(np.ones((SIDE - 1, SIDE - 1), int), (0, 1))
    return (
        write_raster(folder / f"{name}.tif", image.astype("float32")),
        write_raster(
            folder / f"{name}_labels.tif",
            np.kron(labels.reshape(rows, columns), inner).astype("uint8"),
            nodata=0,
        ),
    )
