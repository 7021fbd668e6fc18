"""Apply the model that train.py saved."""

import pickle

import numpy as np
from features import WIDTH, with_features
from job import INPUTS, LIBRARY, METHOD, MODEL, OPTIONS, OUTPUT, option
from rasterio.windows import Window
from scene import Scene, by_pixel, valid_pixels

# Pixels in one call: few enough for the cache where that helps, else a whole window.
BATCH = 16_384 if METHOD in ("maxlike", "mlp", "logistic", "perceptron", "bayes") else 512 * 512
CONTEXT = option("--context-method", "smooth" if "--context" in OPTIONS else "")
RADIUS = 11 if CONTEXT else 0

model, classes = pickle.loads(MODEL.read_bytes())
scene = Scene(INPUTS)
nodata = scene.grid.nodata


def predict(pixels: np.ndarray) -> list[np.ndarray]:
    if LIBRARY == "spectral":
        return [classes[model.classify_image(pixels[:, None].astype(float)).ravel() - 1]]
    pixels = pixels.astype(np.float32, order="C")
    if METHOD == "vote":  # scikit-learn's own count loops over the pixels in Python
        first, second, third = (member.predict(pixels).astype(int) for member in model.estimators_)
        return [classes[np.where(second == third, second, first)]]
    if CONTEXT or "--probabilities" in OPTIONS:
        probabilities = model.predict_proba(pixels).astype(np.float32, copy=False)
        return [classes[probabilities.argmax(axis=1)], probabilities]
    return [classes[model.predict(pixels).astype(int)]]


def in_context(probabilities: np.ndarray, tile: np.ndarray) -> np.ndarray:
    """The winners once probabilities are averaged in a plain window, or in superpixels."""
    if CONTEXT == "smooth":
        from scipy.ndimage import uniform_filter

        return uniform_filter(probabilities, 2 * RADIUS + 1, axes=(1, 2)).argmax(axis=0)
    from skimage.segmentation import slic

    pieces = slic(tile[2:5], tile[0].size // 100, 0.1, channel_axis=0, convert2lab=False)
    return np.argmax([np.bincount(pieces.ravel(), p.ravel()) for p in probabilities], 0)[pieces]


def work(tile: np.ndarray, window: Window) -> list[np.ndarray]:
    valid = valid_pixels(tile, nodata)
    layers = by_pixel(predict, with_features(tile), BATCH, valid)
    return [classes[in_context(layers[1], tile)][None]] if CONTEXT else layers


outputs = {OUTPUT: (1, "uint8")}
outputs |= dict.fromkeys(OPTIONS.get("--probabilities", []), (len(classes), "float32"))
scene.sweep(work, outputs, WIDTH // 2 + RADIUS)
