"""Fit k-means to about 100,000 pixels, and map the clusters."""

import numpy as np
from job import INPUTS, OUTPUT, option
from scene import Scene, by_pixel, valid_pixels
from sklearn.cluster import KMeans

scene = Scene(INPUTS)
nodata = scene.grid.nodata
stride = max(1, round((scene.grid.width * scene.grid.height / 100_000) ** 0.5))


def some_pixels(window: object) -> np.ndarray:
    part = scene.stack(window)[:, ::stride, ::stride]
    valid = valid_pixels(part, nodata)
    return (part.reshape(len(part), -1) if valid is None else part[:, valid]).T.astype(np.float32)


def predict(pixels: np.ndarray) -> list[np.ndarray]:
    return [model.predict(pixels.astype(np.float32, order="C")).astype(np.uint8) + 1]


model = KMeans(int(option("-k")), max_iter=50, random_state=0)
model.fit(np.concatenate(scene.each_window(some_pixels)))
scene.sweep(
    lambda tile, _: by_pixel(predict, tile, 65_536, valid_pixels(tile, nodata)),
    {OUTPUT: (1, "uint8")},
)
