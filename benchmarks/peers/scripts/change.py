"""IR-MAD, a local mean and a two-means cut: fitted on a sample, as ours is, or on every pixel."""

import numpy as np
from job import INPUTS, LIBRARY, OUTPUT
from rasterio.windows import Window
from scene import Scene
from scipy import linalg, ndimage, special

scene = Scene(INPUTS)
BANDS = scene.grid.count


def squares(pixels: np.ndarray) -> np.ndarray:
    variates = projection @ (pixels - means[:, None])
    return np.einsum("ij,ij->j", variates, variates)


def moments(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    pixels = values.reshape(len(values), -1).astype(float)
    weights = special.chdtrc(BANDS, squares(pixels))
    return weights.sum(), pixels @ weights, (pixels * weights) @ pixels.T


def strength(tile: np.ndarray) -> np.ndarray:
    own = np.sqrt(squares(tile.reshape(len(tile), -1))).reshape(tile.shape[1:])
    return ndimage.uniform_filter(own, 3)


corners = np.random.default_rng(0).integers(np.subtract(scene.grid.shape, 24), size=(64, 2))
chips = [scene.stack(Window(left, top, 24, 24)) for top, left in corners]
means, projection, before = np.zeros(2 * BANDS), np.zeros((BANDS, 2 * BANDS)), 0
for _ in range(50):
    if LIBRARY == "every pixel":
        parts = scene.each_window(lambda window: moments(scene.stack(window)))
    else:
        parts = [moments(np.dstack(chips))]
    total, sums, products = map(sum, zip(*parts, strict=True))
    means = sums / total
    (xx, xy), (yx, yy) = (
        np.hsplit(c, 2) for c in np.vsplit(products / total - np.outer(means, means), 2)
    )
    values, first = linalg.eigh(xy @ linalg.solve(yy, yx), xx)
    correlations = np.sqrt(values)
    second = linalg.solve(yy, yx @ first) / correlations
    projection = (np.vstack([first, -second]) / np.sqrt(2 * (1 - correlations))).T
    if np.abs(correlations - before).max() < 1e-3:
        break
    before = correlations

means, projection = means.astype(np.float32), projection.astype(np.float32)
sample = np.ravel([strength(chip) for chip in chips])
cut = sample.mean()
for _ in range(30):
    cut = (sample[sample <= cut].mean() + sample[sample > cut].mean()) / 2
scene.sweep(lambda tile, _: [(strength(tile) > cut)[None] + np.uint8(1)], {OUTPUT: (1, "uint8")}, 1)
