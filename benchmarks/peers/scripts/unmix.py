"""Fully constrained unmixing with the class means, vectorised.

For each subset of the endmembers, the fractions of those in it and the multipliers of the rest
are affine in the pixel. The answer is the subset that leaves none of them negative.
"""

import pickle
from itertools import product

import numpy as np
from job import INPUTS, MODEL, OUTPUT
from scene import Scene, by_pixel

(means, _), _ = pickle.loads(MODEL.read_bytes())
count, unit = len(means), np.abs(means).max()
gram = means @ means.T / unit**2
subsets = np.array(list(product([False, True], repeat=count))[1:])


def solver(inside: np.ndarray) -> np.ndarray:
    system = np.block(
        [[np.where(inside, gram, -np.eye(count)), np.ones((count, 1))], [inside[None], 0]]
    )
    return np.linalg.inv(system)[:count]


solvers = np.concatenate([solver(inside) for inside in subsets])


def unmix(pixels: np.ndarray) -> list[np.ndarray]:
    bands = pixels.T.astype(float)
    known = np.vstack([means @ bands / unit**2, np.ones(len(pixels))])
    trials = (solvers @ known).reshape(len(subsets), count, -1)
    best = trials.min(axis=1).argmax(axis=0)
    fractions = trials[best, :, np.arange(len(pixels))] * subsets[best]
    residual = np.sqrt(np.square(means.T @ fractions.T - bands).mean(axis=0))
    return [np.column_stack([fractions, residual]).astype(np.float32)]


Scene(INPUTS).sweep(lambda tile, _: by_pixel(unmix, tile, 1024), {OUTPUT: (count + 1, "float32")})
